//! The secret values that Talaria was given, and their removal from text.

mod issued;
mod recognise;

use std::borrow::Cow;

use serde_json::{Map, Value};
use url::form_urlencoded;

pub use self::issued::IssuedKeys;
pub use self::recognise::names_secret;

pub const MASK: &str = "[secret hidden by Talaria]";

const SCHEMES: [&str; 4] = ["bearer", "basic", "token", "bot"];

#[derive(Clone)]
pub struct Secrets {
    /// The longest come first, so that a secret which contains another is masked whole.
    values: Vec<String>,
    issued: IssuedKeys,
    mask: &'static str,
}

/// Removes secrets from text that arrives in pieces.
pub struct Scrubber<'a> {
    secrets: &'a Secrets,
    held: String,
}

impl Default for Secrets {
    fn default() -> Self {
        Self { values: Vec::new(), issued: IssuedKeys::default(), mask: MASK }
    }
}

impl Secrets {
    /// Hides every one of `values`, secret or not. That suits a server's error messages, where
    /// hiding too much costs little and nothing is ever written back.
    pub fn hiding_all(values: impl IntoIterator<Item = String>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self { values, issued: IssuedKeys::default(), mask: "***" }
    }

    /// Masks whatever is among `issued` at the time, and what is added to it later.
    pub fn following(issued: &IssuedKeys) -> Self {
        Self { issued: issued.clone(), ..Self::default() }
    }

    /// Masks before it cuts, so that no half of a secret is left.
    pub fn one_line(&self, text: &str, max_chars: usize) -> String {
        super::text::one_line(&self.scrub(text), max_chars)
    }

    /// Like [`Secrets::one_line`], for a text whose middle is left out.
    pub fn clip(&self, text: &str, max_bytes: usize) -> String {
        super::text::clip(&self.scrub(text), max_bytes).into_owned()
    }

    pub fn add(&mut self, value: &str) {
        let value = match value.trim().split_once(' ') {
            Some((scheme, rest)) if SCHEMES.contains(&&*scheme.to_lowercase()) => rest.trim(),
            _ => value.trim(),
        };
        if recognise::may_be_secret(value) {
            // Output and URLs may spell it with escapes.
            let in_json = Value::from(value).to_string();
            self.insert(value);
            self.insert(&in_json[1..in_json.len() - 1]);
            self.insert(&form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>());
        }
    }

    /// Adds the value of a variable or header whose name marks it as secret. Of a URL, whatever its
    /// name, only the credentials are added.
    pub fn add_if_named_so(&mut self, name: &str, value: &str) {
        if value.contains("://") && url::Url::parse(value).is_ok() {
            self.add_from_url(value);
        } else if recognise::names_secret(name) && !recognise::is_path(value) {
            self.add(value);
        }
    }

    pub fn add_from_url(&mut self, url: &str) {
        // A URL holds credentials only before an `@` or in its query.
        if !url.contains(['@', '?']) {
            return;
        }
        let Ok(url) = url::Url::parse(url) else {
            return;
        };
        let password = match url.password() {
            Some(password) => password,
            // Git hosts take a token in the place of the user's name.
            None if recognise::is_token(url.username()) => url.username(),
            None => "",
        };
        self.add(password);
        // The parser of forms undoes percent-encoding, once its own special characters are escaped.
        let escaped = password.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
        form_urlencoded::parse(escaped.as_bytes()).for_each(|(decoded, _)| self.add(&decoded));
        for (name, value) in url.query_pairs() {
            self.add_if_named_so(&name, &value);
        }
    }

    /// Adds what a program is given as `--token X`, `--token=X`, `TOKEN=X` or `Authorization: X`.
    pub fn add_from_arguments(&mut self, arguments: &[String]) {
        // The previous argument, if that was a flag that may take this one as its value.
        let mut flag = "";
        for argument in arguments {
            if argument.starts_with('-') && !argument.contains('=') {
                flag = argument;
                continue;
            }
            match argument.split_once(['=', ':']) {
                Some((name, value))
                    if !value.starts_with("//") && !recognise::names_secret(flag) =>
                {
                    self.add_if_named_so(name, value.trim())
                }
                _ => self.add_if_named_so(flag, argument),
            }
            flag = "";
        }
    }

    /// Some gateways take an upstream key in the body of a request.
    pub fn add_from_fields(&mut self, fields: &Map<String, Value>) {
        for (name, value) in fields {
            match value {
                Value::String(text) => self.add_if_named_so(name, text),
                Value::Object(inner) => self.add_from_fields(inner),
                _ => {}
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.values.iter().for_each(|value| self.insert(value));
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.issued.occur_in(text) || self.values.iter().any(|secret| text.contains(secret))
    }

    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for secret in self.issued.read().iter().chain(&self.values) {
            if text.contains(secret) {
                text = Cow::Owned(text.replace(secret, self.mask));
            }
        }
        text
    }

    pub fn scrub_in_place(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.scrub(text) {
            *text = clean;
        }
    }

    pub fn scrub_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.scrub_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_json(field)),
            _ => {}
        }
    }

    /// The offset from which the rest of `text` may be the start of a secret, or else its length.
    pub fn possible_start(&self, text: &str) -> usize {
        let issued = self.issued.read();
        let all = || issued.iter().chain(&self.values);
        let earliest = text.len().saturating_sub(all().map(String::len).max().unwrap_or(0));
        let begins_secret = |at: &usize| {
            text.get(*at..).is_some_and(|ending| all().any(|secret| secret.starts_with(ending)))
        };
        (earliest..text.len()).find(begins_secret).unwrap_or(text.len())
    }

    pub fn scrubber(&self) -> Scrubber<'_> {
        Scrubber { secrets: self, held: String::new() }
    }

    fn insert(&mut self, value: &str) {
        if !self.values.iter().any(|known| known == value) {
            self.values.push(value.to_owned());
            self.values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        }
    }
}

impl Scrubber<'_> {
    /// The text that is now safe to pass on. An ending that may begin a secret is held back.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        self.secrets.scrub_in_place(&mut self.held);
        let rest = self.held.split_off(self.secrets.possible_start(&self.held));
        std::mem::replace(&mut self.held, rest)
    }

    pub fn finish(self) -> String {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_and_urls_give_up_their_secrets_alone() {
        let arguments = [
            "--api-key",
            "first-1234",
            "--token=second-1234",
            "-H",
            "Authorization: Bearer third-1234",
            "db://u:p%40ss-1234@host/name",
            "--auth",
            "--read-only",
        ];
        let mut secrets = Secrets::default();
        secrets.add_from_arguments(&arguments.map(String::from));
        secrets.add_if_named_so("TOKEN_SERVER", "https://auth.example/token");
        let clean = secrets.scrub("first-1234 second-1234 third-1234 p@ss-1234 p%40ss-1234 --read-only https://auth.example/token");
        assert_eq!(
            clean,
            format!("{}--read-only https://auth.example/token", format!("{MASK} ").repeat(5))
        );
    }

    #[test]
    fn a_token_in_the_place_of_a_users_name_is_a_secret() {
        let mut secrets = Secrets::default();
        secrets.add_from_url("https://token-0123456789abcdef@host/path");
        secrets.add_from_url("https://build.team1@host/name");
        assert_eq!(
            secrets.scrub("token-0123456789abcdef build.team1"),
            format!("{MASK} build.team1")
        );
    }

    #[test]
    fn a_secret_is_removed_wherever_the_stream_is_split() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer sk-0123456789");
        let text = "é sk-0123456789 and sk-01";
        for split in (0..text.len()).filter(|at| text.is_char_boundary(*at)) {
            let mut scrubber = secrets.scrubber();
            let clean =
                scrubber.push(&text[..split]) + &scrubber.push(&text[split..]) + &scrubber.finish();
            assert_eq!(clean, format!("é {MASK} and sk-01"));
        }
    }
}
