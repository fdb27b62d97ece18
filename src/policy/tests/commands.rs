use super::*;
use crate::policy::command::tests::READERS;

#[test]
fn readers_run_unasked_inside_the_project() {
    let world = World::new();
    let more = ["cat ../talaria/outputs/s/1.txt", "grep .env a.txt", "wc -l *.txt", "ls *"];
    world.check_commands(&world.policy(), READERS.lines().chain(more), "yyyyy");
}

#[test]
fn readers_ask_outside_the_project() {
    let world = World::new();
    let lines = [
        "cat /etc/hosts",
        "ls ..",
        "ls ~",
        "cat < ../elsewhere/deep/x",
        "cat links/out/x",
        "cat links/o*/x",
        "cat links/[o]u?/../deep/x",
        "cat {a.txt,../y}",
        "cd .. && ls",
        "cd links/out && ls",
        "cd missing; cat ../y",
        "true || cd sub && cat ../y",
        "cd sub | cat ../y",
        "git -C .. status",
        "git diff a.txt /etc/hosts",
        "grep -e x /etc/hosts",
        "head a.txt -n /etc/hosts",
        "find .. -name x",
    ];
    world.check_commands(&world.policy(), lines, "???yy");
}

#[test]
fn the_file_system_can_turn_a_reader_into_something_else() {
    let world = World::new();
    let lines = ["cd odd && grep x *", "grep * a.txt", "find . -name *", "diff -r sub links"];
    world.check_commands(&world.policy(), lines, "n??yy");
}

#[test]
fn naming_a_protected_file_always_asks() {
    let world = World::new();
    let policy = world.policy_in(".", &["*"], &[]).unwrap();
    let readers = [
        "cat .env",
        "cat .e''nv",
        "cat .e*",
        "cat keys/*",
        "cat links/innocent",
        "cat ~/.ssh/id",
        "cd .git && cat config",
        "git show HEAD:.env",
        "grep -r --include=.env x .",
        "cat ../talaria/config.toml",
    ];
    world.check_commands(&policy, readers, "????y");
    let others = [
        "cp .env x",
        "cp .en? x",
        "cp keys/tls.key x",
        "cd keys && cp tls.key x",
        "rm -rf .git",
        "echo x > .git/hooks/pre-commit",
        "echo x >.vscode/tasks.json",
        "echo $(cat $HOME/.ssh/id)",
        "python3 -c \"print(open('.env').read())\"",
        "tool --env-file=.env",
    ];
    world.check_commands(&policy, others, "n???y");
    let harmless = [
        "node -e 'console.log(process.env, item.key)'",
        "find . -not -path './.git/*' | xargs wc -l",
        "git add .gitignore",
        "sed -i 's/a .* b/c/' a.txt",
    ];
    world.check_commands(&world.policy(), harmless, "n??yy");
}

#[test]
fn confinement_follows_mode_and_command() {
    use Confinement::{None as Free, ReadOnly, Workspace};
    let world = World::new();
    let policy = world.policy();
    let check = |mode, line, expected| {
        let verdict = policy.judge(mode, &world.command(line));
        assert_eq!((verdict.confinement, verdict.read_only), expected, "{line}");
    };
    check(Mode::Default, "git status", (ReadOnly, true));
    check(Mode::Auto, "git status", (ReadOnly, true));
    check(Mode::FullAccess, "git status", (Free, true));
    check(Mode::Default, "cat .env", (ReadOnly, true));
    check(Mode::Default, "cat .env ~/.ssh/id", (Free, true));
    check(Mode::Default, "make", (Free, false));
    check(Mode::Auto, "make", (Workspace, false));
}

#[test]
fn leaving_the_sandbox_asks_with_the_reason() {
    let world = World::new();
    let policy = world.policy_in(".", &["npm *"], &[]).unwrap();
    let effect = Effect::Command {
        line: "npm install".into(),
        cwd: world.path(""),
        outside_sandbox: Some("needs the network".into()),
    };
    let verdict = policy.judge(Mode::Auto, &effect);
    assert_eq!(verdict.confinement, Confinement::None);
    assert!(
        matches!(verdict.ruling, Ruling::Ask { reason: Some(it), .. } if it.contains("needs the network"))
    );
    check(&policy, [effect], "n???y");
}

#[test]
fn without_a_sandbox_or_bash_it_asks() {
    let world = World::new();
    let mut policy = world.policy();
    policy.sandbox = Err("too old".into());
    world.check_commands(&policy, ["ls"], "yyyyy");
    world.check_commands(&policy, ["ls .."], "????y");
    let ruling = policy.judge(Mode::Auto, &world.command("make")).ruling;
    assert!(matches!(ruling, Ruling::Ask { reason: Some(it), .. } if it.contains("too old")));
    policy.has_bash = false;
    world.check_commands(&policy, ["ls"], "n???y");

    let mut around_home = world.policy_in("..", &[], &[]).unwrap();
    around_home.sandbox = Err("too old".into());
    world.check_commands(&around_home, ["grep -r key .."], "????y");
}

#[test]
fn allow_rules_need_every_part() {
    let world = World::new();
    let policy = world.policy_in(".", &["command(cargo test *)", "make lint"], &[]).unwrap();
    let allowed = ["cargo test", "cd sub && cargo test -q 2>&1 | tail", "make lint && cargo test"];
    world.check_commands(&policy, allowed, "nyyyy");
    let others = [
        "make lint all",
        "cargo testify",
        "./cargo test",
        "X=1 cargo test",
        "cargo test; rm x",
        "cargo test $(rm x)",
        "cargo test > x",
        "cd .. && cargo test",
    ];
    world.check_commands(&policy, others, "n??yy");
}

#[test]
fn deny_rules_find_the_program_anywhere() {
    let world = World::new();
    let policy = world.policy_in(".", &["*"], &["sudo *", "git push *", "rm -rf"]).unwrap();
    let denied = [
        "sudo",
        "/usr/bin/sudo id",
        "'su'do id",
        "\\sudo id",
        "su\\\ndo id",
        "$'sudo' id",
        "ls\n\\sudo id",
        "{sudo,id}",
        ">x sudo id",
        "ls && X=1 sudo id",
        "env -i nice -n 5 sudo id",
        "echo \"$(sudo id)\"",
        "echo `sudo id`",
        "if true; then sudo id; fi",
        "bash -c 'ls; sh -c \"sudo id\"'",
        "find . -exec sudo id \\;",
        "cat <<EOF\n$(sudo id)\nEOF",
        "sudo id; 'open",
        "git -C sub push origin",
        "git >/dev/null push $x",
        "rm x -f -r",
    ];
    world.check_commands(&policy, denied, "nnnnn");
    let others = ["git stash push", "git commit -m push", "rm -r x", "touch sudo"];
    world.check_commands(&policy, others, "nyyyy");
    world.check_commands(&policy, ["echo 'a; sudo b'"], "yyyyy");
}
