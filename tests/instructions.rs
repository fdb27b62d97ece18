//! Instructions that were written for other agents: their order, their globs and their imports.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

/// What the user is shown at a first prompt, and the system prompt that the model gets.
fn first_prompt(world: &World) -> (String, String) {
    world.model.script([say("Hi")]);
    let shown = world.session().prompt("Hi").text();
    (shown, world.model.last().system())
}

fn times_told(world: &World, word: &str) -> usize {
    world.model.last().raw.matches(word).count()
}

#[test]
fn every_agents_files_are_given_in_the_documented_order() {
    let world = World::new();
    let files = [
        "../user/.agents/AGENTS.md",
        "../user/.claude/CLAUDE.md",
        "../user/.claude/rules/a.md",
        "../user/.codex/AGENTS.md",
        "../user/.copilot/copilot-instructions.md",
        "../home/AGENTS.md",
        "AGENTS.md",
        ".claude/CLAUDE.md",
        ".claude/rules/deep/b.md",
        ".cursorrules",
        ".cursor/rules/c.mdc",
        ".github/copilot-instructions.md",
        ".github/instructions/d.instructions.md",
        "CLAUDE.local.md",
    ];
    for (number, path) in files.iter().enumerate() {
        let header = match path.rsplit('/').next() {
            Some("c.mdc") => "---\ndescription:\nglobs:\nalwaysApply: true\n---\n",
            Some("d.instructions.md") => "---\napplyTo: '**'\n---\n",
            _ => "",
        };
        world.write(path, format!("{header}Rule {number}"));
    }
    let (shown, system) = first_prompt(&world);
    let given: Vec<_> = system.lines().filter_map(|line| line.strip_prefix("Rule ")).collect();
    assert_eq!(given, Vec::from_iter((0..files.len()).map(|number| number.to_string())));
    assert_lacks(&system, &["alwaysApply"]);
    assert_eq!(shown, "Hi");
}

#[test]
fn links_copies_and_imports_of_one_text_give_it_once() {
    let world = World::new();
    world.write("AGENTS.md", "Use TABS.\nAlways.");
    world.write("CLAUDE.md", "@AGENTS.md\n\nAnd PLAN first.");
    world.write(".rules", "Use TABS.\nAlways.");
    world.write(".github/copilot-instructions.md", "Use TABS.\r\n\r\nAlways.\r\n");
    world.write(".claude/CLAUDE.md", "@../AGENTS.md");
    symlink("AGENTS.md", world.project.join(".cursorrules")).unwrap();
    let (shown, system) = first_prompt(&world);
    assert_eq!([times_told(&world, "TABS"), times_told(&world, "PLAN")], [1, 1]);
    assert_eq!((shown.as_str(), system.matches("# Instructions").count()), ("Hi", 2));
}

#[test]
fn what_is_left_out_by_design_is_told_in_one_session_and_stays_in_context() {
    let world = World::new();
    world.write("AGENTS.md", "One");
    world.write("CLAUDE.md", "SHADOWED");
    world.write(".cursor/rules/manual.mdc", "---\nalwaysApply: false\n---\nMANUAL");
    world.write(".claude/settings.json", r#"{"permissions":{"deny":["Bash(rm *)"]},"hooks":{}}"#);
    let reasons = ["CLAUDE.md is not loaded", "only when you mention it", "`permissions` in"];
    let (shown, system) = first_prompt(&world);
    assert_has(&shown, &reasons);
    assert_lacks(&shown, &["`hooks`"]);
    assert_lacks(&system, &["SHADOWED", "MANUAL"]);

    assert_eq!(first_prompt(&world).0, "Hi");
    assert_has(&world.session().prompt("/context").text(), &reasons);
}

#[test]
fn a_rule_with_globs_comes_once_when_work_reaches_a_matching_file() {
    let world = World::new().mode("accept_edits");
    world.write(".cursor/rules/ts.mdc", "---\nglobs: *.ts,*.tsx\n---\nCURSOR");
    world.write(".claude/rules/api.md", "---\npaths:\n  - \"api/**/*.{py,pyi}\"\n---\nCLAUDE");
    world.write("../user/.claude/rules/go.md", "---\npaths: '**/*.go'\n---\nOWNRULE");
    world.write("web/.cursor/rules/css.mdc", "---\nglobs: styles/*.css\n---\nNESTED");
    world.write("web/a.ts", "a");
    let mut client = world.session();
    for (reply, counts) in [
        (write("lib/a.py", "a"), [0, 0, 0, 0]),
        (read("web/a.ts"), [1, 0, 0, 0]),
        (write("api/v1/a.py", "a"), [1, 1, 0, 0]),
        (
            write("a.go", "a").and("write_file", json!({ "path": "b.tsx", "content": "b" })),
            [1, 1, 1, 0],
        ),
        (write("web/styles/a.css", "a"), [1, 1, 1, 1]),
    ] {
        world.exchange(&mut client, reply);
        assert_eq!(
            ["CURSOR", "CLAUDE", "OWNRULE", "NESTED"].map(|it| times_told(&world, it)),
            counts
        );
    }
}

#[test]
fn a_mentioned_file_brings_its_rule_before_the_first_request() {
    let world = World::new();
    world.write(".github/instructions/r.instructions.md", "---\napplyTo: \"**/*.rs\"\n---\nRUSTY");
    let uri = format!("file://{}", world.write("src/a.rs", "a").display());
    world.model.script([say("Seen")]);
    let link = json!({ "type": "resource_link", "name": "a.rs", "uri": uri });
    world.session().ask("session/prompt", json!({ "prompt": [link] })).result();
    assert_eq!(times_told(&world, "RUSTY"), 1);
}

#[test]
fn a_rule_with_only_a_description_is_listed_for_the_model_to_read() {
    let world = World::new();
    world.write(".cursor/rules/db.mdc", "---\ndescription: For migrations\n---\nBODY");
    let (_, system) = first_prompt(&world);
    assert_has(&system, &["- .cursor/rules/db.mdc: For migrations"]);
    assert_lacks(&system, &["BODY"]);
}

#[test]
fn many_rules_never_crowd_out_the_main_file() {
    let world = World::new().with("TALARIA_CONTEXT_WINDOW", "32000");
    let main = "A line of the main file.\n".repeat(300);
    world.write("AGENTS.md", &main);
    for number in 0..60 {
        world.write(format!(".claude/rules/{number}.md"), format!("Rule {number}. ").repeat(200));
    }
    let (shown, system) = first_prompt(&world);
    assert_has(&system, &[main.trim(), &"Rule 0. ".repeat(199), ".claude/rules/59.md"]);
    assert!(system.len() < 24_000, "{}", system.len());
    assert_eq!(shown.matches("do not fit").count(), 1);
}

#[test]
fn imports_are_followed_from_the_importing_file_and_not_from_code() {
    let world = World::new();
    world.write("CLAUDE.md", "See @./docs/rules.md, ask @alice. `@code.md`\n```\n@code.md\n```");
    world.write("docs/rules.md", "FIRST @more.md");
    world.write("docs/more.md", "SECOND @rules.md @../CLAUDE.md");
    world.write("code.md", "QUOTED");
    let (shown, _) = first_prompt(&world);
    assert_eq!(["FIRST", "SECOND", "QUOTED"].map(|word| times_told(&world, word)), [1, 1, 0]);
    assert_eq!(shown, "Hi");
}

#[test]
fn imports_end_at_five_levels() {
    let world = World::new();
    world.write("CLAUDE.md", "@1.md");
    for level in 1..=7 {
        world.write(format!("{level}.md"), format!("LEVEL{level} @{}.md", level + 1));
    }
    let (shown, system) = first_prompt(&world);
    assert_has(&system, &["LEVEL5"]);
    assert_lacks(&system, &["LEVEL6"]);
    assert_has(&shown, &["imports 6.md, but imports end at 5 levels"]);
}

#[test]
fn an_import_brings_only_what_could_be_read_unasked_in_any_mode() {
    let world = World::new().mode("full_access").config("permissions.deny = ['read(private/**)']");
    for path in [".env", "private/a.md", "../outside.md", "../user/.claude/notes.md"] {
        world.write(path, "HIDDEN");
    }
    symlink("../outside.md", world.project.join("link.md")).unwrap();
    let imports = "@.env @private/a.md @../outside.md @link.md @~/.claude/notes.md @./gone.md";
    world.write("CLAUDE.md", format!("Read {imports}"));
    let (shown, system) = first_prompt(&world);
    assert_lacks(&system, &["HIDDEN"]);
    assert_has(
        &shown,
        &[
            ".env, but it is protected",
            "private/a.md, but your settings forbid",
            "../outside.md, but it is outside",
            "link.md, but it is outside",
            "notes.md, but it is outside",
            "gone.md, but there is no such file",
        ],
    );
}

#[test]
fn a_home_file_imports_only_markdown_of_its_own_folder() {
    let world = World::new().config("# HIDDEN");
    world.write("../user/.claude/CLAUDE.md", "Mine @STYLE.md @settings.json @../diary.md");
    world.write("../user/.claude/STYLE.md", "BESIDE");
    world.write("../user/.claude/settings.json", "HIDDEN");
    world.write("../user/diary.md", "HIDDEN");
    world.write("../home/AGENTS.md", "Own @config.toml");
    let (_, system) = first_prompt(&world);
    assert_has(&system, &["BESIDE"]);
    assert_lacks(&system, &["HIDDEN"]);
}

#[test]
fn a_projects_rules_may_not_link_out_or_defy_a_deny_rule() {
    let world = World::new().config("permissions.deny = ['read(CLAUDE.local.md)']");
    world.write("../elsewhere/a.md", "HIDDEN");
    world.write("CLAUDE.local.md", "HIDDEN too");
    std::fs::create_dir(world.project.join(".claude")).unwrap();
    symlink(world.root.join("elsewhere"), world.project.join(".claude/rules")).unwrap();
    let (shown, system) = first_prompt(&world);
    assert_lacks(&system, &["HIDDEN"]);
    assert_has(&shown, &["links out of the project", "forbid reading it"]);
}

#[test]
fn context_names_what_is_loaded_and_what_waits() {
    let world = World::new();
    world.write("CLAUDE.md", "See @a.md");
    world.write("a.md", "More");
    world.write(".cursor/rules/ts.mdc", "---\nglobs: *.ts\n---\nTypes");
    world.write(".claude/commands/spec/apply.md", "Apply");
    world.write(".claude/agents/critic.md", "---\ndescription: Finds faults\n---\nBe harsh");
    assert_has(
        &world.session().prompt("/context").text(),
        &[
            "- `CLAUDE.md`: about",
            "- `a.md (imported by CLAUDE.md)`",
            "`.cursor/rules/ts.mdc`: when work reaches `*.ts`",
            "`spec:apply`",
            "`critic`",
        ],
    );
}

#[test]
fn the_setting_chooses_whose_files_are_read() {
    let world = World::new().config("other_agents = ['cursor']");
    world.write(".cursorrules", "WANTED");
    world.write("CLAUDE.md", "LEFT");
    world.write("../user/.codex/AGENTS.md", "LEFT too");
    world.write("../user/.claude/skills/a/SKILL.md", "LEFT as well");
    let (_, system) = first_prompt(&world);
    assert_has(&system, &["WANTED"]);
    assert_lacks(&system, &["LEFT"]);
}

#[test]
fn an_agents_variable_moves_its_home() {
    let world = World::new();
    let moved = world.root.join("moved");
    let world = world.with("CODEX_HOME", moved.to_str().unwrap());
    world.write(moved.join("AGENTS.override.md"), "OVERRIDE");
    world.write(moved.join("AGENTS.md"), "LEFT");
    let (_, system) = first_prompt(&world);
    assert_has(&system, &["OVERRIDE"]);
    assert_lacks(&system, &["LEFT"]);
}
