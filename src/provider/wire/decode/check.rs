//! What must hold for any stream, for tests and for fuzzing.

use serde_json::json;

use super::*;

/// Also checks that the deltas add up to the reply.
pub fn decode_chunks<'a>(
    mode: ApiMode,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Reply, ErrorKind> {
    decode_with(Decoder::new(mode, &Quirks::default(), tools().into()), chunks)
}

fn tools() -> [ToolSpec; 2] {
    let parameters =
        json!({ "properties": { "path": { "type": "string" }, "n": { "type": "integer" } } });
    ["read", "write"].map(|name| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: parameters.clone(),
    })
}

fn decode_with<'a>(
    mut decoder: Decoder,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Reply, ErrorKind> {
    let mut deltas = Vec::new();
    for chunk in chunks {
        decoder.push(chunk, &mut deltas).map_err(|error| error.kind)?;
    }
    let reply = decoder.finish(&mut deltas).map_err(|error| error.kind)?;
    let mut content = String::new();
    let mut reasoning = String::new();
    for delta in deltas {
        match delta {
            Delta::Text(text) => content += &text,
            Delta::Thought(text) => reasoning += &text,
        }
    }
    assert_eq!((&content, &reasoning), (&reply.message.content, &reply.message.reasoning));
    Ok(reply)
}

/// Checks that `bytes` decode the same in every format, wherever reads split them.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let size = bytes.len() % 16 + 1;
    for &mode in ApiMode::ALL {
        assert_eq!(decode_chunks(mode, [bytes]), decode_chunks(mode, bytes.chunks(size)));
    }
}

/// Checks that a model's `text` reads the same wherever it is split: as it is, as a guided reply,
/// and after a template has opened a think block.
pub fn fuzz_text(text: &str) {
    let event = |choice| format!("data: {}\n\n", json!({ "choices": [choice] }));
    let finish = if text.len().is_multiple_of(4) { "length" } else { "stop" };
    let chars = Vec::from_iter(text.chars());
    let preparations: [fn(&mut Decoder); 3] =
        [|_| {}, |decoder| decoder.expect_guided(&tools()), Decoder::expect_thought];
    for prepare in preparations {
        let [whole, split] = [chars.len().max(1), text.len() % 7 + 1].map(|size| {
            let mut decoder =
                Decoder::new(ApiMode::ChatCompletions, &Quirks::default(), tools().into());
            prepare(&mut decoder);
            let pieces = chars.chunks(size).map(String::from_iter);
            let mut body: String =
                pieces.map(|piece| event(json!({ "delta": { "content": piece } }))).collect();
            body += &event(json!({ "finish_reason": finish }));
            decode_with(decoder, [body.as_bytes()])
        });
        assert_eq!(whole, split);
    }
}
