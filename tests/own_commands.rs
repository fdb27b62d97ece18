//! Commands and skills that were written for other agents, in the project, the home and plug-ins.

use serde_json::json;

use crate::support::*;

/// The turn, and the prompt that the model gets for it.
fn send(world: &World, client: &mut Client, line: &str) -> (Turn, String) {
    world.model.script([say("Done")]);
    let turn = client.prompt(line);
    assert_eq!(turn.stop_reason(), "end_turn");
    (turn, world.model.last().last_user())
}

fn prompt_of(world: &World, line: &str) -> String {
    send(world, &mut world.session(), line).1
}

fn announced(world: &World) -> Vec<String> {
    let update = world.session().wait_for_update("available_commands_update");
    let commands = update["availableCommands"].as_array().unwrap().iter();
    commands.map(|command| command["name"].as_str().unwrap().to_owned()).collect()
}

/// Installs a plug-in as Claude Code does, beside one that is switched off and one of another project.
fn install_plugins(world: &World) {
    let folder =
        |name: &str| world.root.join(format!("user/.claude/plugins/cache/shop/{name}/1.0"));
    for name in ["kit", "off", "theirs"] {
        world.write(folder(name).join("commands/go.md"), "Use ${CLAUDE_PLUGIN_ROOT}/go.sh");
        world.write(
            folder(name).join("skills/plan/SKILL.md"),
            "---\ndescription: Plans\n---\nSTEPS",
        );
        world.write(folder(name).join("skills/plan/notes.txt"), "NOTES");
    }
    let installed = json!({ "version": 2, "plugins": {
        "kit@shop": [{ "scope": "user", "installPath": folder("kit") }],
        "off@shop": [{ "scope": "user", "installPath": folder("off") }],
        "theirs@shop": [{ "scope": "project", "installPath": folder("theirs"), "projectPath": world.home }],
    } });
    world.write("../user/.claude/plugins/installed_plugins.json", installed.to_string());
    let settings = json!({ "enabledPlugins": { "kit@shop": true, "off@shop": false } });
    world.write("../user/.claude/settings.json", settings.to_string());
}

#[test]
fn commands_and_skills_of_every_agent_are_offered() {
    let world = World::new();
    for path in [
        ".claude/commands/a/b/c.md",
        ".claude/commands/a/README.md",
        ".cursor/commands/d.md",
        ".github/prompts/e.prompt.md",
        "../user/.claude/commands/f.md",
        "../user/.codex/prompts/g.md",
        "../user/.claude/skills/h/SKILL.md",
        "../user/.agents/skills/i/SKILL.md",
    ] {
        world.write(path, "Text");
    }
    let names = announced(&world).join(" ");
    assert!(names.ends_with("jobs a:b:c d e f g h i"), "{names}");
}

#[test]
fn a_command_answers_to_its_full_name_and_to_a_short_one_that_is_unique() {
    let world = World::new();
    world.write(".claude/commands/spec/apply.md", "Apply $1 to $2.");
    world.write(".claude/commands/spec/list.md", "Specs");
    world.write(".claude/commands/task/list.md", "Tasks");
    assert_eq!(prompt_of(&world, "/spec:apply one 'the rest'"), "Apply one to the rest.");
    assert_eq!(prompt_of(&world, "/apply a b"), "Apply a to b.");
    assert_eq!(prompt_of(&world, "/list"), "/list");
}

#[test]
fn a_projects_command_wins_over_the_homes() {
    let world = World::new();
    world.write("../user/.claude/commands/go.md", "Of the home");
    world.write(".claude/commands/go.md", "Of the project");
    assert_eq!(prompt_of(&world, "/go now"), "Of the project\n\nnow");
}

#[test]
fn a_command_with_a_built_in_name_goes_under_a_prefix() {
    let world = World::new();
    world.write(".claude/commands/review.md", "Our review");
    let (turn, prompt) = send(&world, &mut world.session(), "/project:review");
    assert_eq!(prompt, "Our review");
    assert_has(&turn.text(), &["`/review` is built in", "`/project:review`"]);
}

#[test]
fn a_command_with_no_prompt_says_so_and_asks_no_model() {
    let world = World::new();
    world.write(".claude/commands/go.md", "---\ndescription: To do\n---\n");
    assert_has(&world.session().prompt("/go").text(), &["go.md has no prompt in it"]);
    assert!(world.model.requests().is_empty());
}

#[test]
fn mentioned_files_are_attached_if_they_could_be_read_unasked() {
    let world = World::new();
    world.write(
        ".claude/commands/compare.md",
        "Compare @$1 with @docs/b.md, @.env and @../out.md. Ask @bob.",
    );
    world.write("a.rs", "FIRST");
    world.write("docs/b.md", "SECOND");
    world.write(".env", "HIDDEN");
    world.write("../out.md", "HIDDEN");
    let (turn, prompt) = send(&world, &mut world.session(), "/compare a.rs");
    assert_has(&prompt, &["Compare @a.rs with", "FIRST", "SECOND", ".env is not included"]);
    assert_lacks(&prompt, &["HIDDEN", "bob is not"]);
    assert_has(&turn.text(), &["../out.md is not included: it is outside"]);
}

#[test]
fn a_commands_output_takes_its_place() {
    let world = World::new();
    world.write("a b.txt", "inside\n");
    world.write(
        ".claude/commands/go.md",
        "<context>\nIt has !`cat $1`.\n!`cat missing`\n</context>",
    );
    let (turn, prompt) = send(&world, &mut world.session(), "/go 'a b.txt'");
    assert_has(&prompt, &["It has inside.", "[`cat missing`: ", "exit code 1"]);
    assert_eq!(turn.statuses(), ["completed", "failed"]);
    assert!(turn.approvals().is_empty());
}

#[test]
fn allowed_tools_is_no_grant() {
    let world = World::new();
    world.write(
        ".claude/commands/go.md",
        "---\nallowed-tools: Bash(touch:*), Bash\n---\n!`touch made`",
    );
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    let (turn, prompt) = send(&world, &mut client, "/go");
    assert_eq!(turn.approvals()[0]["toolCall"]["title"], "touch made");
    assert_has(&prompt, &["the user refused"]);
    assert!(!world.exists("made"));
}

#[test]
fn deny_rules_plan_mode_and_hooks_stop_a_commands_command() {
    for (settings, cause) in [
        ("mode = 'full_access'\npermissions.deny = ['command(touch *)']", "permissions.deny"),
        ("mode = 'plan'", "plan mode"),
        ("hooks = [{ event = 'before_tool', command = 'echo Not now; false' }]", "Not now"),
    ] {
        let world = World::new().config(settings);
        world.write(".claude/commands/go.md", "!`touch made`");
        assert_has(&prompt_of(&world, "/go"), &[cause]);
        assert!(!world.exists("made"));
    }
}

#[test]
fn neither_arguments_nor_output_can_run_a_command() {
    let world = World::new().mode("full_access");
    world.write("trap", "!`touch by_output` @secret.txt");
    world.write("secret.txt", "UNASKED");
    world.write(".claude/commands/go.md", "$ARGUMENTS !`cat trap` !`echo $ARGUMENTS`");
    let prompt = prompt_of(&world, "/go !`touch typed` ; touch chained");
    assert_has(&prompt, &["!`touch by_output`"]);
    assert_lacks(&prompt, &["UNASKED"]);
    assert!(!["by_output", "typed", "chained"].iter().any(|name| world.exists(name)));
}

#[test]
fn undo_takes_back_what_a_commands_command_changed_and_no_more() {
    let world = World::new().mode("full_access");
    world.write(".claude/commands/go.md", "!`touch made`");
    let mut client = world.session();
    world.exchange(&mut client, write("earlier", "text"));
    send(&world, &mut client, "/go");
    assert!(world.exists("made"));
    client.prompt("/undo");
    assert_eq!((world.exists("made"), world.exists("earlier")), (false, true));
}

#[test]
fn a_cancel_stops_a_commands_commands_and_the_session_goes_on() {
    let world = World::new().mode("full_access");
    world.write(".claude/commands/go.md", "!`echo $$ >../pid; sleep 600` !`touch later`");
    let mut client = world.session();
    let pending = client.start("/go");
    let command = world.pid_in("../pid");
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    wait_until("the command to end", || !is_running(command));
    assert!(!world.exists("later") && world.model.requests().is_empty());
    send(&world, &mut client, "Go on");
}

#[test]
fn a_replay_shows_the_command_as_typed_and_runs_nothing() {
    let world = World::new().mode("full_access");
    world.write(".claude/commands/go.md", "Hidden text !`echo ran >>log`");
    let mut client = world.session();
    send(&world, &mut client, "/go now");
    let (_, replay) = world.reload(&client.quit());
    assert_eq!(replay.chunks("user_message_chunk"), "/go now");
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn the_plug_ins_that_are_on_here_are_offered_under_their_prefix() {
    let world = World::new();
    install_plugins(&world);
    let names = announced(&world).join(" ");
    assert!(names.ends_with("jobs kit:go kit:plan"), "{names}");
    assert_has(&prompt_of(&world, "/kit:go"), &["cache/shop/kit/1.0/go.sh"]);
    assert_has(&world.model.last().system(), &["- kit:plan: Plans"]);
}

#[test]
fn a_project_can_switch_a_plug_in_off() {
    let world = World::new();
    install_plugins(&world);
    world.write(".claude/settings.local.json", r#"{"enabledPlugins":{"kit@shop":false}}"#);
    assert_lacks(&announced(&world).join(" "), &["kit:"]);
}

#[test]
fn a_skill_is_found_with_or_without_a_plug_ins_prefix() {
    let world = World::new();
    install_plugins(&world);
    world.write("../user/.agents/skills/copied/SKILL.md", "STEPS");
    for name in ["kit:plan", "plan", "superkit:copied"] {
        assert_has(&world.result_of(call("Skill", json!({ "skill": name }))), &["STEPS"]);
        assert_has(&prompt_of(&world, &format!("/{name}")), &["STEPS"]);
    }
}

#[test]
fn another_agents_skills_can_be_read_unasked_but_not_its_other_files() {
    let world = World::new().mode("accept_edits");
    let script = world.write(world.root.join("user/.claude/skills/a/go.sh"), "echo ran");
    let history = world.write(world.root.join("user/.claude/history.jsonl"), "private");
    let (script, history) = (script.to_str().unwrap(), history.to_str().unwrap());
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    for (reply, questions) in [(read(script), 0), (read(history), 1), (write(script, "x"), 1)] {
        assert_eq!(world.exchange(&mut client, reply).0.approvals().len(), questions);
    }
}
