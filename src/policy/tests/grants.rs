use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::policy::command::tests::{OTHERS, READERS, seeded};

fn granting(world: &World, line: &str) -> Policy {
    let policy = world.policy();
    let grant = offer(&policy, &world.command(line)).unwrap();
    policy.remember(&grant).unwrap();
    policy
}

#[test]
fn offers_name_their_scope() {
    let world = World::new();
    let policy = world.policy();
    let label = |line| offer(&policy, &world.command(line)).map(|it| it.label());
    for (line, scope) in [
        ("cargo test -q", "`cargo test …`"),
        ("npm run lint -- -q", "`npm run lint …`"),
        ("pytest -x", "`pytest …`"),
        ("python3 x.py", "exactly `python3 x.py`"),
        ("env cargo test", "exactly `env cargo test`"),
        ("X=1 cargo test", "exactly `X=1 cargo test`"),
        ("rm a.txt", "exactly `rm a.txt`"),
    ] {
        assert_eq!(label(line), Some(format!("{scope} in this project")));
    }
    for line in ["make &", "make $(id)", "make $X", "cp .env x"] {
        assert_eq!(label(line), None, "{line}");
    }
}

#[test]
fn a_grant_covers_its_scope_and_no_more() {
    let world = World::new();
    granting(&world, "sh check.sh");
    let policy = granting(&world, "cargo test");
    let covered = ["cargo test --lib a::b 2>&1", "'cargo' test", "sh check.sh"];
    world.check_commands(&policy, covered, "nyyyy");
    let others = [
        "cargo run",
        "cargo test && rm x",
        "cargo test > x",
        "cargo test --manifest-path=../x/Cargo.toml",
        "cargo test --target-dir links/out",
        "cargo test --config x",
        "sh check.sh more",
    ];
    world.check_commands(&policy, others, "n??yy");
    world.check_commands(&policy, ["cargo test .env"], "n???y");
    assert_eq!(world.policy_in("sub", &[], &[]).unwrap().grants(), Ok(vec![]));
}

#[test]
fn other_sessions_see_grants_come_and_go() {
    let world = World::new();
    let (first, second) = (world.policy(), world.policy_in("sub", &[], &[]).unwrap());
    let effect = Effect::Web { host: "docs.rs".into() };
    let grant = offer(&first, &effect).unwrap();
    first.remember(&grant).unwrap();
    check(&second, [effect.clone()], "yyyyy");
    second.revoke(&grant).unwrap();
    check(&first, [effect], "????y");
    let file = fs::metadata(world.base.join("talaria/permissions.json")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[test]
fn concurrent_grants_are_all_kept() {
    let world = World::new();
    std::thread::scope(|scope| {
        for number in 0..12 {
            let (policy, name) = (world.policy(), number.to_string());
            scope.spawn(move || policy.remember(&Grant::Tool { name }).unwrap());
        }
    });
    assert_eq!(world.policy().grants().unwrap().len(), 12);
}

#[test]
fn reads_format_1() {
    let world = World::new();
    let sample = include_str!("../../../tests/fixtures/formats/permissions-v1.json");
    fs::write(world.base.join("talaria/permissions.json"), sample).unwrap();
    let grants = world.policy_in("/projects/app", &[], &[]).unwrap().grants();
    let labels: Vec<_> = grants.unwrap().iter().map(Grant::label).collect();
    let expected = [
        "`cargo test …` in this project",
        "exactly `sh check.sh` in this project's web",
        "the tool `mcp__github__get_issue` in every project",
        "web access to docs.rs in every project",
    ];
    assert_eq!(labels, expected);
}

#[test]
fn reads_format_2() {
    let world = World::new();
    let sample = include_str!("../../../tests/fixtures/formats/permissions-v2.json");
    fs::write(world.base.join("talaria/permissions.json"), sample).unwrap();
    let grants = world.policy_in("/projects/app", &[], &[]).unwrap().grants();
    let labels: Vec<_> = grants.unwrap().iter().map(Grant::label).collect();
    let expected = [
        "`make test …` in this project",
        "reading /projects/library/src in this project",
        "exactly `npm install` in this project, outside the sandbox",
    ];
    assert_eq!(labels, expected);
}

#[test]
fn the_file_keeps_the_oldest_version_that_holds_its_grants() {
    let world = World::new();
    let policy = granting(&world, "cargo test");
    let version = || {
        let text = fs::read_to_string(world.base.join("talaria/permissions.json")).unwrap();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["version"].as_u64()
    };
    assert_eq!(version(), Some(1));
    let folder = offer(&policy, &Effect::Read(world.path("../elsewhere/deep/x"))).unwrap();
    policy.remember(&folder).unwrap();
    assert_eq!(version(), Some(2));
    policy.revoke(&folder).unwrap();
    assert_eq!(version(), Some(1));
}

#[test]
fn a_newer_or_damaged_file_is_refused_untouched() {
    let world = World::new();
    let (policy, file) = (world.policy(), world.base.join("talaria/permissions.json"));
    for (text, cause) in [(r#"{"version":3,"grants":{}}"#, "newer"), ("{", "damaged")] {
        fs::write(&file, text).unwrap();
        assert!(policy.grants().unwrap_err().contains(cause));
        assert!(policy.remember(&Grant::Tool { name: "x".into() }).is_err());
        assert_eq!(offer(&policy, &world.command("make")), None);
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn nothing_rides_along_with_a_reader_or_a_grant() {
    let world = World::new();
    let policy = granting(&world, "cargo test");
    let fine = select(READERS.lines().chain(["cargo test"]).collect::<Vec<_>>());
    let others = select(OTHERS.lines().collect::<Vec<_>>());
    let joints =
        select(&[";", " && ", "||", " | ", " |& ", " & ", "\n", "\r\n", " #\n", " #\\\n"][..]);
    proptest!(seeded(), |(fine in fine, joint in joints, other in others)| {
        for line in [format!("{fine}{joint}{other}"), format!("{other}{joint}{fine}")] {
            let verdict = policy.judge(Mode::AcceptEdits, &world.command(&line));
            prop_assert!(!verdict.read_only, "{}", line);
            prop_assert_ne!(verdict.ruling, Ruling::Allow, "{}", line);
        }
    });
}
