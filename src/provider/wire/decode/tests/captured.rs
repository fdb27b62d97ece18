//! Streams recorded from real servers.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

fn captures() -> Vec<(String, ApiMode, Vec<u8>)> {
    let mut captures = Vec::new();
    for server in ["llama", "ollama"] {
        let folder = format!("{}/tests/fixtures/streams/{server}", env!("CARGO_MANIFEST_DIR"));
        for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            let Some(name) = name.strip_suffix(".sse") else {
                continue;
            };
            let mode = match name.split('-').next() {
                Some("chat") => ChatCompletions,
                Some("responses") => Responses,
                _ => AnthropicMessages,
            };
            captures.push((format!("{server}/{name}"), mode, std::fs::read(file.path()).unwrap()));
        }
    }
    captures.sort_by(|a, b| a.0.cmp(&b.0));
    captures
}

#[test]
fn each_case_decodes_alike_in_all_three_formats() {
    for (name, mode, body) in captures() {
        let (server, case) = (name.split_once('/').unwrap().0, name.split_once('-').unwrap().1);
        let result = decode_chunks(mode, [&body[..]]);
        let outline = outline(&result);
        let expected = match (server, case) {
            (_, "text") => "Hello!",
            (_, "result") => "The magic word in the file secret.txt is pelican.",
            (_, "reasoning") => "[ 2+3=5  ]The answer is 5.",
            (_, "silent-overflow") => "",
            (_, "overflow-midstream") => {
                assert!(outline.starts_with("You can't") && outline.ends_with("!Length"));
                continue;
            }
            // llama.cpp's Responses streams give no sign of a cut.
            ("llama", "length") if mode == Responses => "Once upon a time, in a small",
            ("llama", "cut") if mode == Responses => r#"read_file({"path)"#,
            ("llama", "length") => "Once upon a time, in a small !Length",
            ("llama", "cut") => r#"read_file({"path) !Length"#,
            ("llama", "tool1") => r#"read_file({"path": "src/main.rs"})"#,
            ("llama", "tool2") => r#"read_file({"path": "a.txt"}) read_file({"path": "b.txt"})"#,
            (_, "length") => "Once upon a time, in the heart !Length",
            (_, "tool1") => r#"read_file({"path":"/home/user/src/main.rs"})"#,
            (_, "tool2") => {
                r#"read_file({"path":"/home/user/a.txt"}) read_file({"path":"/home/user/b.txt"})"#
            }
            _ => panic!("no expectation for {name}"),
        };
        assert_eq!(outline, expected, "{name}");
        let Reply { message, usage, .. } = result.unwrap();
        assert!(message.tool_calls.iter().all(|call| !call.id.is_empty()));
        let usage = usage.unwrap();
        if case == "cut" {
            assert_eq!((usage.input, usage.output, usage.cache_read), (224, 19, 211));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chunking_changes_nothing(sizes in prop::collection::vec(1..200_usize, 1..8)) {
        for (_, mode, body) in captures() {
            let mut rest = &body[..];
            let chunks = sizes.iter().cycle().map_while(|&size| {
                rest.split_off(..size.min(rest.len())).filter(|chunk| !chunk.is_empty())
            });
            prop_assert_eq!(decode_chunks(mode, chunks), decode_chunks(mode, [&body[..]]));
        }
    }

    #[test]
    fn a_dropped_stream_never_passes_for_another_reply(cut: Index) {
        for (_, mode, body) in captures() {
            let dropped = outline(&decode_chunks(mode, [&body[..cut.index(body.len())]]));
            let whole = outline(&decode_chunks(mode, [&body[..]]));
            prop_assert!(dropped == "Transient" || dropped == whole, "{dropped}");
        }
    }
}
