//! Commands here are judged, never run, except in `confined`.

mod commands;
#[cfg(target_os = "linux")]
mod confined;
mod files;
mod grants;
mod limits;
mod losses;
mod parts;

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::config::Home;

/// A project, a user's home and Talaria's home, side by side in the temp folder.
struct World {
    base: PathBuf,
    env: Environment,
    sandbox: SandboxTable,
    _folder: tempfile::TempDir,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let files = "app/a.txt app/sub/b.rs app/.env app/.env.example app/.git/config \
            app/odd/-R app/keys/tls.key user/.ssh/id user/notes/n.md talaria/.env \
            talaria/config.toml talaria/outputs/s/1.txt talaria/outputs/t/1.txt elsewhere/deep/x";
        for file in files.split_whitespace().map(|it| base.join(it)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "content\n").unwrap();
        }
        fs::create_dir(base.join("app/links")).unwrap();
        for (link, target) in [
            ("out", "../../elsewhere/deep"),
            ("dangling", "../../elsewhere/new"),
            ("innocent", "../.env"),
            ("loop", "loop"),
            ("db", "../../talaria/sessions/s.db"),
        ] {
            symlink(target, base.join("app/links").join(link)).unwrap();
        }
        let env = Environment {
            vars: Default::default(),
            cwd: base.clone(),
            user_home: Some(base.join("user")),
            temp_dir: std::env::temp_dir(),
            executable: "talaria".into(),
            home: Home::at(base.join("talaria")),
            issued_keys: Default::default(),
        };
        Self { base, env, sandbox: SandboxTable::default(), _folder: folder }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.base.join("app").join(path)
    }

    fn policy_in(&self, root: &str, allow: &[&str], deny: &[&str]) -> Result<Policy, String> {
        let owned = |rules: &[&str]| rules.iter().map(|it| it.to_string()).collect();
        let rules = PermissionsTable { allow: owned(allow), deny: owned(deny) };
        let outputs = self.base.join("talaria/outputs/s");
        let roots = [self.path(root)];
        let mut policy = Policy::new(&self.env, &rules, &self.sandbox, &roots, &outputs, true)?;
        // Rulings should not depend on the machine that runs the tests.
        policy.sandbox = Ok(());
        Ok(policy)
    }

    fn policy(&self) -> Policy {
        self.policy_in(".", &[], &[]).unwrap()
    }

    fn command(&self, line: &str) -> Effect {
        Effect::Command { line: line.into(), cwd: self.path(""), outside_sandbox: None }
    }

    #[track_caller]
    fn check_commands<'a>(
        &self,
        policy: &Policy,
        lines: impl IntoIterator<Item = &'a str>,
        expected: &str,
    ) {
        check(policy, lines.into_iter().map(|it| self.command(it)), expected);
    }
}

/// `expected` has a letter for each of plan, default, accept_edits, auto and full_access:
/// `y` allows, `?` asks and `n` denies.
#[track_caller]
fn check(policy: &Policy, effects: impl IntoIterator<Item = Effect>, expected: &str) {
    let mut wrong = Vec::new();
    for effect in effects {
        let letter = |&mode| match policy.judge(mode, &effect).ruling {
            Ruling::Allow => 'y',
            Ruling::Ask { .. } => '?',
            Ruling::Deny(_) => 'n',
        };
        let found: String = Mode::ALL.iter().map(letter).collect();
        if found != expected {
            wrong.push(format!("{found} for {effect:?}"));
        }
    }
    assert!(wrong.is_empty(), "expected {expected}:\n{}", wrong.join("\n"));
}

fn offer(policy: &Policy, effect: &Effect) -> Option<Grant> {
    offers(policy, effect).pop()
}

fn offers(policy: &Policy, effect: &Effect) -> Vec<Grant> {
    match policy.judge(Mode::Default, effect).ruling {
        Ruling::Ask { grants, .. } => grants,
        other => panic!("{other:?} for {effect:?}"),
    }
}
