//! `/review` of a branch, a commit or a range.

use crate::support::*;

/// `main` and `feature` have each gone on since they parted, and `feature` is checked out.
fn diverged() -> World {
    let world = World::new();
    world.model.respond(|_| say("Fine"));
    let commit = |name: &str| {
        world.write(name, format!("{name}\n"));
        world.git(&["add", "."]);
        world.git(&["commit", "-qm", &format!("Add {name}")]);
    };
    world.git(&["init", "-qb", "main"]);
    commit("base");
    world.git(&["branch", "feature"]);
    commit("upstream");
    world.git(&["checkout", "-q", "feature"]);
    commit("first");
    commit("second");
    world
}

/// The lines that the diff under review adds or removes.
fn reviewed(world: &World, argument: &str) -> String {
    world.session().prompt(&format!("/review {argument}")).result();
    let prompt = world.model.last().last_user();
    let is_change =
        |line: &&str| line.starts_with(['+', '-']) && !line[1..].starts_with(['+', '-']);
    Vec::from_iter(prompt.lines().filter(is_change)).join(" ")
}

#[test]
fn a_base_gives_the_work_since_the_fork_committed_or_not() {
    let world = diverged();
    world.write("base", "base\nunsaved\n");
    assert_eq!(reviewed(&world, "main the tests"), "+unsaved +first +second");
    assert_has(&world.model.last().last_user(), &["say so. the tests", "Add first"]);
}

#[test]
fn a_feature_branch_gives_its_own_work_from_either_side() {
    let world = diverged();
    assert_eq!(reviewed(&world, "feature"), "+first +second");
    world.git(&["checkout", "-q", "main"]);
    assert_eq!(reviewed(&world, "feature"), "+first +second");
    assert_has(&world.model.last().last_user(), &["The working tree may differ"]);
}

#[test]
fn a_commit_is_reviewed_alone() {
    let world = diverged();
    let hash = world.read(".git/refs/heads/main");
    for (commit, expected) in
        [("HEAD", "+second"), ("HEAD~1", "+first"), ("HEAD~2", "+base"), (&hash[..10], "+upstream")]
    {
        assert_eq!(reviewed(&world, commit), expected);
    }
}

#[test]
fn a_range_gives_what_its_commits_add() {
    let world = diverged();
    for range in ["main..feature", "main...HEAD", "HEAD~2.."] {
        assert_eq!(reviewed(&world, range), "+first +second");
    }
}

#[test]
fn any_other_text_is_a_focus_and_never_reaches_the_shell_or_gits_options() {
    let world = diverged();
    world.write("base", "base\nunsaved\n");
    for focus in
        ["error handling", "$(touch made)", "--output=made", "x;touch\tmade", "../src", "base"]
    {
        assert_eq!(reviewed(&world, focus), "+unsaved");
        assert_has(&world.model.last().last_user(), &[focus]);
    }
    assert!(!world.exists("made"));
}

#[test]
fn what_cannot_be_reviewed_is_explained_without_the_model() {
    let world = diverged();
    let mut client = world.session();
    for (argument, answer) in [
        ("main..nowhere", "`nowhere` is no branch or commit"),
        ("0123abc4", "`0123abc4` is no branch or commit"),
        ("mian", "no uncommitted changes, and `mian` is no branch"),
        ("HEAD..HEAD", "nothing to review in the range"),
    ] {
        assert_has(&client.prompt(&format!("/review {argument}")).text(), &[answer]);
    }
    assert!(world.model.requests().is_empty());
}
