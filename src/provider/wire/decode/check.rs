//! What must hold for any stream, for tests and for fuzzing.

use serde_json::json;

use super::*;

/// Also checks that the deltas add up to the reply.
pub fn decode_chunks<'a>(
    mode: ApiMode,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Reply, ErrorKind> {
    let parameters =
        json!({ "properties": { "path": { "type": "string" }, "n": { "type": "integer" } } });
    let tools = ["read", "write"].map(|name| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: parameters.clone(),
    });
    let mut decoder = Decoder::new(mode, &Quirks::default(), &tools);
    let mut deltas = Vec::new();
    for chunk in chunks {
        decoder.push(chunk, &mut deltas).map_err(|error| error.kind)?;
    }
    let reply = decoder.finish(&mut deltas).map_err(|error| error.kind)?;
    let (mut content, mut reasoning) = (String::new(), String::new());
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
