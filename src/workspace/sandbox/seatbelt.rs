//! The rules as a profile for macOS's Seatbelt, and the probe that shows whether it holds.

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use super::Rules;

const LAUNCHER: &str = "/usr/bin/sandbox-exec";

/// What every program needs. No service that starts programs or holds passwords is among these.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(deny file-read-data (regex #"^/dev/r?disk"))
"#;
const TERMINALS_AND_MEMORY: &str = r#"(allow pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow file-write-data file-ioctl (literal "/dev/ptmx") (literal "/dev/tty") (regex #"^/dev/ttys"))
"#;
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.trustd.agent"))
"#;

/// Of two entries for one path, the later one here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Readable,
    Writable,
    Guarded,
    Unreadable,
}

/// A profile's text names its paths only by number, so no path can be read as a rule.
struct Profile<'a> {
    text: String,
    paths: Vec<&'a Path>,
}

/// `command`, which has its whole environment set, as a command that confines it.
pub fn wrap(rules: &Rules, command: &Command) -> Command {
    let profile = Profile::of(rules);
    let mut wrapped = Command::new(LAUNCHER);
    wrapped.arg("-p").arg(&profile.text);
    for (number, path) in profile.paths.iter().enumerate() {
        let mut definition = OsString::from(format!("-DPATH_{number}="));
        definition.push(path);
        wrapped.arg(definition);
    }
    wrapped.arg("--").arg(command.get_program()).args(command.get_args());
    wrapped.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(folder) = command.get_current_dir() {
        wrapped.current_dir(folder);
    }
    wrapped
}

impl<'a> Profile<'a> {
    fn of(rules: &'a Rules) -> Self {
        let mut profile = Self { text: BASE.into(), paths: Vec::new() };
        if !rules.read_only {
            profile.text += TERMINALS_AND_MEMORY;
        }
        if rules.network {
            profile.text += NETWORK;
        }
        let marked = |paths: &'a [PathBuf], access| paths.iter().map(move |path| (path, access));
        let mut entries: Vec<_> = marked(&rules.readable, Access::Readable)
            .chain(marked(&rules.writable, Access::Writable))
            .chain(marked(&rules.guarded, Access::Guarded))
            .chain(marked(&rules.unreadable, Access::Unreadable))
            .collect();
        // Seatbelt obeys the last rule that matches, and an inner path sorts after an outer one.
        entries.sort();
        entries.dedup();
        for &(path, access) in &entries {
            let action = match access {
                Access::Readable => "allow file-read-data",
                Access::Writable => "allow file-read-data file-write*",
                Access::Guarded => "deny file-write*",
                Access::Unreadable => "deny file-read-data file-write*",
            };
            profile.add(action, "subpath", path);
        }
        // Rules go by name, so moving a folder on the way would take a path out from under its rule.
        let is_writable = |path: &&Path| rules.writable.iter().any(|it| path.starts_with(it));
        let restricted = rules.guarded.iter().chain(&rules.unreadable);
        let mut on_the_way: Vec<_> =
            restricted.flat_map(|path| path.ancestors().skip(1)).filter(is_writable).collect();
        on_the_way.sort();
        on_the_way.dedup();
        for folder in on_the_way {
            profile.add("deny file-write-unlink", "literal", folder);
        }
        profile
    }

    fn add(&mut self, action: &str, filter: &str, path: &'a Path) {
        self.text += &format!("({action} ({filter} (param \"PATH_{}\")))\n", self.paths.len());
        self.paths.push(path);
    }
}

/// Tries what a sandbox must refuse and what it must allow, on scratch files and a port of our own.
pub fn probe(confine: impl Fn(&Rules, &Command) -> io::Result<Command>) -> Result<(), String> {
    match first_fault(confine) {
        Ok(None) => Ok(()),
        Ok(Some(fault)) => Err(format!("in a trial, the sandbox {fault}")),
        Err(error) => Err(format!("the sandbox could not be tried ({error})")),
    }
}

fn first_fault(
    confine: impl Fn(&Rules, &Command) -> io::Result<Command>,
) -> io::Result<Option<String>> {
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().canonicalize()?;
    fs::create_dir(root.join("inside"))?;
    fs::write(root.join("hidden"), "text\n")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let rules = Rules {
        writable: vec![root.join("inside")],
        unreadable: vec![root.join("hidden")],
        ..Rules::default()
    };
    let bash = |line: &str| {
        let mut bash = Command::new("/bin/bash");
        bash.args(["-c", line]).current_dir(&root).env_clear();
        bash
    };
    let works = |mut command: Command| {
        let quiet = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        quiet.status().map(|status| status.success())
    };
    if !works(confine(&rules, &bash("echo x >inside/file && read -r line <inside/file"))?)? {
        return Ok(Some("stopped a write inside".into()));
    }
    let connect = format!("echo x >/dev/tcp/127.0.0.1/{}", listener.local_addr()?.port());
    for (what, line) in [
        ("a write outside", "echo x >outside"),
        ("a read of a hidden file", "read -r line <hidden"),
        ("a connection", &connect),
    ] {
        if works(confine(&rules, &bash(line))?)? {
            return Ok(Some(format!("allowed {what}")));
        }
        // A failure proves nothing unless the same line works outside.
        if !works(bash(line))? {
            return Ok(Some(format!("could not be shown to stop {what}")));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy_of(command: &Command) -> Command {
        let mut copy = Command::new(command.get_program());
        copy.args(command.get_args()).current_dir(command.get_current_dir().unwrap());
        copy
    }

    #[test]
    fn inner_paths_come_last_and_stay_out_of_the_text() {
        let rules = Rules {
            writable: vec!["/a\") (allow default".into(), "/p".into()],
            guarded: vec!["/p/.git/hooks".into()],
            unreadable: vec!["/home".into()],
            readable: vec!["/home/skills".into(), "/p".into()],
            read_only: true,
            ..Rules::default()
        };
        let wrapped = wrap(&rules, Command::new("ls").arg("-l"));
        let words: Vec<_> = wrapped.get_args().map(|word| word.to_str().unwrap()).collect();
        expect_test::expect![[r#"
            -p

            (allow file-read-data file-write* (subpath (param "PATH_0")))
            (deny file-read-data file-write* (subpath (param "PATH_1")))
            (allow file-read-data (subpath (param "PATH_2")))
            (allow file-read-data (subpath (param "PATH_3")))
            (allow file-read-data file-write* (subpath (param "PATH_4")))
            (deny file-write* (subpath (param "PATH_5")))
            (deny file-write-unlink (literal (param "PATH_6")))
            (deny file-write-unlink (literal (param "PATH_7")))

            -DPATH_0=/a") (allow default
            -DPATH_1=/home
            -DPATH_2=/home/skills
            -DPATH_3=/p
            -DPATH_4=/p
            -DPATH_5=/p/.git/hooks
            -DPATH_6=/p
            -DPATH_7=/p/.git
            --
            ls
            -l"#]]
        .assert_eq(&words.join("\n").replace(BASE, "\n"));
    }

    #[test]
    fn the_probe_fails_a_sandbox_that_stops_nothing() {
        let fault = probe(|_, command| Ok(copy_of(command))).unwrap_err();
        assert!(fault.ends_with("allowed a write outside"), "{fault}");
    }

    #[test]
    fn the_probe_fails_a_sandbox_that_runs_nothing() {
        let fault = probe(|_, _| Ok(Command::new("false"))).unwrap_err();
        assert!(fault.ends_with("stopped a write inside"), "{fault}");
    }

    /// Landlock stands in for Seatbelt.
    #[test]
    #[cfg(target_os = "linux")]
    fn the_probe_passes_a_real_sandbox_and_notices_each_gap() {
        use std::os::unix::process::CommandExt;

        if let Err(why) = super::super::availability() {
            return crate::base::say_skipped(&why);
        }
        let probe_with = |loosen: fn(&mut Rules)| {
            probe(|rules, command| {
                let mut rules = rules.clone();
                loosen(&mut rules);
                let sandbox = super::super::Sandboxes::default().get(&rules)?;
                let mut command = copy_of(command);
                // SAFETY: entering makes system calls only.
                unsafe { command.pre_exec(move || sandbox.enter()) };
                Ok(command)
            })
        };
        assert_eq!(probe_with(|_| {}), Ok(()));
        assert!(probe_with(|it| it.unreadable.clear()).unwrap_err().ends_with("a hidden file"));
        assert!(probe_with(|it| it.network = true).unwrap_err().ends_with("a connection"));
    }
}
