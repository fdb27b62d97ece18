//! Deny rules and protected files, where a command is too large to analyse or hides in a script.

use super::*;

/// A world whose `big` folder has more entries than a glob may look at.
fn crowded() -> World {
    let world = World::new();
    for folder in ["big", "locked"] {
        fs::create_dir(world.path(folder)).unwrap();
    }
    fs::write(world.path("locked/a.txt"), "a").unwrap();
    for number in 0..20_100 {
        fs::hard_link(world.path("a.txt"), world.path(&format!("big/{number}.txt"))).unwrap();
    }
    world
}

fn denying_pushes(world: &World) -> Policy {
    world.policy_in(".", &["*"], &["git push *"]).unwrap()
}

#[test]
fn a_glob_that_is_too_large_asks_if_it_could_match_something_guarded() {
    let world = crowded();
    let policy = world.policy_in(".", &[], &["write(locked/**)"]).unwrap();
    let may_be_denied = [
        "sed -i s/a/b/ */*.txt",
        "sed -i s/a/b/ big/*.txt lock*/a.txt",
        "bash -c 'sed -i s/a/b/ */*.txt'",
        "sed -i s/a/b/ big/*/../../lock*/a.txt",
    ];
    world.check_commands(&policy, may_be_denied, "n????");
    world.check_commands(
        &policy,
        ["rm big/*", "cp big/*.pem sub", "cp big/*.txt .e*v sub"],
        "n???y",
    );
    world.check_commands(&policy, ["sed -i s/a/b/ big/*.txt"], "n??yy");
    world.check_commands(&world.policy(), ["sed -i s/a/b/ */*.txt"], "n??yy");
}

#[test]
fn deny_rules_see_a_script_on_stdin() {
    let world = World::new();
    let lines = [
        "bash <<'EOF'\ngit push\nEOF",
        "bash -euo pipefail <<EOF\ncd sub\ngit push origin\nEOF\n",
        "sh -s -- a <<-\"END\"\n\tgit push\n\tEND",
        "cat <<'EOF' | sudo bash\ngit push\nEOF",
        "x=$(date); bash <<'EOF'\ngit push\nEOF",
        "bash <<'A'\nsh <<'B'\ngit push\nB\nA",
        "bash <<< 'git push'",
        "echo 'git push' | sh",
        "echo git push origin | bash -",
        "printf 'ls\\ngit push\\n' | /bin/bash",
        "printf 'git %s\\n' push | env bash",
        "source <(echo git push)",
        "eval \"$(echo git push)\"",
    ];
    world.check_commands(&denying_pushes(&world), lines, "nnnnn");
}

#[test]
fn text_that_only_looks_like_a_here_document_is_still_code() {
    let world = World::new();
    let lines = [
        "echo '<<A'\ngit push\nA",
        "echo \"a <<A \"\ngit push\nA",
        "ls # <<A\ngit push\nA",
        "echo $((1 <<A ))\ngit push\nA",
        "cat <<A\nA\ngit push",
        "cat <<A; git push\nx\nA",
    ];
    world.check_commands(&denying_pushes(&world), lines, "nnnnn");
}

#[test]
fn a_here_document_that_is_only_data_is_neither_denied_nor_doubted() {
    let world = World::new();
    let large = format!("cat > notes <<'EOF'\n{}EOF", "Run `git push` << a * b |\n".repeat(9000));
    let lines = ["cat > notes <<EOF\ngit push\nEOF", "bash run.sh <<< 'git push'", &large];
    let policy = world.policy_in(".", &[], &["git push *"]).unwrap();
    world.check_commands(&policy, lines, "n??yy");
}

#[test]
fn a_line_beyond_the_bounds_asks_if_it_has_a_rules_words() {
    let world = World::new();
    let quote = |script: String| format!("sh -c '{}'", script.replace('\'', "'\\''"));
    let lines = |command: &str| {
        [
            (0..6).fold(command.to_owned(), |script, _| quote(script)),
            format!("{} {command}", "true | cat;".repeat(300)),
            format!("{}\n{command}", "# padding\n".repeat(8000)),
            format!("bash -c '{} {command}'", "true;".repeat(1000)),
        ]
    };
    let policy = denying_pushes(&world);
    for line in lines("git -C \"a b\" push") {
        assert_ne!(policy.judge(Mode::FullAccess, &world.command(&line)).ruling, Ruling::Allow);
    }
    for line in lines("git -C \"a b\" fetch") {
        assert_eq!(policy.judge(Mode::Auto, &world.command(&line)).ruling, Ruling::Allow);
    }
}

#[test]
fn a_denied_path_is_found_beyond_the_bounds() {
    let world = World::new();
    let policy = world.policy_in(".", &[], &["write(sub/b.rs)"]).unwrap();
    let lines = [
        format!("{}\nrm s*/b.*", "# padding\n".repeat(8000)),
        format!("rm s{{{}ub}}/b.rs", "x,".repeat(400)),
        "rm s{x,{y,ub}}/{a..c}.rs".to_owned(),
        "bash <<'EOF'\ncd sub\nrm *.rs\nEOF".to_owned(),
    ];
    world.check_commands(&policy, lines.iter().map(String::as_str), "nnnnn");
    let wandering: String = (0..20).map(|number| format!("cd /tmp/{number}; ")).collect();
    let line = format!("{wandering} cd {}; rm b.rs", world.path("sub").display());
    world.check_commands(&policy, [line.as_str()], "n????");
}

#[test]
fn deny_rules_follow_the_file_systems_letter_case() {
    let world = World::new();
    fs::create_dir(world.path("locked")).unwrap();
    fs::write(world.path("locked/a"), "a").unwrap();
    let writes = || ["LOCKED/a", "Locked/x.PEM"].map(|path| Effect::Write(world.path(path)));
    let policy = || world.policy_in(".", &[], &["write(locked/a)", "write(locked/*.pem)"]).unwrap();
    if !world.path("LOCKED").exists() {
        check(&policy(), [Effect::Write(world.path("LOCKED/a"))], "n?yyy");
        // One file under both spellings is how such a file system shows itself.
        fs::hard_link(world.path("locked/a"), world.path("locked/A")).unwrap();
    }
    check(&policy(), writes(), "nnnnn");
}
