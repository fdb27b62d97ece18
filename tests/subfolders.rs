//! The instructions of subfolders.

use serde_json::json;

use crate::support::*;

#[test]
fn a_subfolders_instructions_come_once_when_work_reaches_it() {
    let world = World::new();
    world.write("AGENTS.md", "ROOT");
    world.write("app/AGENTS.md", "OUTER");
    world.write("app/ui/CLAUDE.md", "INNER");
    world.write("other/AGENTS.md", "UNVISITED");
    world.write("node_modules/x/AGENTS.md", "FOREIGN");
    world.write("../AGENTS.md", "OUTSIDE");
    let files = ["app/ui/src/a", "other/../app/b", "node_modules/x/c", "../d"];
    let counts = || {
        let request = world.model.last();
        let told = request.system() + &request.user_messages().concat();
        assert_lacks(&told, &["UNVISITED", "FOREIGN", "OUTSIDE"]);
        ["ROOT", "OUTER", "INNER", "REVISED"].map(|word| told.matches(word).count())
    };
    let mut client = world.session();
    for path in files {
        world.write(path, "text");
        let read = call("read_file", json!({ "path": path }));
        world.model.script([read, say("Done")]);
        client.prompt("Go");
        assert_eq!(counts(), [1, 1, 1, 0]);
    }
    assert_lacks(&world.model.requests()[0].raw, &["OUTER", "INNER"]);

    let session = client.quit();
    let mut client = world.connect(json!({}));
    client.load(&session);
    world.model.script([say("One"), say("Two")]);
    client.prompt("After a restart");
    assert_eq!(world.model.last().last_user(), "After a restart");
    world.write("app/AGENTS.md", "REVISED");
    client.prompt("After an edit");
    assert_eq!(counts(), [1, 1, 1, 1]);
}

#[test]
fn writes_and_commands_bring_them_too_and_a_summary_does_not_lose_them() {
    let world = World::new().mode("full_access");
    world.write("api/AGENTS.md", "API RULES");
    world.write("web/AGENTS.md", "WEB RULES");
    let write = json!({ "path": "api/new/a.txt", "content": "a" });
    let command = json!({ "command": "true", "workdir": "web" });
    world.model.script([
        call("write_file", write).and("terminal", command),
        say(&"A long report. ".repeat(500)),
        say("The summary"),
        say("Done"),
    ]);
    let check = || {
        let told = world.model.last().user_messages().concat();
        assert_eq!(["API RULES", "WEB RULES"].map(|it| told.matches(it).count()), [1, 1]);
    };
    let mut client = world.session();
    client.prompt("Go");
    check();
    client.prompt("/compact");
    client.prompt("Go on");
    assert_has(&world.model.last().raw, &["The summary"]);
    check();
}
