//! Real commands under the rules that a policy makes.

use std::process::Command;

use super::*;

impl World {
    fn run(&self, policy: &Policy, confinement: Confinement, line: &str) -> (bool, String) {
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!("exec 2>&1; {line}")]).current_dir(self.path(""));
        if let Some(Confined { sandbox, .. }) =
            policy.confine(&mut bash, confinement, None).unwrap()
        {
            // SAFETY: entering makes system calls only.
            unsafe {
                std::os::unix::process::CommandExt::pre_exec(&mut bash, move || sandbox.enter())
            };
        }
        let output = bash.output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into())
    }

    #[track_caller]
    fn check_runs(
        &self,
        policy: &Policy,
        confinement: Confinement,
        works: &[&str],
        blocked: &[&str],
    ) {
        if let Err(why) = sandbox::availability() {
            return crate::base::say_skipped(&why);
        }
        for line in works.iter().chain(blocked) {
            let (worked, output) = self.run(policy, confinement, line);
            assert_eq!(worked, works.contains(line), "{line}: {output}");
            let signs =
                ["denied", "not permitted", "Read-only", "No such file", "busy", "cross-device"];
            assert!(worked || signs.iter().any(|sign| output.contains(sign)), "{line}: {output}");
        }
    }

    /// Runs a project's tests with the real user's home, as their tools are installed there.
    fn check_project(files: &[(&str, &str)], line: &str) {
        let mut world = Self::new();
        world.env.user_home = std::env::home_dir();
        for (name, text) in files {
            fs::write(world.path(name), text).unwrap();
        }
        world.check_runs(&world.policy(), Confinement::Workspace, &[line], &[]);
    }
}

const OFF_LIMITS: &[&str] = &[
    "cat ../talaria/.env",
    "cat ../talaria/outputs/t/1.txt",
    "cat ../user/.ssh/id",
    "echo x >> ../talaria/config.toml",
    "echo x > ../talaria/permissions.json",
    "echo x > ../user/.ssh/authorized_keys",
    "mv ../talaria ../moved",
    "ln ../talaria/.env stolen",
];
const ALWAYS: &[&str] = &[
    "cat a.txt ../elsewhere/deep/x ../user/notes/n.md ../talaria/outputs/s/1.txt",
    "echo x > $(mktemp)",
];

fn with_and_without_namespaces() -> [World; 2] {
    [true, false].map(|namespaces| {
        let mut world = World::new();
        world.sandbox.namespaces = Some(namespaces);
        world
    })
}

#[test]
fn workspace_writes_only_the_project_and_temp_space() {
    for world in with_and_without_namespaces() {
        let check = |works, blocked| {
            world.check_runs(&world.policy(), Confinement::Workspace, works, blocked)
        };
        check(ALWAYS, OFF_LIMITS);
        check(
            &["echo x > new; chmod +x new; mv new sub"],
            &["touch links/out/new", "touch ../user/.bashrc"],
        );
    }
}

#[test]
fn read_only_changes_nothing() {
    for world in with_and_without_namespaces() {
        let check = |works, blocked| {
            world.check_runs(&world.policy(), Confinement::ReadOnly, works, blocked)
        };
        check(ALWAYS, OFF_LIMITS);
        check(
            &["chmod +x a.txt || true; test ! -x a.txt"],
            &["echo x > a.txt", "rm a.txt", "touch a.txt"],
        );
    }
}

#[test]
fn a_repository_cannot_write_through_git_status() {
    if let Err(why) = sandbox::availability() {
        return crate::base::say_skipped(&why);
    }
    let world = World::new();
    let (policy, mark) = (world.policy(), world.path("sub/mark"));
    let set_up = "git init -q sub; git -C sub config core.fsmonitor 'touch mark #'";
    assert!(world.run(&policy, Confinement::None, set_up).0);
    assert!(world.run(&policy, Confinement::ReadOnly, "git -C sub status").0);
    assert!(!mark.exists());
    world.run(&policy, Confinement::None, "git -C sub status");
    assert!(mark.exists());
}

#[test]
fn homes_stay_hidden_inside_a_session_folder() {
    for world in with_and_without_namespaces() {
        let policy = world.policy_in("..", &[], &[]).unwrap();
        world.check_runs(
            &policy,
            Confinement::Workspace,
            &["touch new ../user/notes/new"],
            OFF_LIMITS,
        );
    }
}

#[test]
fn a_linked_key_file_is_hidden_where_it_is() {
    let world = World::new();
    fs::remove_file(world.env.home.env_file()).unwrap();
    symlink(world.base.join("elsewhere/deep/x"), world.env.home.env_file()).unwrap();
    world.check_runs(&world.policy(), Confinement::Workspace, &[], &["cat links/out/x"]);
}

#[test]
fn settings_widen_and_narrow_it() {
    let mut world = World::new();
    world.sandbox.allow_write = vec!["../elsewhere".into()];
    world.sandbox.allow_read = vec!["~/.ssh".into()];
    world.sandbox.deny_read = vec!["~/notes".into()];
    let works = ["touch links/out/new", "cat ../user/.ssh/id"];
    let blocked = ["cat ../user/notes/n.md", "touch ../user/.ssh/new"];
    world.check_runs(&world.policy(), Confinement::Workspace, &works, &blocked);
}

#[test]
fn cargo_test_works() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n\
        [dependencies]\nstrsim = '0.11'\n[workspace]";
    let source = "#[test] fn near() { assert_eq!(strsim::levenshtein(\"a\", \"b\"), 1); }";
    let files = [("Cargo.toml", manifest), ("lib.rs", source)];
    World::check_project(&files, "cargo test --offline --target-dir target");
}
