//! Grants for the parts of a line.

use super::*;

fn granting(world: &World, effects: impl IntoIterator<Item = Effect>) -> Policy {
    let policy = world.policy();
    for effect in effects {
        offers(&policy, &effect).iter().for_each(|grant| policy.remember(grant).unwrap());
    }
    policy
}

fn outside(world: &World, line: &str) -> Effect {
    let outside_sandbox = Some("needs the network".into());
    Effect::Command { line: line.into(), cwd: world.path(""), outside_sandbox }
}

#[test]
fn a_grant_covers_its_command_in_the_usual_company() {
    let world = World::new();
    let policy = granting(&world, [world.command("pytest")]);
    let from_root = format!("cd {} && pytest", world.path("").display());
    let lines = [
        "pytest -q 2>&1 | tail -20",
        "cd sub && pytest ../odd",
        &from_root,
        "timeout -k 5 60 pytest -x",
        "time CI=1 PYTHONPATH=src pytest",
        "export NO_COLOR=1; set -euo pipefail; pytest",
        "source .venv/bin/activate && pytest tests/test_a.py::test_b",
        ".venv/bin/pytest",
        "./venv/bin/python -m pytest",
        "python3.12 -m pytest -k 'a and b'",
        "uv run --frozen pytest",
        "poetry run python -m pytest",
        "pytest --version && pytest",
        "git diff --stat; sleep 1; pytest || echo failed",
    ];
    world.check_commands(&policy, lines, "nyyyy");
}

#[test]
fn an_ungranted_part_still_asks() {
    let world = World::new();
    let policy = granting(&world, ["pytest", "touch x"].map(|line| world.command(line)));
    let lines = [
        "pytest && rm a.txt",
        "pytest | sh",
        "pytest > report",
        "pytest; cat /etc/hosts",
        "cd .. && pytest",
        "cd links/out && pytest",
        "LD_PRELOAD=x pytest",
        "PATH=. pytest",
        "export PATH=sub; pytest",
        "PYTHONPATH=/tmp pytest",
        "PYTEST_ADDOPTS=-x pytest",
        "/tmp/venv/bin/pytest",
        "uv run --with other pytest",
        "python -c pytest",
        "source setup.sh && pytest",
        "source ../venv/bin/activate && pytest",
        "source .venv/bin/activate && touch x",
        "source .venv/bin/activate",
        "uv run touch x",
        "touch x && git -C sub status",
    ];
    world.check_commands(&policy, lines, "n??yy");
}

#[test]
fn always_is_offered_for_the_parts_that_lack_a_grant() {
    let world = World::new();
    let policy = granting(&world, [world.command("pytest")]);
    for (line, scopes) in [
        ("ruff check . && pytest", &["`ruff check …`"][..]),
        ("npx tsc --noEmit && npm test", &["`npm test …`", "`tsc …`"]),
        ("make -j 4 lint test", &["`make lint …`", "`make test …`"]),
        ("./gradlew :app:test --tests A", &["`gradlew :app:test …`"]),
        ("sleep 5; tail log", &["`sleep …`"]),
        ("make test CC=other", &["exactly `make test CC=other`"]),
        ("timeout 9 python3 'a b.py' 2>&1 | tail", &["exactly `python3 'a b.py'`"]),
        ("ls && make 2> errors", &["exactly `make 2> errors`"]),
        ("cat a.txt | sh", &["exactly `cat a.txt | sh`"]),
        ("pushd / && ls", &["exactly `pushd / && ls`"]),
    ] {
        let labels: Vec<_> =
            offers(&policy, &world.command(line)).iter().map(Grant::label).collect();
        let expected: Vec<_> = scopes.iter().map(|it| format!("{it} in this project")).collect();
        assert_eq!(labels, expected, "{line}");
    }
}

#[test]
fn an_exact_grant_keeps_to_its_folder_and_its_input() {
    let world = World::new();
    let policy = granting(&world, ["cd sub && sh", "make"].map(|line| world.command(line)));
    world.check_commands(&policy, ["cd sub && sh | head", "make 2>&1 | tail"], "nyyyy");
    world.check_commands(&policy, ["sh", "cd sub && echo id | sh", "cd sub; make"], "n??yy");
}

#[test]
fn running_outside_the_sandbox_is_granted_like_any_command() {
    let world = World::new();
    let policy = granting(&world, [outside(&world, "npm install"), world.command("pytest")]);
    check(&policy, [outside(&world, "npm install 2>&1 | tail")], "nyyyy");
    check(&policy, [outside(&world, "npm install left-pad")], "n???y");
    check(&policy, [outside(&world, "pytest")], "nyy?y");
    check(&policy, [outside(&world, "git status")], "????y");
    world.check_commands(&policy, ["npm install"], "nyyyy");
}

#[test]
fn a_read_outside_offers_its_folder() {
    let world = World::new();
    let read = |path| Effect::Read(world.path(path));
    let policy = granting(&world, [world.command("cat ../elsewhere/deep/x")]);
    check(&policy, [read("../elsewhere/deep/y/z"), world.command("ls links/out")], "yyyyy");
    check(&policy, [read("../elsewhere/deep/.env")], "????y");
    check(&policy, [Effect::Write(world.path("../elsewhere/deep/x"))], "n???y");
    assert!(offer(&policy, &read("../elsewhere/other")).is_some());
    for too_wide in ["../user/todo.txt", "..", "/"] {
        assert_eq!(offer(&policy, &read(too_wide)), None, "{too_wide}");
    }
}

#[test]
fn a_version_that_the_project_can_steer_needs_the_sandbox() {
    let world = World::new();
    let mut policy = world.policy();
    world.check_commands(&policy, ["cargo --version"], "yyyyy");
    policy.sandbox = Err("too old".into());
    world.check_commands(&policy, ["node -v"], "yyyyy");
    world.check_commands(&policy, ["cargo --version"], "n???y");
}

#[test]
fn a_yes_is_not_wasted_on_what_the_sandbox_would_block() {
    let world = World::new();
    let policy = world.policy();
    for (line, confinement) in [
        ("cp ~/.ssh/id x", Confinement::None),
        ("echo $X >> ~/.bashrc", Confinement::None),
        ("cp a.txt ~/.gitconfig", Confinement::None),
        ("cp .env.example .env", Confinement::Workspace),
        ("lint .vscode/tasks.json", Confinement::Workspace),
    ] {
        let verdict = policy.judge(Mode::Auto, &world.command(line));
        let Ruling::Ask { reason: Some(reason), .. } = verdict.ruling else { panic!("{line}") };
        assert_eq!(verdict.confinement, confinement, "{line}");
        assert_eq!(reason.contains("outside the sandbox"), confinement == Confinement::None);
    }
}
