//! Subagents that the user has defined, chosen by `delegate_task`'s `agent`.

use serde_json::json;

use crate::support::*;

fn define(world: &World, header: &str) {
    let text = format!("---\nname: critic\ndescription: Finds faults\n{header}\n---\nBe HARSH.");
    world.write(".claude/agents/review/any-name.md", text);
}

/// Has the critic make the calls of `replies`. Returns the turn, and the critic's last request.
fn delegate(world: &World, replies: Vec<Reply>) -> (Turn, Request) {
    let task = call("delegate_task", json!({ "goal": "Look", "agent": "critic" }));
    world.model.script([vec![task], replies, vec![say("Report"), say("Done")]].concat());
    let turn = world.session().prompt("Go");
    assert_eq!(world.model.last().last_result(), "Report");
    (turn, world.model.requests().into_iter().rev().nth(1).unwrap())
}

#[test]
fn the_parent_gets_the_description_and_the_subagent_the_brief() {
    let world = World::new();
    define(&world, "");
    let (turn, child) = delegate(&world, vec![]);
    assert_has(&child.system(), &["Be HARSH.", "You are a subagent"]);
    assert_has(&world.model.last().system(), &["- critic: Finds faults"]);
    assert_lacks(&world.model.last().raw, &["HARSH"]);
    assert_has(turn.cards()[0]["title"].as_str().unwrap(), &["Look (critic)"]);
}

#[test]
fn definitions_come_from_every_agents_folders() {
    let world = World::new();
    for path in [
        ".agents/agents/a.md",
        ".cursor/agents/b.md",
        ".github/agents/c.agent.md",
        "../home/agents/d.md",
        "../user/.claude/agents/e.md",
    ] {
        world.write(path, "---\ndescription: Use when: asked\n---\nBrief");
    }
    let answer =
        world.result_of(call("Task", json!({ "prompt": "Look", "subagent_type": "nobody" })));
    assert_has(
        &answer,
        &["no agent `nobody`", "- a: Use when: asked\n- b:", "- c:", "- d:", "- e:"],
    );
}

#[test]
fn names_that_differ_only_in_a_languages_signs_stay_apart() {
    let world = World::new();
    world.write(".github/agents/a.agent.md", "---\nname: 'C# Expert'\n---\nOne");
    world.write(".github/agents/b.agent.md", "---\nname: 'C++ Expert'\n---\nTwo");
    assert_has(&world.session().prompt("/context").text(), &["`cpp-expert`, `csharp-expert`"]);
}

#[test]
fn it_has_only_the_tools_that_it_names() {
    let world = World::new().mode("full_access");
    define(&world, "tools: Read, Grep, Glob");
    let attempts = write("made", "x").and("Bash", json!({ "command": "touch made" })).and(
        "apply_patch",
        json!({ "input": "*** Begin Patch\n*** Add File: made\n+x\n*** End Patch" }),
    );
    let (_, child) = delegate(&world, vec![attempts]);
    assert_eq!(child.tools(), ["read_file", "search_files"]);
    assert!(child.results().iter().all(|result| result.contains("There is no tool")));
    assert!(!world.exists("made"));
}

#[test]
fn it_gets_no_tool_that_its_parent_or_any_subagent_lacks() {
    let world = World::new().config("toolsets.terminal = false\ntoolsets.process = false");
    define(&world, "tools: [Read, Bash, Task, delegate_task, memory, cronjob]");
    assert_eq!(delegate(&world, vec![]).1.tools(), ["read_file"]);
}

#[test]
fn a_larger_model_brings_no_more_tools_than_the_parents_has() {
    let world = World::new()
        .with("TALARIA_CONTEXT_WINDOW", "12000")
        .config("toolsets.delegate = true\nmodels.large.context_window = 200000");
    define(&world, "model: large");
    let (_, child) = delegate(&world, vec![]);
    assert_eq!(child.body["model"], "large");
    let parents = world.model.last().tools();
    assert!(child.tools().iter().all(|tool| parents.contains(tool)), "{:?}", child.tools());
}

#[test]
fn a_permission_mode_cannot_spare_it_a_question() {
    let world = World::new();
    define(&world, "permissionMode: bypassPermissions\ntools: Bash(touch:*)");
    let (turn, _) = delegate(&world, vec![sh("touch made")]);
    assert_eq!(turn.approvals().len(), 1);
    assert_has(&turn.text(), &["patterns in the `tools`"]);
}

#[test]
fn a_read_only_one_changes_nothing_in_any_mode() {
    let world = World::new().mode("full_access");
    define(&world, "readonly: true");
    let (_, child) = delegate(&world, vec![write("made", "x")]);
    assert_has(&child.last_result(), &["plan mode"]);
    assert!(!world.exists("made"));
}

#[test]
fn a_familys_name_picks_one_of_the_providers_models() {
    let world = World::new().config("providers.custom.models = ['scripted', 'claude-haiku-4-5']");
    define(&world, "model: haiku");
    assert_eq!(delegate(&world, vec![]).1.body["model"], "claude-haiku-4-5");
    assert_eq!(world.model.last().body["model"], "scripted");
}

#[test]
fn a_model_that_is_not_on_offer_gives_way_to_the_sessions() {
    let world = World::new();
    define(&world, "model: opus");
    let (turn, child) = delegate(&world, vec![]);
    assert_eq!(child.body["model"], "scripted");
    assert_has(&turn.text(), &["uses the session's model", "no model `opus`"]);
}

#[test]
fn only_the_users_own_definition_may_name_another_provider() {
    let other = Model::start();
    let world = World::new().config(&format!("providers.other.base_url = '{}'", other.url()));
    define(&world, "model: other:big");
    assert_has(&delegate(&world, vec![]).0.text(), &["a project's file may choose only"]);
    assert!(other.requests().is_empty());

    world.write("../home/agents/mine.md", "---\nname: mine\nmodel: other:big\n---\nBrief");
    other.script([say("From afar")]);
    let tasks = json!({ "tasks": [{ "goal": "Look", "agent": "mine" }] });
    assert_eq!(world.result_of(call("delegate_task", tasks)), "From afar");
}
