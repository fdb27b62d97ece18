//! Skills: finding, reading, loading and writing them.

#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

fn skill(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n")
}

fn in_home(world: &World, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
    world.write(world.home.join("skills").join(path), content)
}

/// Has the model make one call, and returns the turn and the call's result.
fn make(world: &World, client: &mut Client, tool: &str, arguments: Value) -> (Turn, String) {
    world.model.script([call(tool, arguments), say("Done")]);
    (client.prompt("Go"), world.model.last().last_result())
}

#[cfg(unix)]
#[test]
fn the_prompt_has_only_names_and_descriptions() {
    let world = World::new();
    in_home(&world, "ops/cloud/deploy/SKILL.md", skill("deploy", "Ship it", "BODY"));
    in_home(&world, "lint/SKILL.md", skill("lint", "Of the home", "BODY"));
    in_home(&world, ".archive/old/SKILL.md", skill("old", "Archived", "BODY"));
    in_home(&world, "win/SKILL.md", skill("win", "Elsewhere\nplatforms: [windows]", "BODY"));
    in_home(
        &world,
        "mine/SKILL.md",
        skill("mine", "By hand\ndisable-model-invocation: true # mine", "BODY"),
    );
    symlink(world.home.join("skills"), world.home.join("skills/ops/loop")).unwrap();
    world.write(".agents/skills/lint/SKILL.md", skill("lint", "Of the project", "BODY"));
    world.write(".claude/skills/pdf/SKILL.md", skill("pdf", "Fill forms", "BODY"));
    world.model.script([say("Hi")]);

    assert_eq!(world.session().prompt("Hi").text(), "Hi");
    let system = world.model.last().system();
    let index = "first.\n- deploy: Ship it\n- lint: Of the project\n- pdf: Fill forms";
    assert!(system.ends_with(index), "{system}");
}

#[test]
fn front_matter_is_read_as_people_write_it() {
    let world = World::new();
    let mut client = world.session();
    let mut check = |text: &str, line: &str| {
        in_home(&world, "folder/SKILL.md", text);
        let help = client.prompt("/help").text();
        assert_eq!(help.lines().last().unwrap(), format!("- {line}"), "{text}");
    };
    let mut check_header = |header: &str, line| check(&format!("---\n{header}\n---\nBody"), line);
    check_header("name: a\ndescription: Use when: asked", "`/a`: Use when: asked");
    check_header("name: a\ndescription: >-\n  One\n  two", "`/a`: One two");
    check_header("description: |\n  One\n  ---\n  two", "`/folder`: One --- two");
    check_header("description: >\n\tOne: a\n\ttwo\nname: 'a'", "`/a`: One: a two");
    check_header("description: One\ntwo, three", "`/folder`: One two, three");
    check_header("Name: My Skill\nDescription: \"Say \\\"hi\\\"\"", "`/my-skill`: Say \"hi\"");
    check_header("name: 007\ndescription: Fix bug #12", "`/007`: Fix bug #12");
    check_header("name: a # short\ndescription: [WIP] *x*", "`/a`: [WIP] *x*");
    check_header("name:a\ndescription:b", "`/a`: b");
    check_header("metadata:\n  name: inner\ndescription:", "`/folder`: Body");
    check_header("argument-hint: <file>", "`/folder <file>`: Body");
    check("\u{feff}\r\n--- \r\nname: a\r\ndescription: é\r\n---\r\nBody", "`/a`: é");
    check("# Title\nBody", "`/folder`: Title");
}

#[cfg(unix)]
#[test]
fn broken_skills_are_reported_once_and_the_rest_work() {
    let world = World::new();
    in_home(&world, "good/SKILL.md", skill("good", "Works", "Body"));
    in_home(&world, "twin/SKILL.md", skill("good", "A copy", "Body"));
    in_home(&world, "open/SKILL.md", "---\nname: open\nBody");
    in_home(&world, "empty/SKILL.md", "");
    in_home(&world, "garbled/SKILL.md", "---\nname: [a\n}{\n---\nBody");
    in_home(&world, "README.md", "Not a skill");
    symlink("nowhere", world.home.join("skills/moved")).unwrap();
    in_home(&world, "binary/SKILL.md", [0, 159, 146, 150]);
    world.write(world.root.join("outside/SKILL.md"), skill("out", "PRIVATE", "Body"));
    std::fs::create_dir_all(world.project.join(".agents/skills")).unwrap();
    symlink(world.root.join("outside"), world.project.join(".agents/skills/out")).unwrap();
    world.model.script([say("Hi")]);
    let mut client = world.session();

    let causes = [
        "same name",
        "no closing",
        "no instructions",
        "not text",
        "links out",
        "not valid YAML",
        "moved links to nothing",
    ];
    let report = client.prompt("Hi").text();
    assert_has(&report, &causes);
    assert_eq!(report.matches("skipped").count(), causes.len());
    assert!(world.model.last().system().ends_with("first.\n- good: Works"));
    assert_lacks(&client.prompt("/help").text(), &["skipped", "PRIVATE"]);
}

#[test]
fn the_tools_definitions_are_small() {
    let world = World::new();
    world.model.script([say("Hi")]);
    world.session().prompt("Hi");
    let first = world.model.last();
    let size = |name: &str| -> usize {
        let tools = first.body["tools"].as_array().unwrap().iter();
        let named = tools.filter(|it| it["function"]["name"].as_str().unwrap().starts_with(name));
        named.map(|it| it.to_string().len()).sum()
    };
    assert!((1..=750).contains(&size("memory")));
    assert!((1..=1_000).contains(&size("skill_")));
    assert!(first.raw.len() < 12_000);
}

#[test]
fn the_list_of_skills_keeps_to_its_share_of_the_window() {
    let check = |window, count, room: usize, shown: &[&str]| {
        let world = World::new().with("TALARIA_CONTEXT_WINDOW", window);
        for name in (0..count).map(|number| format!("some-skill-{number:03}")) {
            let text = skill(&name, &"Does a thing. ".repeat(60), "Body");
            in_home(&world, &format!("{name}/SKILL.md"), text);
        }
        let (_, listing) = make(&world, &mut world.session(), "skill_view", json!({}));
        assert_eq!(listing.matches(": Does a thing.").count(), count);
        let system = world.model.last().system();
        let (_, index) = system.split_once("# Skills").unwrap();
        assert!(index.len() < room + 150, "{}", index.len());
        assert_has(index, shown);
    };
    check("200000", 100, 8_000, &["- some-skill-099: Does a thing."]);
    check("32000", 150, 1_920, &["some-skill-000, some-", "and more"]);
}

#[test]
fn a_session_keeps_the_list_that_it_began_with() {
    let world = World::new();
    in_home(&world, "a/SKILL.md", skill("a", "EARLY", "Body"));
    world.model.script([say("1"), say("2"), say("3"), say("4")]);
    let mut client = world.session();
    client.prompt("First");
    in_home(&world, "a/SKILL.md", skill("a", "LATE", "Body"));
    in_home(&world, "b/SKILL.md", skill("b", "LATE", "Body"));
    let turn = client.prompt("Second");
    let commands = &turn.updates("available_commands_update")[0]["availableCommands"];
    assert_eq!(commands.as_array().unwrap().last().unwrap()["name"], "b");

    let session = client.quit();
    let mut client = world.connect(json!({}));
    client.load(&session);
    client.prompt("Third");
    assert_has(&world.model.last().system(), &["- a: EARLY"]);
    assert_lacks(&world.model.last().raw, &["LATE"]);
    world.session().prompt("Anew");
    assert_has(&world.model.last().system(), &["- a: LATE\n- b: LATE"]);
}

#[cfg(unix)]
#[test]
fn skill_view_reads_unasked_but_only_inside_the_skill() {
    let world = World::new().mode("plan");
    in_home(&world, "ops/deploy/SKILL.md", skill("deploy", "Ship it", "The steps"));
    in_home(&world, "ops/deploy/references/hosts.md", "The hosts");
    in_home(&world, "ops/deploy/.env", "PRIVATE");
    let outside = world.write(world.root.join("outside.txt"), "PRIVATE");
    symlink(&outside, world.home.join("skills/ops/deploy/link")).unwrap();
    let mut client = world.session();
    let mut check = |name: &str, file_path: &str, parts: &[&str]| {
        let arguments = json!({ "name": name, "file_path": file_path });
        let (turn, result) = make(&world, &mut client, "skill_view", arguments);
        assert!(turn.approvals().is_empty());
        assert_has(&result, parts);
        assert_lacks(&result, &["PRIVATE"]);
    };
    check("deploy", "", &["The steps", "skills/ops/deploy", "references/hosts.md"]);
    check("ops/Deploy", "references/hosts.md", &["The hosts"]);
    check("ship", "", &["no skill `ship`", "- deploy: Ship it"]);
    check("deploy", "hosts.md", &["does not exist", "references/hosts.md"]);
    check("deploy", ".env", &["protected"]);
    for way_out in ["link", "../../../../outside.txt", outside.to_str().unwrap()] {
        check("deploy", way_out, &["leads out"]);
    }
}

#[test]
fn a_skill_is_a_slash_command_unless_the_name_is_taken() {
    let world = World::new();
    for name in ["deploy", "usage", "tidy"] {
        in_home(&world, &format!("{name}/SKILL.md"), skill(name, "A skill", "Ship to $ARGUMENTS."));
    }
    world.write(".agents/commands/tidy.md", "---\ndescription: >\n  Tidy up\n---\nSweep.");
    world.model.script([say("Shipped"), say("Swept")]);
    let mut client = world.session();

    client.prompt("/deploy staging");
    assert_has(&world.model.last().last_user(), &["Ship to staging.", "skills/deploy"]);
    client.prompt("/tidy");
    assert_eq!(world.model.last().last_user(), "Sweep.");
    let help = client.prompt("/help").text();
    assert_has(&help, &["`/deploy`: A skill", "`/tidy`: Tidy up"]);
    assert_eq!(help.matches("A skill").count(), 1);
}

#[test]
fn skill_manage_shows_a_diff_asks_and_can_be_undone() {
    let world = World::new().mode("accept_edits");
    let (folder, text) = (world.home.join("skills/deploy"), skill("deploy", "Ship it", "Push."));
    let mut client = world.session();
    let create = json!({ "action": "create", "name": "deploy", "content": text });
    client.editor.approve = Approve::Never;
    make(&world, &mut client, "skill_manage", create.clone());
    assert!(!folder.exists());

    client.editor.approve = Approve::Once;
    let mut check = |arguments, title: &str, file: &str, expected: &str| {
        let (turn, _) = make(&world, &mut client, "skill_manage", arguments);
        assert_eq!(turn.cards()[0]["title"], title);
        assert_eq!(turn.approvals()[0]["toolCall"]["content"][0]["newText"], expected);
        assert_eq!(world.read(folder.join(file)), expected);
    };
    check(create, "Create skill deploy", "SKILL.md", &text);
    let patch =
        json!({ "action": "patch", "name": "deploy", "old_string": "Push", "new_string": "Tag" });
    check(patch, "Edit skill deploy", "SKILL.md", &text.replace("Push", "Tag"));
    let write = json!({ "action": "write_file", "name": "deploy", "file_path": "scripts/go.sh", "file_content": "make" });
    check(write, "Write scripts/go.sh of skill deploy", "scripts/go.sh", "make");

    assert_has(&client.prompt("/help").text(), &["`/deploy`"]);
    for _ in 0..3 {
        client.prompt("/undo");
    }
    assert!(!folder.exists());
}

#[test]
fn skill_manage_refuses_a_bad_skill_before_asking() {
    let world = World::new();
    let text = skill("old", "Exists", "Body");
    let path = in_home(&world, "ops/old/SKILL.md", &text);
    let mut client = world.session();
    let mut check = |arguments, cause| {
        let (turn, result) = make(&world, &mut client, "skill_manage", arguments);
        assert!(turn.approvals().is_empty());
        assert_has(&result, &[cause]);
    };
    let create =
        |name: &str, content: &str| json!({ "action": "create", "name": name, "content": content });
    for name in ["../up", "Two Words", "", ".hidden", &"x".repeat(65)] {
        check(create(name, &text), "lowercase letters");
    }
    check(create("old", &text), "exists");
    check(create("ops", &text), "is in use");
    check(create("new", &text), "`name: new`");
    check(create("new", &skill("new", "", "Body")), "`description`");
    check(create("new", &skill("new", "Fine", "")), "no instructions");
    let patch = |name| json!({ "action": "patch", "name": name, "old_string": "---\nBody", "new_string": "Body" });
    check(patch("old"), "no closing");
    check(patch("missing"), "no skill missing");
    let write =
        |file| json!({ "action": "write_file", "name": "old", "file_path": file, "content": "x" });
    check(write("../../../config.toml"), "leads out");
    check(write("./SKILL.md"), "front matter");
    assert_eq!(world.read(path), text);
}

#[test]
#[cfg(target_os = "linux")]
fn a_home_skill_can_be_read_and_run_but_not_changed_unasked() {
    let world = World::new().mode("auto");
    let source = "echo ran; cat \"$(dirname \"$0\")/../../config.toml\"; echo changed >> \"$0\"";
    let script = in_home(&world, "deploy/go.sh", source);
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    let mut check = |tool, arguments, approvals, part| {
        let (turn, result) = make(&world, &mut client, tool, arguments);
        assert_eq!(turn.approvals().len(), approvals, "{result}");
        assert_has(&result, &[part]);
        assert_lacks(&result, &["mode = "]);
    };
    check("read_file", json!({ "path": script }), 0, "echo ran");
    let folder = script.parent().unwrap();
    check("search_files", json!({ "pattern": "ran", "path": folder }), 0, "go.sh");
    let command = format!("sh {}", script.display());
    check("terminal", json!({ "command": command }), 0, "ran\n");
    check("write_file", json!({ "path": script, "content": "x" }), 1, "refused");
    check("read_file", json!({ "path": folder.join("../../config.toml") }), 1, "refused");
    assert_eq!(world.read(&script), source);
}
