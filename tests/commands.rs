//! Slash commands.

use crate::support::*;

#[test]
fn every_announced_command_is_in_the_help_and_reports_need_no_model() {
    let world = World::new();
    let mut client = world.session();
    let announced = client.wait_for_update("available_commands_update");
    let help = client.prompt("/help").text();
    for command in announced["availableCommands"].as_array().unwrap() {
        assert_has(&help, &[&format!("`/{}", command["name"].as_str().unwrap())]);
    }
    world.model.script([say("Hello").using(1_200, 34)]);
    client.prompt("Hi");
    for (command, expected) in [
        ("/model", "custom:scripted"),
        ("/mode plan", "now `plan`"),
        ("/mode wild", "use one of"),
        ("/context", "1234 of 200000"),
        ("/usage", "Input tokens: 1200"),
        ("/model other", "now `custom:other`"),
        ("/tools", "`read_file`"),
        ("/mcp", "No MCP servers"),
        ("/title Renamed", "`Renamed`"),
        ("/review", "nothing to review"),
    ] {
        assert_has(&client.prompt(command).text(), &[expected]);
    }
    world.model.script([say("It is a path")]);
    client.prompt("/usr/bin is what?");
    assert_lacks(&world.model.last().raw, &["/usage", "Renamed"]);
}

#[test]
fn init_review_and_markdown_commands_become_prompts() {
    let world = World::new();
    world.model.respond(|_| say("Done"));
    world.write("a.txt", "before\n");
    world.write(
        "../home/commands/fix.md",
        "---\ndescription: Fix a bug\n---\nFix $ARGUMENTS carefully.",
    );
    [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "First"]]
        .iter()
        .for_each(|args| world.git(args));
    let mut client = world.session();
    assert_has(&client.prompt("/review").text(), &["no uncommitted changes"]);
    world.write("a.txt", "after\n");
    for (command, expected) in [
        ("/init", "AGENTS.md"),
        ("/review", "-before\n+after"),
        ("/fix the sum", "Fix the sum carefully."),
    ] {
        client.prompt(command).result();
        assert_has(&world.model.last().last_user(), &[expected]);
    }
}

#[test]
fn a_misspelt_command_is_not_sent_to_the_model() {
    let world = World::new();
    assert_has(&world.session().prompt("/udno").text(), &["Did you mean `/undo`?"]);
    assert!(world.model.requests().is_empty());
}
