//! An empty home, an empty project and a scripted model.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Client, Model, PATIENCE};

pub struct World {
    _scratch: tempfile::TempDir,
    /// Holds the others, and is outside the project.
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub model: Model,
    /// The whole environment of the binary.
    pub env: BTreeMap<String, String>,
}

impl World {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = real_path(scratch.path());
        let [home, project, user] = ["home", "project", "user"].map(|name| root.join(name));
        for folder in [&home, &project, &user] {
            std::fs::create_dir(folder).unwrap();
        }
        let model = Model::start();
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", user.display().to_string()),
            ("TALARIA_HOME", home.display().to_string()),
            ("TALARIA_BASE_URL", model.url()),
            ("TALARIA_MODEL", "scripted".into()),
            ("TALARIA_CONTEXT_WINDOW", "200000".into()),
        ];
        let env = env.into_iter().chain(windows_variables(&user));
        let env = env.map(|(name, value)| (name.to_owned(), value)).collect();
        Self { _scratch: scratch, root, home, project, model, env }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.env.retain(|name, _| !names.contains(&name.as_str()));
        self
    }

    /// No model is named, and detection is pointed at a server of ours that lists none.
    pub fn unconfigured(self) -> Self {
        let tables = ["ollama", "lmstudio", "llamacpp", "vllm"].map(|name| {
            format!("[providers.{name}]\nbase_url = '{}/{name}'\n", self.model.origin())
        });
        self.config(&tables.concat()).without(&[
            "TALARIA_BASE_URL",
            "TALARIA_MODEL",
            "TALARIA_CONTEXT_WINDOW",
        ])
    }

    /// Puts `toml` at the top of config.toml.
    pub fn config(self, toml: &str) -> Self {
        let path = self.home.join("config.toml");
        let rest = std::fs::read_to_string(&path).unwrap_or_default();
        std::fs::write(path, format!("{toml}\n{rest}")).unwrap();
        self
    }

    pub fn mode(self, mode: &str) -> Self {
        self.config(&format!("mode = '{mode}'"))
    }

    /// Writes a file, relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    pub fn git(&self, args: &[&str]) {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        let output = Command::new("git")
            .args(identity)
            .args(args)
            .current_dir(&self.project)
            .env_clear()
            .envs(&self.env)
            .output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }

    /// The binary, started away from the project, as editors may start it.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_talaria"));
        command.args(args).current_dir(&self.root).env_clear().envs(&self.env);
        command
    }

    /// Runs the binary in the project, to its end.
    pub fn run(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut command = self.command(args);
        command
            .current_dir(&self.project)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // It may rightly exit without reading.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
        child.wait_with_output().unwrap()
    }

    /// An initialized client with no session.
    pub fn connect(&self, capabilities: Value) -> Client {
        let mut client = Client::spawn(self.command(&["acp"]), &self.project);
        client.initialize(capabilities);
        client
    }

    /// A client that offers nothing, in a new session.
    pub fn session(&self) -> Client {
        self.session_with(json!({}))
    }

    pub fn session_with(&self, capabilities: Value) -> Client {
        let mut client = self.connect(capabilities);
        client.new_session(json!({}));
        client
    }

    pub fn session_file(&self, id: &str) -> PathBuf {
        self.home.join(format!("sessions/{id}.db"))
    }

    /// Every byte that Talaria has written to its home.
    pub fn stored_text(&self) -> String {
        let entries =
            ignore::WalkBuilder::new(&self.home).standard_filters(false).build().flatten();
        let written = entries.filter(|entry| {
            entry.path().is_file()
                && ![".env", "config.toml"].iter().any(|name| entry.file_name() == *name)
        });
        written
            .map(|entry| {
                String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap_or_default())
                    .into_owned()
            })
            .collect()
    }

    /// The process id that a command wrote to a file, once it has.
    pub fn pid_in(&self, file: &str) -> u32 {
        let read = || {
            std::fs::read_to_string(self.project.join(file)).ok()?.strip_suffix('\n')?.parse().ok()
        };
        wait_until(file, || read().is_some());
        read().unwrap()
    }
}

/// The canonical path without the prefix that Windows adds, since no editor sends that.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap().to_str().unwrap().trim_start_matches(r"\\?\").into()
}

/// What a program on Windows needs in order to find its home and open a socket.
fn windows_variables(user: &Path) -> Vec<(&'static str, String)> {
    if !cfg!(windows) {
        return Vec::new();
    }
    let inherited = ["SystemRoot", "ComSpec", "PATHEXT", "TEMP", "TMP"].into_iter();
    let inherited = inherited.filter_map(|name| Some((name, std::env::var(name).ok()?)));
    inherited.chain([("USERPROFILE", user.display().to_string())]).collect()
}

/// Polls for something that announces itself in no other way, such as the end of a grandchild
/// process.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A zombie does not count: it has ended, and only waits to be reaped.
#[cfg(unix)]
pub fn is_running(pid: u32) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => rustix::process::Pid::from_raw(pid as i32)
            .is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok()),
    }
}

#[cfg(target_os = "linux")]
pub fn peak_mebibytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
    words.nth(1).unwrap().parse::<u64>().unwrap() / 1024
}

/// A black PNG, in base64.
pub fn pixel_png(width: u32, height: u32) -> String {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    BASE64_STANDARD.encode(bytes.into_inner())
}
