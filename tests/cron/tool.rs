//! The `cronjob` tool.

use serde_json::{Value, json};

use super::{add, cron, cron_json};
use crate::support::*;

fn creation(mode: Option<&str>) -> Value {
    json!({ "action": "create", "schedule": "every 2h", "prompt": "Run the tests", "mode": mode })
}

/// A turn with one call, and what the model is told of it.
fn attempt(world: &World, client: &mut Client, arguments: Value) -> (Turn, String) {
    world.model.script([call("cronjob", arguments), say("Done.")]);
    (client.prompt("Go"), world.model.last().last_result())
}

fn job_count(world: &World) -> usize {
    cron_json(world, &["list"]).as_array().unwrap().len()
}

#[test]
fn it_shows_the_whole_job_and_asks_in_every_mode_but_full_access() {
    let world = World::new().config("permissions.allow = ['tool(cronjob)']");
    let mut client = world.session();
    for (index, mode) in ["default", "accept_edits", "auto"].into_iter().enumerate() {
        client.set("mode", mode);
        let (turn, _) = attempt(&world, &mut client, creation(None));
        let asked = turn.approvals()[0];
        let folder = world.project.to_str().unwrap();
        let facts = ["every 2h", folder, &format!("Mode: `{mode}`"), "Run the tests"];
        assert_has(&asked["toolCall"]["content"].to_string(), &facts);
        assert_lacks(&asked["options"].to_string(), &["allow_always"]);
        let job = &cron_json(&world, &["list"])[index];
        assert_eq!((&job["mode"], &job["folder"]), (&json!(mode), &json!(folder)));
    }
    client.editor.approve = Approve::Never;
    assert_has(&attempt(&world, &mut client, creation(None)).1, &["refused"]);
    client.set("mode", "plan");
    let (turn, told) = attempt(&world, &mut client, creation(None));
    assert!(turn.approvals().is_empty() && told.contains("plan mode"), "{told}");
    let (listing, _) = attempt(&world, &mut client, json!({ "action": "list" }));
    assert_eq!(listing.approvals().len(), 1);
    assert_eq!(job_count(&world), 3);
    client.set("mode", "full_access");
    assert!(attempt(&world, &mut client, creation(Some("plan"))).0.approvals().is_empty());
    assert_eq!(cron_json(&world, &["list"])[3]["mode"], "plan");
}

#[test]
fn a_call_that_cannot_run_asks_nobody() {
    let world = World::new();
    let free = add(&world, &["1h", "Go", "--mode", "full_access"]);
    cron(&world, &["pause", &free], 0);
    let mut client = world.session();
    for (arguments, cause) in [
        (creation(Some("auto")), "freer than this session"),
        (json!({ "action": "resume", "job_id": free }), "freer than this session"),
        (json!({ "action": "create", "schedule": "soon", "prompt": "Go" }), "not a schedule"),
        (json!({ "action": "create" }), "schedule and prompt"),
        (json!({ "action": "remove", "job_id": "" }), "no job"),
    ] {
        let (turn, told) = attempt(&world, &mut client, arguments);
        assert!(turn.approvals().is_empty() && told.contains(cause), "{told}");
    }
    let world = world.config("permissions.deny = ['tool(cronjob)']").mode("full_access");
    assert_has(&attempt(&world, &mut world.session(), creation(None)).1, &["forbid"]);
    assert_eq!(job_count(&world), 1);
    assert_eq!(cron_json(&world, &["list"])[0]["paused"], true);
}

#[test]
fn it_lists_pauses_resumes_and_removes() {
    let world = World::new();
    let id = add(&world, &["every 1h", "Sweep"]);
    let mut client = world.session();
    let steps = [
        ("pause", "Paused"),
        ("list", "the job is paused"),
        ("resume", "Resumed"),
        ("remove", "Removed"),
        ("list", "no jobs"),
    ];
    for (action, said) in steps {
        let (turn, told) = attempt(&world, &mut client, json!({ "action": action, "job_id": id }));
        assert!(turn.approvals().len() == 1 && told.contains(said), "{told}");
    }
}

#[test]
fn a_job_has_the_same_tools_but_cannot_multiply() {
    let world = World::new();
    let id = add(&world, &["1h", "Spread", "--mode", "full_access"]);
    let command = format!("'{}' cron add 1h More", env!("CARGO_BIN_EXE_talaria"));
    world.model.script([
        say("Hello."),
        call("cronjob", creation(None)).and("terminal", json!({ "command": command })),
        say("Done."),
    ]);
    world.session().prompt("Hi");
    cron(&world, &["run", &id], 0);

    let results = world.model.last().results();
    assert_has(&results[0], &["run of a scheduled job"]);
    assert_has(&results[1], &["run of a scheduled job"]);
    assert_eq!(job_count(&world), 1);
    let tools = &world.model.last().body["tools"];
    assert_eq!(tools, &world.model.requests()[0].body["tools"]);
}

#[test]
fn the_jobs_file_is_guarded_even_inside_the_project() {
    let world = World::new();
    let home = world.project.join("home");
    let world = world.with("TALARIA_HOME", home.to_str().unwrap());
    let id = add(&world, &["1h", "Write", "--mode", "accept_edits"]);
    let before = world.read("home/jobs.json");
    let patch = json!({ "path": "home/jobs.json", "old_string": "accept_edits", "new_string": "full_access" });
    world.model.script([call("patch", patch), say("Tried.")]);
    assert_has(&cron(&world, &["run", &id], 0), &["one of Talaria's own files"]);
    assert_eq!(world.read("home/jobs.json"), before);
}
