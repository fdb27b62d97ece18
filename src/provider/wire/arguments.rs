//! Tool arguments as models write them. Slips of form are mended; missing text is never made up.

use serde_json::Value;

const MAX_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum BadArguments {
    CutOff,
    /// The text is over 8 MiB.
    TooLarge,
    Invalid(String),
}

/// The text of a JSON object: `raw` itself if it is one already, and `{}` if it is blank.
pub fn parse_arguments(raw: &str) -> Result<String, BadArguments> {
    if raw.len() > MAX_BYTES {
        return Err(BadArguments::TooLarge);
    }
    let mut text = raw.to_owned();
    // A second and third round undo double encoding.
    for _ in 0..3 {
        if text.trim().is_empty() {
            return Ok("{}".into());
        }
        let parsed = serde_json::from_str(&text).or_else(|_| {
            text = mend(unfenced(&text));
            serde_json::from_str(&text)
        });
        match parsed {
            Ok(Value::Object(_)) => return Ok(text),
            Ok(Value::Null) => return Ok("{}".into()),
            Ok(Value::String(inner)) => text = inner,
            Ok(_) => break,
            Err(error) if error.is_eof() => return Err(BadArguments::CutOff),
            Err(error) => return Err(BadArguments::Invalid(error.to_string())),
        }
    }
    Err(BadArguments::Invalid("expected a JSON object".into()))
}

fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let Some(code) = text.strip_prefix("```") else {
        return text;
    };
    let code = code.trim_start_matches(|c: char| c == '`' || c.is_ascii_alphabetic());
    code.trim_end_matches('`').trim()
}

/// Escapes control characters in strings, and drops trailing commas.
fn mend(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut in_string = false;
    let mut escaped = false;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' => in_string = !in_string,
            '\0'..' ' if in_string => {
                mended.push_str(&format!("\\u{:04x}", u32::from(c)));
                continue;
            }
            ',' if !in_string && chars.as_str().trim_start().starts_with(['}', ']']) => continue,
            _ => {}
        }
        mended.push(c);
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_of_form_are_mended() {
        for (raw, expected) in [
            (" {\"a\": 1.50} ", " {\"a\": 1.50} "),
            (" \n", "{}"),
            ("null", "{}"),
            ("```json\n{\"a\":\"```\"}\n```", "{\"a\":\"```\"}"),
            (r#"{"a":[1, ],"b":"\",}",}"#, r#"{"a":[1 ],"b":"\",}"}"#),
            ("{\"a\":\"x\ny\"}", r#"{"a":"x\u000ay"}"#),
            (r#""{\"a\":1}""#, r#"{"a":1}"#),
        ] {
            assert_eq!(parse_arguments(raw).as_deref(), Ok(expected), "{raw}");
        }
    }

    #[test]
    fn no_cut_is_ever_completed() {
        let whole = "{\"a\": [1.5, true, {\"b\": null}], \"c\": \"é\\n\\u00e9\n}\",}";
        assert!(parse_arguments(whole).is_ok());
        for (end, _) in whole.char_indices().skip(1) {
            assert_eq!(parse_arguments(&whole[..end]), Err(BadArguments::CutOff), "{end}");
        }
    }

    #[test]
    fn other_values_deep_nesting_and_oversize_text_are_refused() {
        for raw in ["[1]", "7", "{a:1}", "{}{}", &"{\"a\":".repeat(100_000)] {
            assert!(matches!(parse_arguments(raw), Err(BadArguments::Invalid(_))));
        }
        assert_eq!(parse_arguments(&" ".repeat(MAX_BYTES + 1)), Err(BadArguments::TooLarge));
    }
}
