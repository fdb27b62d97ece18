use clap::Parser;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::*;

const AWKWARD_PATH: &str = "/my \"tools\"\\n é\n1]]/talaria";

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    args: Args,
}

struct User {
    home: TempDir,
    env: Environment,
}

impl User {
    fn new(executable: &str) -> Self {
        let home = tempdir().unwrap();
        let env =
            Environment { executable: executable.into(), ..Environment::in_folder(home.path()) };
        Self { home, env }
    }

    fn with_settings(text: &str) -> Self {
        let user = Self::new("/bin/talaria");
        user.write("s.json", text);
        user
    }

    fn install(&self, words: &str) -> Result<String, String> {
        let cli = Cli::parse_from(["editor", "install"].into_iter().chain(words.split(' ')));
        let mut out = Vec::new();
        run(&cli.args, &self.env, &mut out)?;
        Ok(String::from_utf8(out).unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.home.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.path().join(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(&self.home).unwrap().count()
    }

    fn output(&self, program: &str, args: &[&str]) -> String {
        let mut command = std::process::Command::new(program);
        command.args(args).current_dir(&self.home);
        let output = command.env("LC_ALL", "C.UTF-8").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

/// Installs twice, and returns the new settings.
#[track_caller]
fn check(before: &str) -> String {
    let user = User::with_settings(before);
    user.install("zed --settings s.json").unwrap();
    let after = user.read("s.json");
    let again = user.install("zed --settings s.json").unwrap();
    assert!(again.contains("already set up"), "{after}");
    assert_eq!(user.read("s.json"), after);
    assert_eq!(user.read("s.json.backup-1"), before);
    assert_eq!(user.file_count(), 2);
    after
}

#[test]
fn the_rest_of_the_file_stays() {
    let start = "\u{feff}// Mine\r\n{\r\n\t\"theme\": \"é\", // dark\r\n";
    let entry = "\t\"agent_servers\": {\r\n\t\t\"Talaria\": {\r\n\t\t\t\"type\": \"custom\",\r\n\
        \t\t\t\"command\": \"/bin/talaria\",\r\n\t\t\t\"args\": [\"acp\"]\r\n\t\t}\r\n\t},\r\n";
    assert_eq!(check(&format!("{start}}}")), format!("{start}{entry}}}"));
}

#[test]
fn an_existing_entry_keeps_the_users_additions() {
    let before = r#"{"agent_servers": {"Other": {}, "Talaria": {"type": "custom",
        "command": "/old/talaria" /* moved */, "args": ["acp", "-x"], "env": {"A": "1"}}}}"#;
    assert_eq!(check(before), before.replace("/old/", "/bin/"));
}

#[test]
fn odd_but_valid_files_get_the_entry() {
    for before in [
        "\n",
        "// only a comment",
        "{ // open\n}",
        "{\"a\": 1 // no comma\n}",
        "// old Mac\r{}\r",
        r#"{"agent_servers": null}"#,
        r#"{"agent_servers": {}, "agent_servers": {"Talaria": {"args": []}}}"#,
    ] {
        let after = check(before).replace('\r', "\n");
        let root = CstRootNode::parse(&after, &Default::default()).unwrap();
        let value = root.to_serde_value().unwrap();
        let entry = json!({"type": "custom", "command": "/bin/talaria", "args": ["acp"]});
        assert_eq!(value["agent_servers"]["Talaria"], entry, "{after}");
    }
}

#[test]
fn a_missing_file_is_created() {
    let user = User::new(AWKWARD_PATH);
    user.install("jetbrains").unwrap();
    let value: Value = serde_json::from_str(&user.read(".jetbrains/acp.json")).unwrap();
    let entry = json!({"command": AWKWARD_PATH, "args": ["acp"]});
    assert_eq!(value, json!({"agent_servers": {"Talaria": entry}}));
}

#[test]
fn an_earlier_backup_is_not_overwritten() {
    let user = User::with_settings("{}");
    user.write("s.json.backup-1", "earlier");
    user.install("zed --settings s.json").unwrap();
    assert_eq!(user.read("s.json.backup-1"), "earlier");
    assert_eq!(user.read("s.json.backup-2"), "{}");
}

#[test]
fn a_dry_run_only_prints_a_diff() {
    let user = User::with_settings("{\n}\n");
    let diff = user.install("zed --dry-run --settings s.json").unwrap();
    assert!(diff.contains("\n+  \"agent_servers\": {\n"), "{diff}");
    assert_eq!((user.read("s.json"), user.file_count()), ("{\n}\n".into(), 1));
}

#[test]
fn a_broken_file_is_left_alone() {
    for (text, cause) in [
        ("{\n\"a\": 1\n\"b\": 2}", "s.json: line 2, column 7: Expected comma"),
        ("{\n\"a\": ", "s.json: line 2"),
        ("[]", "the top level is not"),
        (r#"{"agent_servers": []}"#, "\"agent_servers\" is not"),
    ] {
        let user = User::with_settings(text);
        let error = user.install("zed --settings s.json").unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!((user.read("s.json"), user.file_count()), (text.into(), 1));
    }
}

#[test]
fn zeds_settings_are_found_on_each_system() {
    let mut user = User::new("talaria");
    let home = user.home.path();
    for (system, variable, path) in [
        ("linux", "OTHER", ".config/zed/settings.json"),
        ("linux", "XDG_CONFIG_HOME", "set/zed/settings.json"),
        ("macos", "XDG_CONFIG_HOME", ".config/zed/settings.json"),
        ("windows", "APPDATA", "set/Zed/settings.json"),
    ] {
        user.env.vars = [(variable.into(), home.join("set").into())].into();
        let found = settings::usual_path(Editor::Zed, &user.env, system);
        assert_eq!(found, Some(home.join(path)));
    }
}

#[test]
fn the_registry_entry_has_this_version() {
    let entry = include_str!("../../../editors/registry/talaria/agent.json");
    let entry: Value = serde_json::from_str(entry).unwrap();
    assert_eq!(entry["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
#[ignore = "needs Lua"]
fn external_lua_reads_the_path_back_from_the_snippets() {
    let user = User::new(AWKWARD_PATH);
    user.write("init.lua", &user.install("neovim").unwrap());
    user.output("luac", &["-p", "init.lua"]);
    let plugins = "
        vim = { fn = { environ = function() return {} end }, api = { nvim_create_autocmd = function() end } }
        package.loaded.codecompanion = { setup = function(options)
          print(options.adapters.acp.talaria().commands.default[1])
        end }
        package.loaded.avante = { setup = function(options)
          print(options.acp_providers.talaria.command)
        end }";
    let printed = user.output("lua", &["-e", plugins, "init.lua"]);
    assert_eq!(printed, format!("{AWKWARD_PATH}\n{AWKWARD_PATH}\n"));
}

#[test]
#[ignore = "needs Emacs"]
fn external_emacs_reads_the_path_back_from_the_snippet() {
    let user = User::new(AWKWARD_PATH);
    user.write("init.el", &user.install("emacs").unwrap());
    let plugin = "(progn
        (provide 'agent-shell)
        (defalias 'agent-shell-make-agent-config #'list)
        (defun agent-shell-start (_ config) (funcall (plist-get config :client-maker) nil))
        (defun acp-make-client (&rest client) (princ (plist-get client :command))))";
    let args = ["-Q", "--batch", "--eval", plugin, "-l", "init.el", "-f", "talaria"];
    assert_eq!(user.output("emacs", &args), AWKWARD_PATH);
}

#[cfg(unix)]
#[test]
fn a_link_on_path_is_preferred_to_the_versioned_file_behind_it() {
    let folder = tempfile::tempdir().unwrap();
    let versioned = folder.path().join("talaria-1.0");
    let link = folder.path().join("talaria");
    fs::write(&versioned, "").unwrap();
    std::os::unix::fs::symlink(&versioned, &link).unwrap();
    let mut env = Environment { executable: versioned, ..Environment::in_folder(folder.path()) };
    env.vars.insert("PATH".into(), folder.path().into());
    assert_eq!(env.lasting_executable(), link);
}
