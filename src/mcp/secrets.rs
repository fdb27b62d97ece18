//! Keeps the values of a server's variables, headers and URL out of what it says about failures.

use serde_json::Value;
use url::Url;

use super::Transport;
use crate::base::secrets::Secrets;

/// Hiding a value such as `1` or `on` would garble every message and protect nothing.
const SHORTEST: usize = 4;
/// The most characters of a failure that are shown.
pub const MAX_LINE: usize = 600;

pub fn of(transport: &Transport) -> Secrets {
    let mut values = Vec::new();
    match transport {
        Transport::Stdio { env, .. } => {
            for (_, value) in env {
                values.extend(value.lines().map(|line| line.trim().to_owned()));
                values.extend(parts_of_url(value));
            }
        }
        Transport::Http { url, headers } => {
            values.extend(parts_of_url(url));
            for (_, value) in headers {
                // Servers quote the token without its `Bearer`.
                values.extend(value.split_whitespace().last().map(str::to_owned));
                values.push(value.trim().to_owned());
            }
        }
        Transport::Unsupported(_) => {}
    }
    values.retain(|value| value.len() >= SHORTEST);
    Secrets::hiding_all(values.into_iter().flat_map(spellings))
}

fn parts_of_url(text: &str) -> Vec<String> {
    let Ok(url) = Url::parse(text) else {
        return Vec::new();
    };
    let query = url.query().unwrap_or_default();
    let values = query.split('&').filter_map(|pair| pair.split_once('='));
    let encoded = [url.username(), url.password().unwrap_or_default()];
    let encoded = encoded.into_iter().chain(values.map(|(_, value)| value));
    let mut parts = vec![query.to_owned()];
    for part in encoded {
        let pair = format!("={part}");
        let decoded = url::form_urlencoded::parse(pair.as_bytes());
        parts.extend(decoded.map(|(_, value)| value.into_owned()));
        parts.push(part.to_owned());
    }
    parts
}

/// `value` as it is, in a JSON string and in a URL.
fn spellings(value: String) -> [String; 3] {
    let json = Value::from(value.as_str()).to_string();
    let json = json.get(1..json.len() - 1).unwrap_or(&value).to_owned();
    let encoded = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    [value, json, encoded]
}
