use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

fn file(bytes: impl AsRef<[u8]>) -> TextFile {
    TextFile::decode(bytes.as_ref().to_vec()).unwrap()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[track_caller]
fn check(before: impl AsRef<[u8]>, old: &str, new: &str, after: impl AsRef<[u8]>) {
    let patched = file(before).patch(old, new, false).unwrap().file;
    let show = |bytes: &[u8]| bytes.escape_ascii().to_string();
    assert_eq!(show(patched.bytes()), show(after.as_ref()));
}

#[track_caller]
fn refused(before: impl AsRef<[u8]>, old: &str, new: &str, reason: &str) {
    let error = file(before).patch(old, new, false).unwrap_err();
    assert!(error.contains(reason) && error.len() < 12_000, "{error}");
}

#[test]
fn new_text_takes_the_line_ends_of_its_place() {
    check("a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n");
    check("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    check("a\rb\r", "a\n", "x\ny\n", "x\ry\rb\r");
    check("a\nb\n", "a", "x\r\ny", "x\ny\nb\n");
    check("a\nb\r\nc\n", "a\nb\nc", "a\nB\nc", "a\nB\r\nc\n");
    check("a\nb\r\nc\n", "b", "b\nx", "a\nb\r\nx\r\nc\n");
    check("1\r2\nb\n", "1", "0\n1", "0\n1\r2\nb\n");
    check("a", "a", "a\r\nb", "a\r\nb");
}

#[test]
fn a_crlf_is_never_split() {
    check("a\r\nb\r\n", "\nb", "", "a\r\n");
    check("a\r\nb\r\n", "a\r", "x\r", "x\r\nb\r\n");
    check("a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n");
}

#[test]
fn bytes_that_would_not_survive_encoding_stay() {
    check(b"\xEF\xBB\xBFa\n", "a", "b", b"\xEF\xBB\xBFb\n");
    check(b"\xA9 caf\xE9 a\n", "caf\u{e9} a", "th\u{e9}", b"\xA9 th\xE9\n");
    check(b"\xC3\xA9 1\xFF2\n", "1\u{fffd}2", "3\u{fffd}4", b"\xC3\xA9 3\xFF4\n");
    check(b"\xFF\xFE\0\xD8a\0!", "a", "bc", b"\xFF\xFE\0\xD8b\0c\0!");
    check(b"\xFE\xFF\0a\xD8\0!", "a", "b", b"\xFE\xFF\0b\xD8\0!");
    // Shift_JIS has two sequences for this sign, and encoders pick the other.
    let prose = SHIFT_JIS.encode("これは日本語の文章です。\n").0;
    let with = |tail: &[u8]| [&prose, tail].concat();
    check(with(b"a\x87\x90b"), "a≒b", "c≒d", with(b"c\x87\x90d"));
    // The second byte of this character is a backslash's.
    refused(with(b"\x95\x5C"), "\\", "/", "not found");
    refused(with(b"a"), "a", "¥", "Shift_JIS, has no '¥'");
}

#[test]
fn what_cannot_be_encoded_is_refused() {
    refused(b"caf\xE9 au lait\n", "lait", "漢", "has no '漢'");
    refused(b"\xC3\xA9 \xFF a", "a", "\u{fffd}", "would lose them");
    refused(b"\xC3\xA9\xC3\xA9 \xC3-\xA9", "-", "", "garble");
    assert!(file(b"caf\xE9 au lait").rewrite("😀").is_err());
}

#[test]
fn a_match_must_be_unique() {
    refused("x\ny\nx\n", "x", "z", "2 places, at lines 1, 3");
    refused("aaa", "aa", "b", "2 places, at line 1.");
    refused("a\nb\n-\na\r\nb\r\n", "a\nb", "c", "lines 1, 4");
    refused(" a\n a\n a\n", "a\na", "b", "indentation is ignored, at lines 1, 2");
    refused("x\n".repeat(99), "x", "y", "more than 10");
    refused("a", "", "b", "empty");
    refused("a", "a", "a", "the same");
    refused("a\r\n", "a\r\n", "a\n", "would change nothing");
}

#[test]
fn replace_all_suits_each_place() {
    for (before, after) in [
        ("-\na\nb\na\r\nb\r\n", "-\na\nc\na\r\nc\r\n"),
        ("-\n a\n b\n\ta\n\tb", "-\n a\n c\n\ta\n\tc"),
    ] {
        let patched = file(before).patch("a\nb", "a\nc", true).unwrap();
        assert_eq!(patched.file.text(), after);
        assert_eq!((patched.replacements, patched.first_line), (2, 2));
    }
}

#[test]
fn the_replacement_is_indented_like_the_region() {
    check("    a\n      b\n", "a\n  b", "a\n  b\n    c\nd", "    a\n      b\n        c\n    d\n");
    check("\ta\r\n\t\tb\r\n", "a\n    b\n", "a\n        c\n", "\ta\r\n\t\t\tc\r\n");
    check("a\n    b\n", "a\n  b", "a\n  b\n    c", "a\n    b\n        c\n");
    check("\t\ta\n", "    a", "    a\n        b\nc", "\t\ta\n\t\t\tb\n\tc\n");
    check("    a\n", "\ta", "\ta\n\t\tb", "    a\n        b\n");
    check("\ta\n\t\n\tb", "a\n\nb\n", "a\n\nc\n", "\ta\n\n\tc");
    check("a\nb", "b\n", "c\n", "a\nc");
}

#[test]
fn unclear_indentation_is_refused() {
    refused("if a:\n  b\nc\n", "if a:\n  b\n  c", "x", "unclear");
    refused("  a\n    b\n", "a\nb", "a\nc", "1|  a\n2|    b");
    refused("a\nb\n", "  a\n  b", "  a\nb", "unclear");
    refused("\ta\n\t\tb\n", "a\n    b", "a\n  b", "unclear");
    refused("  xa\n  b\n", "a\nb", "c", "not found");
}

#[test]
fn a_miss_shows_the_nearest_text() {
    let code = "fn one() {}\n\nfn total(items: &[u32]) {\n    items.sum()\n}\n";
    refused(code, "fn total(item: &[u32]) {", "x", "3|fn total(items: &[u32]) {");
    refused(code, "&[u32]) {\n    item.sum()", "x", "differs: item.sum()");
    refused(code, "3|fn total(\n4|    items", "x", "line numbers");
    refused(code, "sum()\\n}", "x", "backslash");
    refused(code, "zzzz", "fn total(items: &[u32])", "already at line 3");
    refused(code, "zzzz", "x", "Nothing in the file resembles");
    let filler = "é, ".repeat(100_000);
    let line = format!("{filler}needle = 1;{filler}");
    refused(line, "needle = 2;", "x", "needle = 1;");
}

#[test]
fn binary_files_are_told_from_text() {
    let utf32 = b"\xFF\xFE\0\0a\0\0\0";
    let numbers = b"\x01\0\x02\0\x03\0\x04\0";
    for bytes in [&b"a\0b"[..], b"\x89\x01\x02\xF3\x04", utf32, numbers] {
        assert_eq!(TextFile::decode(bytes.to_vec()), Err(Binary(bytes.to_vec())));
    }
    assert_eq!(file("").text(), "");
    assert_eq!(file("\x1b[1m\x07").text(), "\x1b[1m\x07");
    assert_eq!(file(utf16("no mark", u16::to_le_bytes)).text(), "no mark");
}

#[test]
fn rewriting_keeps_the_form_and_the_unchanged_lines() {
    let before = file(b"\xEF\xBB\xBFa\xFF\r\nb\nc\r\n");
    let after = before.rewrite("new\na\u{fffd}\nb\nC").unwrap();
    assert_eq!(after.bytes(), b"\xEF\xBB\xBFnew\r\na\xFF\r\nb\nC");
    for text in ["\u{feff}a", "\u{feff}\u{feff}a"] {
        assert_eq!(file(text).rewrite("\u{feff}a").unwrap(), file(text));
    }
    assert_eq!(file("").rewrite("a\r\n").unwrap().bytes(), b"a\r\n");
}

#[test]
fn editors_buffers_are_compared_as_editors_read_files() {
    let wide = utf16("\u{feff}é\r\n", u16::to_be_bytes);
    for (bytes, hazard, clean, dirty) in [
        ("é\n".as_bytes(), None, "é\n", "è\n"),
        (b"a\r\n", Some("CRLF line ends"), "a\n", "a\n\n"),
        (b"a\rb", Some("CR line ends"), "a\nb", "ab"),
        (b"\xEF\xBB\xBFa", Some("a byte order mark"), "a", "b"),
        (b"caf\xE9 x", Some("an encoding other than UTF-8"), "caf\u{fffd} x", "caf x"),
        (b"\xC3\xA9\xFF", Some("bytes that are not valid UTF-8"), "Ã©ÿ", "Ã©ÿ!"),
        (&wide, Some("UTF-16 encoding"), "é\n", "è\n"),
    ] {
        let file = file(bytes);
        assert_eq!(file.editor_hazard(), hazard);
        assert!(file.matches_buffer(clean) && !file.matches_buffer(dirty), "{clean}");
    }
}

#[test]
fn numbered_text_is_recognised() {
    for text in ["1|a\n2|b", "  9|a\r\n 10|\r\n", "4|a\n5|b\n6|c\n[more]"] {
        assert!(looks_numbered(text), "{text}");
    }
    for text in ["", "1|a", "1|a\n3|b", "|1|a|\n|2|b|", "a\nb\n1|c\n2|d"] {
        assert!(!looks_numbered(text), "{text}");
    }
}

type Encode = fn(&str) -> Vec<u8>;

/// Encoders, each with enough prose for its encoding to be recognised.
fn forms() -> impl Strategy<Value = (Encode, &'static str)> {
    let forms: [(Encode, &str); 10] = [
        (|s| s.into(), "é漢😀"),
        (|s| format!("\u{feff}{s}").into(), "é漢😀"),
        (|s| utf16(&format!("\u{feff}{s}"), u16::to_le_bytes), "é漢😀"),
        (|s| utf16(&format!("\u{feff}{s}"), u16::to_be_bytes), "é漢😀"),
        (|s| WINDOWS_1252.encode(s).0.into(), "le café de la forêt était fermé"),
        (|s| WINDOWS_1251.encode(s).0.into(), "это обычный русский текст"),
        (|s| SHIFT_JIS.encode(s).0.into(), "これは日本語の表示です"),
        (|s| GBK.encode(s).0.into(), "这是一个简体中文的句子，我们用它来测试"),
        (|s| BIG5.encode(s).0.into(), "這是一個繁體中文的句子，我們用它來測試"),
        (|s| EUC_KR.encode(s).0.into(), "이것은 한국어 문장입니다"),
    ];
    select(forms.to_vec())
}

fn line_end() -> impl Strategy<Value = &'static str> {
    select(&["\n", "\r\n", "\r"][..])
}

/// Pieces that are apt to meet badly.
fn junk() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] = &[
        b"a",
        b"b",
        b" ",
        b"\t",
        b"\n",
        b"\r",
        b"\xC3\xA9",
        b"\xE6\xBC",
        b"\xFF",
        b"\xFE",
        b"\x81",
        b"\xD8",
        b"\x88\x62",
    ];
    prop::collection::vec(select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_edit_changes_only_its_own_bytes(
        (encode, prose) in forms(),
        before in prop::collection::vec(line_end(), 0..20),
        after in prop::collection::vec(line_end(), 0..4),
        end in select(&["\n", "\r\n"][..]),
    ) {
        let block = |ends: &[&str]| String::from_iter(ends.iter().flat_map(|end| [prose, end]));
        let text = |middle: &str| format!("{}{middle}{end}{}{prose}", block(&before), block(&after));
        let original = file(encode(&text(&format!("{prose} 1{end}2"))));
        let wanted = text(&format!("{prose} 3{end}{prose}{end}4"));
        let patched = original.patch("1\n2", &format!("3\n{prose}\n4"), false).unwrap();
        prop_assert_eq!(patched.file.bytes(), encode(&wanted));
        prop_assert_eq!(patched.first_line as usize, before.len() + 1);
        prop_assert_eq!(&original.rewrite(&ends::to_lf(original.text())).unwrap(), &original);
    }

    #[test]
    fn any_bytes_around_a_match_stay(before in junk(), after in junk()) {
        let with = |middle: &[u8]| [b"x", &before[..], middle, &after[..]].concat();
        let patched = file(with(b" <old> ")).patch("<old>", "<newer>", false).unwrap();
        prop_assert_eq!(patched.file.bytes(), with(b" <newer> "));
    }

    #[test]
    fn any_edit_is_refused_or_does_what_it_says(
        bytes in junk(),
        old in "[ab \t\r\né\u{fffd}]{0,4}",
        new in "[ab \t\r\né\u{fffd}]{0,6}",
        replace_all: bool,
    ) {
        let Ok(file) = TextFile::decode(bytes) else { return Ok(()) };
        prop_assert_eq!(&file.rewrite(file.text()).unwrap(), &file);
        let ink = |text: &str| text.replace([' ', '\t', '\r', '\n'], "");
        if let Ok(rewritten) = file.rewrite(&new) {
            prop_assert_eq!(ink(rewritten.text()), ink(&new));
        }
        let (text, lf_old) = (ends::to_lf(file.text()), ends::to_lf(&old));
        if let Ok(patched) = file.patch(&old, &new, replace_all) && text.contains(&*lf_old) {
            prop_assert_eq!(ink(patched.file.text()), ink(&text.replace(&*lf_old, &new)));
            prop_assert!(replace_all || text.find(&*lf_old) == text.rfind(&*lf_old));
        }
    }

    #[test]
    fn reindenting_gives_what_an_exact_patch_would(
        depths in prop::collection::vec(0..4_usize, 1..6),
        base in 1..3_usize,
        ours in select(&["  ", "    ", "\t"][..]),
        theirs in select(&["  ", "    ", "\t"][..]),
        end in line_end(),
    ) {
        let render = |depths: &[usize], unit: &str, base: usize, end: &str| -> String {
            let line = |(n, depth)| format!("{}line {n}{end}", unit.repeat(base + depth));
            [0, 1].iter().chain(depths).enumerate().map(line).collect()
        };
        let (old, new) = (render(&[], ours, 0, "\n"), render(&depths, ours, 0, "\n"));
        // An exact match, even from the middle of an indentation, is taken as it is.
        prop_assume!(!render(&[], theirs, base, "\n").contains(&old));
        check(render(&[], theirs, base, end), &old, &new, render(&depths, theirs, base, end));
    }
}
