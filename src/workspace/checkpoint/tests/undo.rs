use std::os::unix::fs::MetadataExt;

use super::*;

const HUGE: &str = "head -c 1100000 /dev/zero";

/// After `turn` and an undo, the files must be as if `setup` and `remains` alone had run, and redo
/// must bring back the rest. A line of `turn` is an agent's step unless it starts with `user:`.
#[track_caller]
fn check(setup: &str, turn: &[&str], remains: &str, conflicts: &[&str]) {
    let world = World::new(setup);
    let mut changes = Vec::new();
    for script in turn {
        match script.strip_prefix("user:") {
            Some(script) => world.run(script),
            None => changes.extend(world.step(script)),
        }
    }
    let left = world.contents();
    let undone = revert(&open(&world.top), &changes, &HashSet::new());
    let expected = World::new(&format!("{setup}\n{remains}"));
    assert_eq!(world.contents(), expected.contents(), "{turn:?} {undone:?}");
    let reported: Vec<_> = undone.conflicts.iter().map(|c| c.path.clone()).collect();
    let conflicts: Vec<_> = conflicts.iter().map(|c| world.project.join(c)).collect();
    assert_eq!(reported, conflicts, "{turn:?} {undone:?}");
    assert_eq!(world.revert(&undone.applied).conflicts, [], "{turn:?}");
    assert_eq!(world.contents(), left, "redo of {turn:?}");
}

#[test]
fn takes_back_every_kind_of_change() {
    let setup = "echo a > a; echo h > .hidden; mkdir -p d/e empty; echo f > d/e/f; ln -s a link
        echo o > ../outside/o; ln -s ../outside out";
    for script in [
        "echo b > a; echo i > .hidden",
        "mkdir -p x/y/z; echo n > x/y/new; touch blank",
        "rm -r a d empty link",
        "mv a b; mv d moved",
        "mv a b; echo more >> b",
        "mv a A",
        "mv d/e/f a",
        "chmod 755 a; chmod 700 d",
        "echo b > a; chmod 400 a; mkdir ro; echo x > ro/x; chmod 500 ro",
        "rm a; mkdir a; echo x > a/x",
        "rm -r d; echo d > d",
        "rm -r d; ln -s ../outside d",
        "rm a; ln -s ../outside/o a",
        "ln -f ../outside/o a",
        "rm link out; echo l > link; mkdir out; echo x > out/o",
        "ln -sf nowhere link; ln -s . loop",
        r#"printf '\0\377' > a; echo x > "$(printf 'two\nlines')"; echo x > ' -rf *'"#,
        "rm -r ../project",
    ] {
        check(setup, &[script], "", &[]);
    }
    check(setup, &["echo 1 > a", "mv a b", "mkdir a", "mv b a/b"], "", &[]);
}

#[test]
#[cfg(target_os = "linux")]
fn names_need_not_be_unicode() {
    let script = r#"n=$(printf '\377'); mv a "$n"; ln -s "$n" link"#;
    check("echo a > a", &[script], "", &[]);
}

#[test]
fn spares_what_the_user_did() {
    let setup = "echo a > a; echo b > b; mkdir d; echo f > d/f";
    let check =
        |turn: &[&str], remains: &str, conflicts: &[&str]| check(setup, turn, remains, conflicts);
    let mine = "echo u > a";
    check(&["echo 1 > a; echo 1 > b", "user: echo u > a"], mine, &["a"]);
    check(&["echo 1 > b", "user: echo u > a", "echo 2 > b"], mine, &[]);
    check(&["echo 1 > a", "user: echo u > a", "rm a"], mine, &["a"]);
    check(&["echo 1 > a", "user: rm a"], "rm a", &["a"]);
    check(&["echo 1 > a", "user: echo a > a"], "", &[]);
    check(&["mkdir n; touch n/x", "user: touch n/u"], "mkdir n; touch n/u", &["n"]);
    check(&["rm d/f", "user: rmdir d"], "rm -r d", &["d/f"]);
    check(&["mv a c", "user: echo u > a"], "mv a c; echo u > a", &["a", "c"]);
    check(&["mv d/f c", "user: rmdir d"], "mv d/f c; rmdir d", &["c", "d/f"]);
    for agent in ["echo 1 > n/u", "rm n/u", "rm -r n"] {
        let turn = ["mkdir n", "user: echo u > n/u", agent];
        check(&turn, "mkdir n; echo u > n/u", &["n"]);
    }
    for agent in ["echo 1 > d/f", "rm d/f"] {
        let user = "mv d ../outside; ln -s ../outside/d d";
        let (turn, remains) = (format!("user: {user}"), format!("{agent}; {user}"));
        check(&[agent, &turn], &remains, &["d/f"]);
    }
}

#[test]
fn leaves_out_what_is_ignored_heavy_or_special() {
    let setup = "echo '*.log' > .gitignore; mkdir -p sub .git; echo 'x\n!keep.log' > sub/.ignore";
    let script = "touch a.log sub/b.log sub/x .git/index; mkfifo pipe; mkdir node_modules t v own
        touch node_modules/m t/CACHEDIR.TAG v/pyvenv.cfg own/log";
    check(setup, &[&format!("{script}; touch x sub/keep.log")], script, &[]);
}

#[test]
fn never_deletes_what_it_did_not_capture() {
    let setup = "echo '.env\nbuild' > .gitignore; echo s > .env; mkdir build; echo b > build/b
        echo a > a; mkdir v; touch v/pyvenv.cfg v/lib";
    check(setup, &["rm .gitignore"], "", &[]);
    check(setup, &["rm v/pyvenv.cfg"], "rm v/pyvenv.cfg", &[]);
    check(setup, &["echo '*' > .gitignore; echo 1 > a"], "", &[]);
    check(setup, &["mv .env shown"], "mv .env shown", &["shown"]);
    check(setup, &["mv .env a"], "mv .env a", &["a"]);
    check(setup, &["mv build out"], "mv build out", &["out"]);
    check(setup, &["rm a; mkfifo a"], "rm a; mkfifo a", &["a"]);

    let (huge, grow) = (format!("{HUGE} > big"), format!("{HUGE} >> a"));
    check(setup, &[&grow], &grow, &["a"]);
    check(setup, &[&huge], &huge, &["big"]);
    check(&huge, &["touch other"], "", &[]);
    for script in ["echo small > big", "rm big", "echo more >> big"] {
        check(&huge, &[script], script, &["big"]);
    }
}

#[test]
fn keeps_each_of_several_folders_that_came_out_of_hiding() {
    let setup = "echo '*.old' > .gitignore; mkdir a.old b.old; echo a > a.old/f; echo b > b.old/f";
    let script = "mv a.old a; mv b.old b";
    check(setup, &[&format!("{script}; touch ab")], script, &["a", "b"]);
}

#[test]
fn keeps_a_file_moved_in_from_outside() {
    let world = World::new("echo only > ../outside/o; echo a > a");
    if fs::metadata(&world.project).unwrap().created().is_err() {
        return crate::base::say_skipped("this file system keeps no birth times");
    }
    world.settle();
    let undone =
        world.revert(&world.step("cp -p ../outside/o copy; echo >> copy; mv a b; echo >> b"));
    assert_eq!((undone.applied.len(), undone.conflicts.len()), (3, 0));
    let undone = world.revert(&world.step("mv ../outside/o ."));
    assert_eq!(undone.conflicts.len(), 1);
    assert_eq!(world.read("o"), "only\n");
}

#[test]
fn inherits_rules_only_from_a_repository_that_covers_the_project() {
    for (setup, changes) in [
        ("echo '*.log' > ../.gitignore", 2),
        ("echo '*.log' > ../.gitignore; mkdir ../.git", 1),
        ("echo '*.log' > ../.gitignore; mkdir ../.git .git", 2),
        ("echo '*' > ../.gitignore; mkdir ../.git", 2),
    ] {
        let made = World::new(setup).step("touch a a.log");
        assert_eq!(made.len(), changes, "{setup}");
    }
}

#[test]
fn covers_each_of_several_roots_once() {
    let world = World::new("echo hidden > .gitignore; mkdir hidden inner; ln -s project ../alias");
    let roots = ["project", "alias", "project/hidden", "project/inner", "outside", "missing"];
    let roots = roots.map(|root| world.top.join(root));
    let before = world.checkpoints.snapshot(&roots, &[], &CancellationToken::new());
    world.run("touch a hidden/b inner/c ../outside/d");
    let changes = world.changes_since(before.unwrap());
    let names: Vec<_> = changes.iter().flat_map(|c| c.path.file_name()).collect();
    assert_eq!(names, ["d", "a", "b", "c"]);
}

#[test]
fn an_edit_goes_back_to_the_buffer_and_removes_its_folders() {
    let world = World::new("printf saved > a; ln a twin");
    let [a, x, n] = ["a", "x", "x/y/n"].map(|name| world.project.join(name));
    let plan =
        |path, before, after| world.checkpoints.plan_edit(path, before, Some(after)).unwrap();
    let planned = [plan(&a, Some(b"unsaved"), b"agent"), plan(&n, None, b"new")].concat();
    world.run("printf agent > a; mkdir -p x/y; printf new > x/y/n");
    let changes: Vec<_> =
        planned.into_iter().filter_map(|change| world.checkpoints.if_made(change)).collect();

    let undone = revert(&world.checkpoints, &changes, &[a.clone()].into());
    assert_eq!(undone.conflicts, [plan::Conflict { path: a.clone(), reason: Reason::Unsaved }]);
    assert_eq!((world.read("a"), x.exists()), ("agent".into(), false));

    assert_eq!(world.revert(&changes).conflicts, []);
    assert_eq!([world.read("a"), world.read("twin")], ["unsaved"; 2]);
    assert_eq!(fs::metadata(a).unwrap().nlink(), 2);
}

#[test]
fn the_json_is_plain() {
    let world = World::new("");
    let json = serde_json::to_value(world.step("printf a > a; chmod 644 a")).unwrap();
    let file = serde_json::json!({"hash": blake3::hash(b"a").to_string(), "mode": 0o644});
    let expected = serde_json::json!([{"path": world.project.join("a"), "after": {"file": file}}]);
    assert_eq!(json, expected);
}

#[test]
fn the_diff_shows_only_the_agents_work() {
    let world = World::new("echo 1 > a; echo x > gone; touch run; chmod 644 run");
    let mut changes = world.step("echo 2 > a; touch brief; mkdir d; printf '\\0' > d/bin");
    changes.extend(world.step("echo 3 > a; rm brief gone; chmod 755 run; ln -s a link"));
    world.run("echo user >> a");
    changes.extend(world.step("echo 4 >> a"));
    let expected = "\
--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+3
--- a/a\n+++ b/a\n@@ -1,2 +1,3 @@\n 3\n user\n+4
d/bin: binary file created
--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x
link: nothing -> symlink to a
run: file (mode 644) -> file (mode 755)\n";
    assert_eq!(world.checkpoints.diff(&changes, &world.project), expected);
}

#[test]
fn the_diff_is_bounded() {
    let world = World::new("");
    let changes = world.step("for name in a b c d e f g h; do seq 20000 > $name; done");
    let diff = world.checkpoints.diff(&changes, &world.project);
    assert!(diff.len() < 330_000 && diff.ends_with("more changes not shown]\n"));
}

#[test]
fn what_was_unreadable_is_not_taken_for_new() {
    // Nothing is unreadable to root, unless this thread gives up that power.
    #[cfg(target_os = "linux")]
    {
        let mut powers = rustix::thread::capabilities(None).unwrap();
        powers.effective = rustix::thread::CapabilitySet::empty();
        rustix::thread::set_capabilities(None, powers).unwrap();
    }
    let world = World::new("mkdir d; echo f > d/f; echo a > a; chmod 0 a d");
    let undone = world.revert(&world.step("chmod 700 a d"));
    assert_eq!((undone.applied.len(), undone.conflicts.len()), (0, 2));
    assert_eq!([world.read("a"), world.read("d/f")], ["a\n", "f\n"]);
}

#[test]
fn coverage_names_what_no_checkpoint_holds_and_no_build_makes() {
    let world = World::new(&format!(
        "printf '*.db\\n*.log\\nbuild\\n' > .gitignore; mkdir -p src data build node_modules nested/.git
        echo x | tee src/a src/run.log data/dev.db build/out node_modules/m nested/.git/HEAD >/dev/null; {HUGE} > big"
    ));
    let coverage =
        Coverage::new(&CheckpointsTable { max_file_mb: 1, ..CheckpointsTable::default() });
    let first = |name| coverage.first_uncovered(&world.project, &world.project.join(name));
    assert_eq!(["src", "build", "node_modules", "missing"].map(first), [None, None, None, None]);
    let expected =
        ["data/dev.db", "big", "nested/.git/HEAD"].map(|name| Some(world.project.join(name)));
    assert_eq!(["data", "big", "nested"].map(first), expected);
}
