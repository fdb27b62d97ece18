use super::*;

#[track_caller]
fn check_files(world: &World, policy: &Policy, paths: &str, read: &str, write: &str) {
    let paths = || paths.split_whitespace().map(|it| world.path(it));
    check(policy, paths().map(Effect::Read), read);
    check(policy, paths().map(Effect::Write), write);
}

#[test]
fn files_are_judged_by_where_they_lead() {
    let world = World::new();
    let policy = world.policy();
    let check = |paths, read, write| check_files(&world, &policy, paths, read, write);
    check("a.txt new/file sub/../a.txt .env.example .gitignore src/key.rs", "yyyyy", "n?yyy");
    check("../elsewhere/x ../app2/x links/out/x links/dangling links/out/../x", "???yy", "n???y");
    check("new/../links/out/x", "???yy", "n???y");
    check("/proc/self/maps /dev/sda", "????y", "n???y");
    check(".env .ENV sub/.env.local keys/tls.key links/innocent", "????y", "n???y");
    check(".git/config sub/.git .git/hooks/new ../user/.ssh/id", "????y", "n???y");
    check("../talaria/config.toml ../talaria/outputs/t/1.txt", "????y", "n???y");
    check("../talaria/outputs/s/1.txt", "yyyyy", "n???y");
    check(".vscode/tasks.json .zed/settings.json .mcp.json", "yyyyy", "n???y");
    check("../talaria/sessions/s.db-wal ../talaria/index.db links/db", "nnnnn", "nnnnn");
}

#[test]
fn homes_stay_protected_inside_a_session_folder() {
    let world = World::new();
    let policy = world.policy_in("..", &["write(**)"], &[]).unwrap();
    check_files(&world, &policy, "../talaria/config.toml ../user/.ssh/id", "????y", "n???y");
    assert!(policy.is_protected(&world.base.join("talaria/permissions.json")));
    assert!(!policy.is_protected(&world.base.join("user/notes/n.md")));
}

#[test]
fn resolves_missing_paths_and_loops() {
    let world = World::new();
    let check = |path, real| assert_eq!(resolve(&world.path(path)), world.base.join(real));
    check("links/dangling/more", "elsewhere/new/more");
    check("links/out/..", "elsewhere");
    check("missing/./../sub", "app/sub");
    check("links/loop", "app/links/loop");
    assert!(!world.policy().contains(&world.path("links/out")));
}

#[test]
fn rules_cover_paths() {
    let world = World::new();
    let allow = ["read(~/notes/**)", "write(docs/**)", "write(links/out/**)"];
    let policy = world.policy_in(".", &allow, &["read(**/*.rs)", "write(docs/old)"]).unwrap();
    let check = |paths, read, write| check_files(&world, &policy, paths, read, write);
    check("../user/notes/n.md", "yyyyy", "n???y");
    check("docs/a/b.md", "yyyyy", "nyyyy");
    check("docs/old/b.md", "yyyyy", "nnnnn");
    check("sub/b.rs docs/b.rs", "nnnnn", "nnnnn");
    check("links/out/x", "???yy", "n???y");
    check("docs/.env", "????y", "n???y");
    world.check_commands(&policy, ["cat sub/*", "cp sub/b.rs x", "rm docs/old/x"], "nnnnn");
    assert!(policy.is_protected(&world.path("sub/b.rs")));
}

#[test]
fn rules_cover_tools_and_domains() {
    let world = World::new();
    let allow = ["tool(mcp__github__*)", "web(docs.rs)"];
    let policy = world.policy_in(".", &allow, &["tool(*delete*)", "web(example.com)"]).unwrap();
    let tool = |name: &str, read_only| [Effect::Tool { name: name.into(), read_only }];
    check(&policy, tool("mcp__github__get", true), "yyyyy");
    check(&policy, tool("mcp__github__set", false), "nyyyy");
    check(&policy, tool("mcp__github__delete_repo", false), "nnnnn");
    check(&policy, tool("mcp__db__get", true), "????y");
    check(&policy, tool("mcp__db__set", false), "n???y");
    let web = |host: &str| Effect::Web { host: host.into() };
    check(&policy, ["Docs.RS."].map(web), "yyyyy");
    check(&policy, ["docs.rs.example.org", "notexample.com"].map(web), "????y");
    check(&policy, ["example.com", "www.example.com"].map(web), "nnnnn");
}

#[test]
fn malformed_rules_are_named() {
    let world = World::new();
    for rule in ["", "reed(x)", "read(x", "read([)", "web(https://a.b/)", "a && b", "tool()"] {
        let error = world.policy_in(".", &[], &[rule]).err().unwrap();
        assert!(error.starts_with(&format!("`{rule}` in permissions.deny")), "{error}");
    }
}
