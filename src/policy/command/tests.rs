use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::only_reads;

/// One command a line. None of them is ever run.
pub const READERS: &str = r#"ls -la | wc -l
git status
grep -rn x . 2>/dev/null | head
grep -rn "fn main$" --include=*.rs --exclude-dir=.git .
grep -e -x -A3 -B 2 a.txt
rg -n --glob '!.git' -t rust 'a|b' sub
rg --files | sort | uniq -c | sort -rn | head -20
find . -name '*.rs' -not -path './.git/*' -type f
find . \( -name a -o -name b \) -print
find . ! -name a -maxdepth 2
sed -n '10,20p' a.txt
sed -n '/^fn /,/^}/p;$=' a.txt
sed -E 's/^[[:space:]]+//g' a.txt
cat a.txt sub/*.rs sub/{b,c}.rs
cat < a.txt
head -n 5 a.txt; tail -n +3 a.txt
cd sub && cat ../a.txt
cut -d: -f1 a.txt | tr -d '\r' | nl -ba
diff -u a.txt sub/b.rs
stat -c %s a.txt && file a.txt && du -sh .
tree . -L 2 -I .git
rg x -g '!**/.git/**'
grep -r x . --exclude-dir .git --exclude=.env
echo "a; b" 'c $(d)' e\ f é
printf '%s\n' a
which cargo || command -v node
test -f a.txt && echo yes || echo no
[ -d sub ] && pwd
[ ! -f a.txt ]
jq -r '.name' a.txt
LC_ALL=C sort a.txt
ls 2>&1 >/dev/null
ls &>/dev/null
git --no-pager log --oneline -5 -- sub
git -C sub diff --stat HEAD~1..HEAD
git show HEAD@{1}:a.txt
git log --format='%h %s' -n 3
git branch -a && git tag --list 'v*' && git stash list && git remote -v
git rev-parse --abbrev-ref HEAD
git grep -n x
git --version
git config --get user.email
NO_COLOR=1 timeout 5 git status
cargo --version && node -v && go version && python3.12 -V
python3 -m pip list
cat .env.example"#;

pub const OTHERS: &str = r#"rm -rf sub
./ls
/tmp/ls
ls > out
ls >> out
ls 2> out
ls &> out
ls >& out
ls >| out
ls <> out
ls 3>/dev/null
ls {fd}>/dev/null
> out
ls &
echo $(id)
echo `id`
echo "$(id)"
echo "`id`"
echo $HOME
echo "${x:=y}"
echo $((1+1))
echo $'\x41'
cat <(ls)
cat ~root/x
cat a=~/x
cat {a,{b,c}}
cat {a..z}
cat {"a",b}
PATH=. ls
LD_PRELOAD=x cat a.txt
ls() { id; }
[[ -v 'a[$(id)]' ]]
test -v 'a[$(id)]'
[ a > b ]
printf -v 'a[$(id)]' x
printf '%n' PATH
sort -o out a.txt
sort -ro out a.txt
sort --out=out a.txt
sort --compress-program=sh a.txt
sort {-o,out} a.txt
uniq a.txt out
uniq a.txt -c
uniq *
sed -i s/a/b/ a.txt
sed -n 1p a.txt -i
sed -n 'w out' a.txt
sed -n '1p;w out' a.txt
sed 's/a/b/w out' a.txt
sed 's/a/b/e' a.txt
sed 's/[/]/g;s/w out/p' a.txt
sed 'w out' -e p
sed -f script a.txt
find . -delete
find . -exec id \;
find . -fprint out
find -L .
find . -follow
grep -R x .
grep -f list .
grep --dereference-rec x .
rg --pre sh x
rg -L x
rg -z x
tree -o out
tree -Lo 2 out
file -C
tail -f a.txt
wc --files0-from=a.txt
date -s tomorrow
jq -n env
jq -n '$ENV.KEY'
awk 1 a.txt
xargs cat
env ls
cd
cd -
cargo --version --verbose
timeout 5 cd sub
git config user.name x
git config remote.origin.url
git -c core.pager=sh log
git diff --output=out
git diff --outp=out
git diff --ext-diff
git log -pn --output=out
git log --grep -- --output=out
git grep -O x
git branch topic
git branch -D topic
git tag v1
git stash
git reflog expire
git remote add a b
git config a.b c
git checkout ."#;

#[track_caller]
fn check<'a>(lines: impl IntoIterator<Item = &'a str>, expected: bool) {
    let lines = lines.into_iter();
    let wrong: Vec<_> = lines.filter(|it| only_reads(it) != expected).collect();
    assert!(wrong.is_empty(), "only_reads should be {expected}: {wrong:#?}");
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

#[test]
fn knows_everyday_readers() {
    check(READERS.lines(), true);
    check(["ls\npwd\n", "ls &&\n pwd", "ls \\\n  -la", "# why\nls # so"], true);
}

#[test]
fn knows_nothing_else() {
    check(OTHERS.lines(), false);
}

#[test]
fn gives_up_where_bash_may_differ() {
    let lines = [
        "",
        "ls &&",
        "ls\rrm x",
        "ls \\\r\nrm x",
        "ls\n\\rm x",
        "ls\n\\\nrm x",
        "ls # \\\nrm x",
        "ls\\\nblk",
        "sort -\\\no out",
        "echo a#b; rm x",
        "echo 'a'#; rm x",
        "echo \\ #; rm x",
        "echo \"$\\\n(id)\"",
        "ls\u{b}x",
        "ls\u{a0}x",
        "ls\0",
        "echo 'open",
        "cat <<EOF\n$(id)\nEOF",
        "uniq a 2&>/dev/null",
        "sort >/dev/null -o out",
        "[ a\nrm ]",
    ];
    check(lines, false);
}

#[test]
fn survives_huge_and_deep_input() {
    let pieces = ["(", "$(", "ls|", "\"$(", "{\u{10ffff}", "cat <<a ", "sh -c \"", "{a,b}$"];
    for piece in pieces {
        check([&*piece.repeat(2000)], false);
    }
    check([&*"ls a ".repeat(20_000)], false);
    for length in 1000..1030 {
        check([&*format!("cat <<{}\n", "a".repeat(length))], false);
    }
}

#[rustfmt::skip]
const SYNTAX: &[&str] = &[
    "ls ", "sed ", "git log ", "sh -c ", "-n", "--", "s/é/", " ", "\n", "\r", "'", "\"", "\\", "`",
    "$(", "${", "(", ")", "{", "}", "[", "]", "<<", "<<-", "A", ">", "&", "|", ";", "#", "*", "~",
];

fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..10).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_safe_to_analyse(line in prop_oneof![any::<String>(), soup(SYNTAX)]) {
        let line = format!("rm x\n{line}");
        prop_assert!(!only_reads(&line));
    }
}

/// Bash itself says what words it finds. Only a function that prints its arguments can run.
#[cfg(unix)]
#[test]
fn words_are_those_that_bash_finds() {
    const PIECES: &[&str] = &[
        " ", " ", "a", "b1", "é", "'", "\"", "\\", "\\\\", "'x y'", "\"x y\"", "\"$\"", "#", "=",
        "-", "{", "}", ",", "{a,b}", "]", "!", "\t", " \\\n", "\np ", ";p ", "&&p ", "2", "2>&1",
        "\\ ",
    ];
    let folder = tempfile::tempdir().unwrap();
    let lines = std::cell::RefCell::new(Vec::new());
    proptest!(Config { cases: 4000, ..seeded() }, |(tail in soup(PIECES))| {
        let line = format!("p {tail}");
        lines.borrow_mut().extend(super::syntax::parse(&line).map(|parts| (line, parts)));
    });
    let mut script = String::from("PATH=; p() { printf '<%s>' p \"$@\"; }\n");
    let mut lines = lines.into_inner();
    lines.retain(|(_, parts)| {
        parts.iter().all(|it| it.outputs.is_empty() && it.words[0].text == "p")
    });
    for (line, _) in &lines {
        script += &format!("{line}\n\nprintf '\\0'\n");
    }
    std::fs::write(folder.path().join("script"), script).unwrap();
    let mut bash = std::process::Command::new("bash");
    let output = bash.arg("script").current_dir(&folder).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    assert!(lines.len() > 500);
    assert_eq!(output.matches('\0').count(), lines.len());
    for ((line, parts), found) in lines.iter().zip(output.split('\0')) {
        let words = parts.iter().flat_map(|part| part.texts());
        let expected: String = words.map(|word| format!("<{word}>")).collect();
        assert_eq!(found, expected, "{line:?}");
    }
}
