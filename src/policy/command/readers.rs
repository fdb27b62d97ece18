//! The programs that are known to only read, each with the options under which that holds.
//!
//! Left out on purpose: options that write, run a program, follow symlinks while descending, take
//! the names of files from a file, or never end.

use super::options::{Arguments, is_number, listed};
use super::{Word, git, prefixes, sed, versions};

/// What one read-only command looks at.
#[derive(Default)]
pub struct Reading<'a> {
    /// The words that name files. A glob in any other place has to match nothing.
    pub paths: Vec<&'a Word>,
    /// Names that select files in some other way, such as a filter.
    pub names: Vec<&'a str>,
    /// The folder that `paths` start from, if it is not the shell's.
    pub base: Option<&'a Word>,
    /// The shell itself moves to `base`.
    pub moves_shell: bool,
    /// The program follows the symlinks in any folder among `paths`.
    pub follows_links: bool,
    /// A file of the project can make it run code, so it only reads while a sandbox sees to that.
    pub needs_sandbox: bool,
}

impl<'a> Reading<'a> {
    pub fn of(paths: Vec<&'a Word>) -> Self {
        Self { paths, ..Self::default() }
    }
}

pub fn reading(words: &[Word]) -> Option<Reading<'_>> {
    let command = prefixes::command_behind(words);
    let (program, args) = command.split_first()?;
    let texts: Vec<&str> = args.iter().map(|it| it.text.as_str()).collect();
    if let Some(reading) = versions::reading(&program.text, &texts) {
        return Some(reading);
    }
    let reads_no_file_if = |is_harmless: bool| is_harmless.then(Reading::default);
    match (program.text.as_str(), texts.as_slice()) {
        // Only the programs that `versions` knows are trusted just to print it.
        (_, ["--version"]) => None,
        // Behind `timeout` it would not move the shell.
        ("cd", _) if command.len() < words.len() => None,
        ("cd", [folder]) if !folder.is_empty() && !folder.starts_with('-') => {
            Some(Reading { base: args.first(), moves_shell: true, ..Reading::default() })
        }
        ("true" | "false" | "whoami" | "nproc" | "date" | "hostname" | "uptime" | "arch", []) => {
            Some(Reading::default())
        }
        ("date", [format] | ["-u", format]) => reads_no_file_if(format.starts_with('+')),
        ("which" | "type", names) | ("command", ["-v", names @ ..]) => reads_no_file_if(
            names.iter().all(|it| *it == "-a" || !it.starts_with('-') && !it.contains('/')),
        ),
        ("echo", _) => Some(Reading::of(args.iter().filter(|it| it.is_glob).collect())),
        ("printf", [format, ..]) => reads_no_file_if(only_prints(format)),
        ("test", _) => test(args),
        ("[", [.., "]"]) => test(args.split_last()?.1),
        ("find", _) => find(args),
        ("git", _) => git::reading(args),
        ("sed", _) => sed::reading(args),
        ("grep" | "egrep" | "fgrep", _) => search(Arguments::parse(GREP, args)?),
        ("rg", _) => search(Arguments::parse(RIPGREP, args)?),
        ("jq", _) => jq(Arguments::parse(JQ, args)?),
        ("tree", _) if texts.iter().copied().all(tree_reads_as_usual) => {
            Some(Reading::of(Arguments::parse(TREE, args)?.operands))
        }
        (name, _) => match options_for_text(name) {
            Some(known) => Arguments::parse(known, args).map(|_| Reading::default()),
            None => files(name, args),
        },
    }
}

const GREP: &str = "-EFGHILPZabchilnoqrsvwxz -# -e= -m= -A= -B= -C= --regexp= --max-count= \
    --after-context= --before-context= --context? --include= --exclude= --exclude-dir= --color? \
    --colour? --binary-files= --extended-regexp --fixed-strings --perl-regexp --ignore-case \
    --invert-match --word-regexp --line-regexp --count --files-with-matches --files-without-match \
    --only-matching --quiet --silent --no-messages --with-filename --no-filename --line-number \
    --recursive --text --null --line-buffered";

const RIPGREP: &str = "-0FHINPSUabcilnopqsuvwx. -e= -g= -t= -T= -m= -A= -B= -C= -M= -d= -j= -r= \
    --regexp= --glob= --iglob= --type= --type-not= --max-count= --after-context= \
    --before-context= --context= --max-columns= --max-depth= --max-filesize= --replace= --color= \
    --sort= --sortr= --files --files-with-matches --files-without-match --count --count-matches \
    --fixed-strings --ignore-case --smart-case --case-sensitive --invert-match --word-regexp \
    --line-regexp --line-number --no-line-number --with-filename --no-filename --heading \
    --no-heading --column --vimgrep --json --only-matching --multiline --multiline-dotall --pcre2 \
    --hidden --no-ignore --no-ignore-vcs --no-messages --no-config --null --quiet --stats --text \
    --trim --type-list --max-columns-preview";

const JQ: &str = "-CMRSacejnrs --raw-output --compact-output --slurp --null-input --raw-input \
    --sort-keys --exit-status --join-output --tab --indent=";

const TREE: &str = "-CDFadfhinprstu -L= -I= -P= --dirsfirst --noreport --prune --gitignore --du \
    --charset= --filelimit=";

/// Programs whose operands are only text.
fn options_for_text(program: &str) -> Option<&'static str> {
    Some(match program {
        "basename" => "-a -s=",
        "dirname" => "",
        "free" => "-ghm",
        "id" => "-Ggnu",
        "pwd" => "-LP",
        "tr" => "-Ccds",
        "uname" => "-amnoprsv",
        _ => return None,
    })
}

/// Programs whose operands are files.
fn options_for_files(program: &str) -> Option<&'static str> {
    Some(match program {
        "cat" => "-AETbenstuv --number --number-nonblank --show-all --squeeze-blank",
        "cksum" | "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" | "tac" | "rev" => "",
        "cmp" => "-bls --silent",
        "column" => "-t -s=",
        "comm" => "-123",
        "cut" => "-s -b= -c= -d= -f= --characters= --delimiter= --fields= --complement",
        "diff" => {
            "-BNabciqrsuwy -U= -x= --brief --recursive --unified? --color? --exclude= --new-file \
             --ignore-all-space --side-by-side --strip-trailing-cr --no-dereference"
        }
        "df" => "-HTPhik",
        "du" => {
            "-abchkmsx -d= --max-depth= --summarize --human-readable --apparent-size --exclude="
        }
        "file" => "-bi --brief --mime --mime-type --mime-encoding",
        "fold" => "-s -w=",
        "hexdump" => "-Ccv -n= -s=",
        "head" | "tail" => "-qv -# -n= -c= --lines= --bytes= --quiet",
        "ls" => {
            "-1ACFGRSUXacdghiklmnoprstuvx --all --almost-all --color? --human-readable --reverse \
             --recursive --directory --classify --group-directories-first --full-time --sort= \
             --time-style= --ignore="
        }
        "nl" => "-b= -n= -s= -v= -w=",
        "od" => "-abcdox -A= -N= -j= -t=",
        "paste" => "-s -d=",
        "readlink" => "-efmn",
        "realpath" => "-emqs",
        "sort" => {
            "-MVbdfghnrsuz -k= -t= --key= --field-separator= --numeric-sort --human-numeric-sort \
             --version-sort --reverse --unique --ignore-case --stable"
        }
        "stat" => "-Lft -c= --format= --printf=",
        "uniq" => "-cdiu -f= -s= -w= --count --repeated --unique --ignore-case",
        "wc" => "-Lclmw --lines --words --bytes --chars --max-line-length",
        _ => return None,
    })
}

fn files<'a>(program: &str, args: &'a [Word]) -> Option<Reading<'a>> {
    let arguments = Arguments::parse(options_for_files(program)?, args)?;
    let follows_links = program == "diff" && !arguments.has(&["no-dereference"]);
    let paths = with_late(arguments);
    if program == "uniq" {
        // It writes to a second operand, which a glob or a late option could supply.
        let is_last = |path: &&Word| args.last().is_some_and(|last| std::ptr::eq(*path, last));
        if !paths.iter().all(|path| is_last(path) && !path.is_glob) {
            return None;
        }
    }
    Some(Reading { follows_links, ..Reading::of(paths) })
}

/// The operands, and all else that some version of the program may take for a file.
fn with_late(arguments: Arguments<'_>) -> Vec<&Word> {
    let late = arguments.late.into_iter();
    let late = late.filter(|it| !(it.is_glob && it.text.starts_with('-')));
    arguments.operands.into_iter().chain(late).collect()
}

/// What `grep` or its like reads. The first operand is the pattern, unless an option says otherwise.
pub fn search(mut arguments: Arguments<'_>) -> Option<Reading<'_>> {
    if !arguments.has(&["e", "regexp", "files", "type-list"]) {
        if arguments.operands.is_empty() {
            return None;
        }
        arguments.operands.remove(0);
    }
    let mut names = arguments.values(&["include", "g", "glob", "iglob"]);
    names.retain(|it| !it.starts_with('!'));
    Some(Reading { names, ..Reading::of(arguments.operands) })
}

fn jq(mut arguments: Arguments<'_>) -> Option<Reading<'_>> {
    let filter = &arguments.operands.first()?.text;
    let mut names = filter.split(|it: char| !it.is_ascii_alphabetic());
    if names.any(|name| listed("env ENV import include modulemeta", name)) {
        return None;
    }
    arguments.operands.remove(0);
    Some(Reading::of(arguments.operands))
}

/// `tree` takes what follows `-L` in the same word for more options, not for its value.
fn tree_reads_as_usual(arg: &str) -> bool {
    let is_cluster = arg.starts_with('-') && !arg.starts_with("--");
    let attached = arg.split_once(['L', 'I', 'P']).map(|it| it.1);
    !is_cluster || attached.is_none_or(|it| it.is_empty() || is_number(it))
}

/// Bash's `printf` assigns to a variable with `-v` or `%n`, and a subscript there can run code.
fn only_prints(format: &str) -> bool {
    let is_plain = |conversion: &str| {
        let letter = conversion.trim_start_matches(|it| "0123456789-.".contains(it));
        letter.starts_with(['s', 'd', 'f', 'x', 'c'])
    };
    !format.starts_with('-') && format.replace("%%", "").split('%').skip(1).all(is_plain)
}

fn test(args: &[Word]) -> Option<Reading<'_>> {
    let args = match args {
        [not, rest @ ..] if not.text == "!" => rest,
        _ => args,
    };
    match args {
        [test, path] if listed("-e -f -d -s -r -w -x -L -h", &test.text) => {
            Some(if path.is_glob { Reading::default() } else { Reading::of(vec![path]) })
        }
        [test, _] if listed("-n -z", &test.text) => Some(Reading::default()),
        [_, test, _] if listed("= !=", &test.text) => Some(Reading::default()),
        _ => None,
    }
}

fn find(args: &[Word]) -> Option<Reading<'_>> {
    const ALONE: &str = "( ) ! -a -and -o -or -not -print -print0 -prune -quit -ls -empty -depth \
        -xdev -executable -readable -writable -true -false";
    const WITH_VALUE: &str = "-name -iname -path -ipath -wholename -regex -iregex -regextype \
        -type -maxdepth -mindepth -size -mtime -mmin -ctime -cmin -atime -amin -newermt -perm \
        -user -group -printf";
    let is_start = |it: &&Word| !it.text.starts_with(['-', '(', '!']);
    let mut paths: Vec<_> = args.iter().take_while(is_start).collect();
    let mut expression = args.iter().skip(paths.len());
    while let Some(word) = expression.next() {
        match word.text.as_str() {
            "-newer" => paths.push(expression.next()?),
            name if listed(WITH_VALUE, name) => drop(expression.next()?),
            name if listed(ALONE, name) => {}
            _ => return None,
        }
    }
    Some(Reading::of(paths))
}
