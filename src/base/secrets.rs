//! The secret values that Talaria was given, and their removal from text.

use std::borrow::Cow;

pub const MASK: &str = "[secret hidden by Talaria]";

/// Masking anything shorter would riddle ordinary text.
const MIN_LENGTH: usize = 8;
/// What people enter for servers that need no key.
const PLACEHOLDERS: &[&str] =
    &["lm-studio", "lmstudio", "not-needed", "placeholder", "sk-no-key-required"];
const SECRET_NAMES: &[&str] =
    &["key", "token", "secret", "passw", "authorization", "cookie", "credential"];

#[derive(Clone)]
pub struct Secrets {
    /// Longest first, so that a secret which contains another goes whole.
    values: Vec<String>,
    mask: &'static str,
}

/// Removes secrets from text that arrives in pieces.
pub struct Scrubber<'a> {
    secrets: &'a Secrets,
    held: String,
}

impl Default for Secrets {
    fn default() -> Self {
        Self { values: Vec::new(), mask: MASK }
    }
}

impl Secrets {
    /// Hides every one of `values`, secret or not. That suits a server's error messages, where
    /// hiding too much costs little and nothing is ever written back.
    pub fn hiding_all(values: impl IntoIterator<Item = String>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self { values, mask: "***" }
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
        let value = value.trim();
        let value = value.strip_prefix("Bearer ").unwrap_or(value);
        if value.len() >= MIN_LENGTH
            && !PLACEHOLDERS.contains(&value)
            && !self.values.iter().any(|known| known == value)
        {
            self.values.push(value.to_owned());
            self.values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        }
    }

    /// Adds the value of a variable or header whose name marks it as secret.
    pub fn add_if_named_so(&mut self, name: &str, value: &str) {
        let name = name.to_lowercase();
        if SECRET_NAMES.iter().any(|word| name.contains(word)) && !value.starts_with(['/', '~']) {
            self.add(value);
        }
    }

    pub fn add_from_url(&mut self, url: &str) {
        let Some(url) = url.contains(['@', '?']).then(|| url::Url::parse(url).ok()).flatten()
        else {
            return;
        };
        self.add(url.password().unwrap_or_default());
        for (name, value) in url.query_pairs() {
            self.add_if_named_so(&name, &value);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.values.iter().for_each(|value| self.add(value));
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.values.iter().any(|secret| text.contains(secret))
    }

    pub fn scrub<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.values {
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

    pub fn scrubber(&self) -> Scrubber<'_> {
        Scrubber { secrets: self, held: String::new() }
    }
}

impl Scrubber<'_> {
    /// The text that is now safe to pass on. An ending that may begin a secret is held back.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        self.secrets.scrub_in_place(&mut self.held);
        let secrets = &self.secrets.values;
        let earliest = self.held.len().saturating_sub(secrets.first().map_or(0, String::len));
        let begins_secret = |at: &usize| {
            let ending = self.held.get(*at..);
            ending.is_some_and(|ending| secrets.iter().any(|secret| secret.starts_with(ending)))
        };
        let safe = (earliest..self.held.len()).find(begins_secret);
        let rest = self.held.split_off(safe.unwrap_or(self.held.len()));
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
