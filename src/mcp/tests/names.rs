use std::collections::HashSet;

use proptest::prelude::*;

use crate::mcp::names::{server_label, tool_names};

#[test]
fn names_are_cleaned_and_a_clean_one_keeps_its_name() {
    let check = |server, tools: &[&str], expected: &[&str]| {
        assert_eq!(tool_names(&server_label(server), tools), expected);
    };
    check("git-hub", &["get_issue", "a-b"], &["mcp__git-hub__get_issue", "mcp__git-hub__a-b"]);
    check(" My  Files! ", &["fs/read.all"], &["mcp__My_Files__fs_read_all"]);
    check("a__b_", &["c"], &["mcp__a_b__c"]);
    let contested = tool_names("s", &["a.b", "a_b"]);
    assert!(contested[0].starts_with("mcp__s__a_b_"));
    assert_eq!(contested[1], "mcp__s__a_b");
    assert_ne!(server_label("文件"), server_label("搜索"));
}

proptest! {
    #![proptest_config(crate::base::seeded())]

    #[test]
    fn names_are_legal_distinct_and_independent_of_order(
        server in "\\PC{0,50}",
        tools in prop::collection::btree_set("(x{60})?[a._é]{1,3}", 1..20),
    ) {
        let label = server_label(&server);
        let mut tools: Vec<_> = tools.iter().map(String::as_str).collect();
        let mut names = tool_names(&label, &tools);
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), tools.len());
        for name in &names {
            assert!(name.len() <= 64);
            assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        }
        tools.reverse();
        names.reverse();
        assert_eq!(tool_names(&label, &tools), names);
    }
}
