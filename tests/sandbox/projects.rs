//! Ordinary work with real toolchains, against a package index on loopback, counting the questions.

use std::process::Command;

use serde_json::{Value, json};

use super::{isolated_world, public_site, start_job};
use crate::support::site::Site;
use crate::support::*;

/// A session in which the user allows the index, and rejects all else.
struct Work {
    world: World,
    index: Site,
    client: Option<Client>,
    questions: Vec<String>,
}

impl Work {
    fn new() -> Self {
        let (mut world, index) = public_site(isolated_world().expect("there are no namespaces"));
        let home = std::env::home_dir().unwrap();
        for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            let usual = home.join(folder).display().to_string();
            world = world.with(name, &std::env::var(name).unwrap_or(usual));
        }
        Self { world, index, client: None, questions: Vec::new() }
    }

    fn with(self, name: &str, value: &str) -> Self {
        Self { world: self.world.with(name, value), ..self }
    }

    /// Packs `files` with a line of shell, and returns what that prints.
    fn pack(&self, files: &[(&str, &str)], line: &str) -> Vec<u8> {
        for (name, text) in files {
            self.world.write(format!("../packing/{name}"), text);
        }
        let folder = self.world.root.join("packing");
        let output = Command::new("bash").args(["-ec", line]).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    #[track_caller]
    fn step(&mut self, reply: Reply) -> String {
        let client = self.client.get_or_insert_with(|| self.world.session());
        client.editor.approve = Approve::Later;
        self.world.model.script([reply, say("Done")]);
        let pending = client.start("Go");
        let is_question = |frame: &Value| frame["method"] == "session/request_permission";
        loop {
            let frame = client.wait_for(|it| is_question(it) || it.get("method").is_none());
            if !is_question(&frame) {
                break;
            }
            let text = card_text(&frame["params"]["toolCall"]);
            let is_index = text.contains("connect to 127.0.0.2");
            client.choose(&frame, if is_index { "allow_once" } else { "reject_once" });
            self.questions.push(text);
        }
        assert_eq!(client.finish(pending).stop_reason(), "end_turn");
        self.world.model.last().last_result()
    }

    /// Runs a command that must succeed, with no word of a block.
    #[track_caller]
    fn run(&mut self, line: &str) -> String {
        let result = self.step(sh(line));
        assert_has(&result, &["[exit code 0]"]);
        assert_lacks(&result, &["outside_sandbox"]);
        result
    }

    #[track_caller]
    fn assert_questions(&self, count: usize) {
        assert_eq!(self.questions.len(), count, "{:#?}", self.questions);
    }

    /// Nothing but empty folders has appeared in the user's real home.
    #[track_caller]
    fn assert_home_untouched(&self) {
        let walk =
            ignore::WalkBuilder::new(self.world.root.join("user")).standard_filters(false).build();
        let files = walk.flatten().map(|entry| entry.into_path()).filter(|path| !path.is_dir());
        assert_eq!(Vec::from_iter(files), Vec::<std::path::PathBuf>::new());
    }

    fn with_node_index() -> Self {
        let work = Self::new();
        let manifest = r#"{ "name": "greeting", "version": "1.0.0" }"#;
        let files = [
            ("package/package.json", manifest),
            ("package/index.js", "module.exports = 'Hello from the index'"),
        ];
        let tarball = work.index.page(
            "/g.tgz",
            "application/gzip",
            work.pack(&files, "tar cz package | tee ../tarball"),
        );
        let checksum = work.pack(&[], "sha1sum ../tarball | head -c 40");
        let dist = json!({ "tarball": tarball, "shasum": utf8(&checksum) });
        let version = json!({ "name": "greeting", "version": "1.0.0", "dist": dist });
        let listing = json!({ "name": "greeting", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version } });
        work.index.page("/greeting", "application/json", listing.to_string());
        work.world
            .write("package.json", r#"{ "name": "app", "version": "1.0.0", "license": "MIT" }"#);
        let url = work.index.url("/");
        work.with("npm_config_registry", &url)
            .with("YARN_REGISTRY", &url)
            .with("YARN_DISABLE_SELF_UPDATE_CHECK", "true")
    }

    fn with_python_index() -> Self {
        let work = Self::new();
        let files = [
            ("greeting.py", "TEXT = 'Hello from the index'\n"),
            (
                "greeting-1.0.dist-info/METADATA",
                "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
            ),
            (
                "greeting-1.0.dist-info/WHEEL",
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            ),
            ("greeting-1.0.dist-info/RECORD", ""),
        ];
        let name = "greeting-1.0-py3-none-any.whl";
        let wheel = work.pack(&files, "python3 -m zipfile -c ../w.zip greeting*; cat ../w.zip");
        let link = work.index.page(&format!("/{name}"), "application/zip", wheel);
        work.index.page("/greeting/", "text/html", format!("<a href=\"{link}\">{name}</a>"));
        let url = work.index.url("/");
        work.with("PIP_INDEX_URL", &url).with("UV_DEFAULT_INDEX", &url)
    }
}

#[test]
#[ignore = "needs pytest"]
fn external_fixing_a_bug_and_running_tests_that_listen_asks_nothing() {
    let mut work = Work::new();
    work.world.write("calc.py", "def add(a, b):\n    return a - b\n");
    work.world.write(
        "test_calc.py",
        "import socket, calc\ndef test_add():\n    server = socket.create_server(('127.0.0.1', 0))\n    \
         socket.create_connection(server.getsockname())\n    assert calc.add(1, 2) == 3\n",
    );
    assert_has(&work.step(sh("pytest -q 2>&1 | tail")), &["1 failed"]);
    work.step(patch("calc.py", "a - b", "b + a  "));
    assert_has(&work.run("pytest -q"), &["1 passed"]);
    work.assert_questions(0);
}

#[test]
#[ignore = "needs cargo on the PATH"]
fn external_renaming_across_many_files_asks_nothing() {
    let mut work = Work::new();
    work.world.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
    let modules: String = (0..24).map(|number| format!("mod m{number};\n")).collect();
    work.world.write("src/lib.rs", modules + "pub fn old_name() {}\n");
    for number in 0..24 {
        work.world.write(format!("src/m{number}.rs"), "#[test] fn calls() { crate::old_name() }\n");
    }
    work.run("grep -rl old_name src | xargs sed -i s/old_name/new_name/");
    assert_has(&work.run("cargo test"), &["24 passed"]);
    assert_has(&work.world.read("src/m23.rs"), &["new_name"]);
    work.assert_questions(0);
}

#[test]
#[ignore = "needs npm and curl"]
fn external_adding_a_dependency_and_calling_the_dev_server_asks_once() {
    let mut work = Work::with_node_index();
    work.run("npm install greeting");
    let server =
        "require('http').createServer((_, out) => out.end(require('greeting'))).listen(5055)";
    work.step(write("server.js", server));
    let (turn, _) = start_job(&work.world, work.client.as_mut().unwrap(), "node server.js");
    assert!(turn.approvals().is_empty());
    let called = work.run("curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:5055");
    assert_has(&called, &["Hello from the index"]);
    let read = work.step(call("web_extract", json!({ "urls": ["http://localhost:5055/"] })));
    assert_has(&read, &["Hello from the index"]);
    work.assert_questions(1);
    work.assert_home_untouched();
}

#[test]
#[ignore = "needs pnpm and yarn"]
fn external_pnpm_and_yarn_ask_once() {
    for line in ["pnpm add greeting && pnpm install", "yarn add greeting"] {
        let mut work = Work::with_node_index();
        work.run(line);
        assert_has(&work.run("node -p \"require('greeting')\""), &["Hello from the index"]);
        work.assert_questions(1);
        work.assert_home_untouched();
    }
}

#[test]
#[ignore = "needs Python and uv"]
fn external_pip_and_uv_ask_once() {
    let project = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.8'\n";
    for line in ["python3 -m venv .venv && .venv/bin/pip install greeting", "uv add greeting"] {
        let mut work = Work::with_python_index();
        work.world.write("pyproject.toml", project);
        work.run(line);
        let printed = work.run(".venv/bin/python -c 'import greeting; print(greeting.TEXT)'");
        assert_has(&printed, &["Hello from the index"]);
        work.assert_questions(1);
        work.assert_home_untouched();
    }
}

#[test]
#[ignore = "needs cargo on the PATH"]
fn external_cargo_asks_once_and_keeps_its_download() {
    let mut work = Work::new();
    let files = [
        ("greeting-1.0.0/Cargo.toml", "[package]\nname = 'greeting'\nversion = '1.0.0'\n"),
        ("greeting-1.0.0/src/lib.rs", "pub const TEXT: &str = \"Hello from the index\";"),
    ];
    work.index.page(
        "/dl/greeting/1.0.0/download",
        "application/gzip",
        work.pack(&files, "tar cz greeting-1.0.0 | tee ../crate"),
    );
    let checksum = work.pack(&[], "sha256sum ../crate | head -c 64");
    let entry = json!({ "name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": utf8(&checksum) });
    work.index.page("/gr/ee/greeting", "text/plain", entry.to_string());
    work.index.page(
        "/config.json",
        "text/plain",
        json!({ "dl": work.index.url("/dl") }).to_string(),
    );
    work.world.write(
        ".cargo/config.toml",
        format!("registries.own.index = 'sparse+{}'", work.index.url("/")),
    );
    work.world.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n");
    work.world.write("src/main.rs", "fn main() { println!(\"{}\", greeting::TEXT) }");
    assert_has(
        &work.run("cargo add --registry own greeting && cargo run"),
        &["Hello from the index"],
    );
    work.client.take().unwrap().quit();
    work.run("cargo clean && cargo run --offline");
    work.assert_questions(1);
    work.assert_home_untouched();
}

#[test]
#[ignore = "needs Go and Python"]
fn external_go_fills_its_caches_from_a_granted_port() {
    // Go sends nothing for a loopback address through a proxy.
    let index = Site::start();
    let mut work = Work::new().with("GOPROXY", &index.url("")).with("GOSUMDB", "off");
    work.world = work.world.config(&format!("sandbox.ports = [{}]", index.port));
    let module = "module example.com/greeting\n";
    let files = [(
        "example.com/greeting@v1.0.0/g.go",
        "package greeting\nconst Text = \"Hello from the index\"\n",
    )];
    let zip = "python3 -c \"import zipfile; zipfile.ZipFile('../m.zip', 'w').write('example.com/greeting@v1.0.0/g.go')\"; cat ../m.zip";
    let place = "/example.com/greeting/@v/v1.0.0";
    index.page(&format!("{place}.zip"), "application/zip", work.pack(&files, zip));
    index.page(&format!("{place}.mod"), "text/plain", module);
    index.page(&format!("{place}.info"), "text/plain", r#"{ "Version": "v1.0.0" }"#);
    work.world.write("go.mod", "module app\ngo 1.18\nrequire example.com/greeting v1.0.0\n");
    work.world.write(
        "main.go",
        "package main\nimport \"example.com/greeting\"\nfunc main() { println(greeting.Text) }\n",
    );
    assert_has(&work.run("go mod tidy && go run ."), &["Hello from the index"]);
    work.assert_questions(0);
    work.assert_home_untouched();
}

#[test]
#[ignore = "needs git-lfs"]
fn external_committing_in_a_worktree_with_lfs_asks_nothing() {
    let mut work = Work::new();
    work.world.write("large.bin", "first");
    for line in [
        "init -q",
        "lfs install --local",
        "lfs track *.bin",
        "add .",
        "commit -qm first",
        "worktree add -q ../linked",
    ] {
        work.world.git(&Vec::from_iter(line.split(' ')));
    }
    work.world.project = work.world.root.join("linked");
    work.world.write("large.bin", "other");
    let settings = work.world.read("../home/config.toml");
    for namespaces in [false, true] {
        work.world
            .write("../home/config.toml", format!("sandbox.namespaces = {namespaces}\n{settings}"));
        assert_has(&work.run("git status --short"), &["M large.bin"]);
        assert_has(&work.run("git diff"), &["+oid sha256"]);
    }
    work.run("git add -A && git -c user.name=t -c user.email=t@example.invalid commit -m second");
    work.world.git(&["lfs", "fsck"]);
    work.assert_questions(0);
}
