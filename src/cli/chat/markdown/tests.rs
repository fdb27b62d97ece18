use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::MarkdownStream;

const LINES: &[&str] = &[
    "",
    "",
    "Some **bold** words that are long enough to wrap",
    "漢字 and `code` and [a link](http://example.invalid)",
    "An *opening and `tick that a later line of the paragraph closes",
    "closing` it* here",
    "- an item that is long enough to be printed before it ends",
    "# Title",
    "#hash",
    "- item",
    "  - inner",
    "1. first",
    "1. first",
    "```diff",
    "~~~\r",
    "   more",
    "> quoted",
    "> - quoted item",
    "```",
    "   ```",
    "    indented",
    "---",
    "| a | b |",
    "|---|--:|",
    "<div>",
];

fn render<'a>(parts: impl IntoIterator<Item = &'a str>, width: usize) -> String {
    let mut stream = MarkdownStream::new(false);
    let mut rows = Vec::new();
    for part in parts {
        rows.extend(stream.advance(width).settled);
        stream.push(part);
    }
    rows.extend(stream.finish(width));
    let mut text = String::new();
    for row in rows {
        row.paint(false, &mut text);
        text.push('\n');
    }
    text
}

#[track_caller]
fn check(source: &str, width: usize, expected: &str) {
    assert_eq!(render(source.split_inclusive(|_| true), width), expected);
}

#[test]
fn only_the_end_of_a_long_paragraph_stays_open() {
    for separator in [" ", "\n"] {
        let mut stream = MarkdownStream::new(true);
        stream.push(&format!("Before.\n\n{}end", format!("a_b{separator}").repeat(100)));
        assert!(stream.advance(20).open.len() <= 2);
    }
}

/// The bytes that are parsed while `count` of `line` arrive one by one, after `opening`.
fn bytes_parsed(opening: &str, line: &str, count: usize) -> usize {
    let mut stream = MarkdownStream::new(true);
    stream.push(opening);
    let mut parsed = 0;
    for _ in 0..count {
        stream.push(line);
        let length = stream.source.len();
        stream.advance(80);
        if stream.last.bytes == stream.source.len() {
            parsed += length;
        }
    }
    parsed
}

#[test]
fn ten_times_the_text_is_about_ten_times_the_parsing() {
    let words = "some words that fill about a row of a window, as a model would write them ";
    for (opening, line) in [
        ("```\n", format!("{words}\n")),
        ("", format!("1. {words}\n")),
        ("", format!("> {words}\n")),
        ("| a | b |\n|---|---|\n", format!("| {words} | b |\n")),
        ("A *stray sign\n", format!("{words}\n")),
        ("", words.to_owned()),
    ] {
        let [short, long] = [100, 1_000].map(|count| bytes_parsed(opening, &line, count));
        assert!(long < short * 15, "{opening}{line}: {short} and {long}");
    }
}

#[test]
fn each_line_of_a_long_code_block_or_list_is_shown_as_it_comes() {
    for (opening, line) in [("```\n", "let x = 1;\n"), ("1. item\n", "1. item\n")] {
        let mut stream = MarkdownStream::new(false);
        stream.push(&format!("{opening}{}", line.repeat(2_000)));
        stream.advance(80);
        stream.push(line);
        assert_eq!(stream.advance(80).settled.len(), 1, "{line}");
    }
}

#[test]
fn text_wraps_under_its_marker_by_cells() {
    check("9. one two three\n10. x", 12, "9. one two\n   three\n10. x\n");
    check("> 漢字漢字漢", 9, "│ 漢字漢\n│ 字漢\n");
}

#[test]
fn a_table_becomes_a_list_when_it_cannot_fit() {
    let table = "| Name | Count |\n|---|--:|\n| 漢字 | 7 |\n";
    check(table, 40, "Name  Count\n────  ─────\n漢字      7\n");
    check(table, 9, "Name: 漢\n字\nCount: 7\n");
}

#[test]
fn addresses_are_never_lost() {
    check("[a](b) [c][1]\n\n# d\n\n[1]: e", 40, "a (b) [c][1]\n\n# d\n\n[1]: e\n");
}

#[test]
fn an_entity_makes_no_control_code() {
    check("a &#27;", 40, "a \u{fffd}\n");
}

#[test]
fn a_line_stays_open_while_a_later_code_span_can_undo_its_emphasis() {
    check("*a\nb `c* d\ne` f", 40, "*a\nb `c* d e` f\n");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_result_does_not_depend_on_how_the_text_arrives(
        lines in prop::collection::vec(prop::sample::select(LINES), 0..12),
        width in 12..50_usize,
    ) {
        let source = lines.join("\n");
        let by_character = render(source.split_inclusive(|_| true), width);
        prop_assert_eq!(by_character, render([source.as_str()], width));
    }
}
