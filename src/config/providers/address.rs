//! Base URLs: where they come from, and what can be told from them.

use url::{Host, Url};

use crate::config::Variables;

const OLLAMA_PORT: u16 = 11434;

pub fn is_local_url(url: &str) -> bool {
    match Url::parse(url).ok().as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => {
            !name.contains('.')
                || [".localhost", ".local", ".lan", ".internal"]
                    .iter()
                    .any(|end| name.ends_with(end))
        }
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unique_local(),
        None => false,
    }
}

/// An address from the variable that the vendor's own tools read.
pub(super) fn vendor_url(provider: &str, vars: &Variables) -> Option<String> {
    match provider {
        "anthropic" => vars.get("ANTHROPIC_BASE_URL").map(String::from),
        "openai" => vars.get("OPENAI_BASE_URL").map(String::from),
        "azure" => vars.get("AZURE_OPENAI_ENDPOINT").map(|url| {
            format!("{}/openai/v1", url.trim_end_matches('/').trim_end_matches("/openai/v1"))
        }),
        "bedrock" => bedrock_url(vars, "anthropic"),
        "bedrock-openai" => bedrock_url(vars, "openai/v1"),
        "foundry" => vars.get("ANTHROPIC_FOUNDRY_BASE_URL").map(String::from).or_else(|| {
            let resource = host_label(vars.get("ANTHROPIC_FOUNDRY_RESOURCE")?)?;
            Some(format!("https://{resource}.services.ai.azure.com/anthropic"))
        }),
        "ollama" => vars.get("OLLAMA_HOST").map(ollama_url),
        _ => None,
    }
}

fn bedrock_url(vars: &Variables, path: &str) -> Option<String> {
    let region = host_label(vars.get("AWS_REGION").or(vars.get("AWS_DEFAULT_REGION"))?)?;
    Some(format!("https://bedrock-mantle.{region}.api.aws/{path}"))
}

/// `text`, if it can be part of a host's name and so cannot lead a key to another host.
fn host_label(text: &str) -> Option<&str> {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-').then_some(text)
}

pub fn checked_url(url: &str, what: &str) -> Result<String, String> {
    match Url::parse(url.trim()) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => Ok(url.trim().to_owned()),
        _ => Err(format!(
            "{what} must be a full http or https URL, such as http://localhost:8080/v1"
        )),
    }
}

pub fn same_origin(a: &str, b: &str) -> bool {
    matches!((Url::parse(a), Url::parse(b)), (Ok(a), Ok(b)) if a.origin() == b.origin())
}

/// `OLLAMA_HOST` also tells the server where to listen, so it may name every address at once.
fn ollama_url(setting: &str) -> String {
    let (scheme, address) = match setting.split_once("://") {
        Some((scheme, address)) => (scheme, address.to_owned()),
        None if setting.parse::<std::net::Ipv6Addr>().is_ok() => {
            ("http", format!("[{setting}]:{OLLAMA_PORT}"))
        }
        None if setting.ends_with(']') || !setting.contains(':') => {
            ("http", format!("{setting}:{OLLAMA_PORT}"))
        }
        None => ("http", setting.to_owned()),
    };
    let port = ["0.0.0.0:", "[::]:", ":"].iter().find_map(|any| address.strip_prefix(any));
    match port {
        Some(port) => format!("{scheme}://localhost:{port}"),
        None => format!("{scheme}://{address}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_ollama_host_gives_an_address_to_connect_to() {
        for (setting, expected) in [
            ("0.0.0.0", "http://localhost:11434"),
            ("::", "http://localhost:11434"),
            ("[::]:9", "http://localhost:9"),
            (":9", "http://localhost:9"),
            ("http://0.0.0.0:9", "http://localhost:9"),
            ("::1", "http://[::1]:11434"),
            ("[::1]", "http://[::1]:11434"),
            ("box", "http://box:11434"),
            ("box:9", "http://box:9"),
            ("https://box.test", "https://box.test"),
        ] {
            assert_eq!(ollama_url(setting), expected);
        }
    }
}
