//! Which names announce a secret, and which values can be one. Masking a common word would corrupt
//! every text that has it, and protect nothing.

use std::path::Path;

const MIN_LENGTH: usize = 8;
const MAX_WORD_LENGTH: usize = 13;

const SECRET_WORDS: &str =
    "key keys pass pwd pat auth authorization bearer cookie credential credentials secrets";
const SECRET_ENDINGS: &str =
    "apikey accesskey secretkey privatekey token secret password passwd passphrase";
/// A name that ends in one of these says something about a secret, and does not hold it.
const DESCRIPTORS: &str = "url uri endpoint host path file dir name header type method mode provider user username prefix region scope scopes";
/// A placeholder has at least one of these words, and otherwise only `FILLER_WORDS`.
const PLACEHOLDER_WORDS: &str = "no not none null empty dummy placeholder example your change changeme replace insert \
    unused any anything lm lmstudio ollama local default";
const FILLER_WORDS: &str = "sk api key token password needed required used set here me goes this it studio value openai a is";

pub fn names_secret(name: &str) -> bool {
    let words = words(name);
    let is_secret = |word: &String| {
        is_among(word, SECRET_WORDS)
            || SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
    };
    words.iter().any(is_secret) && !words.last().is_some_and(|last| is_among(last, DESCRIPTORS))
}

pub fn may_be_secret(value: &str) -> bool {
    value.len() >= MIN_LENGTH && !is_ordinary_word(value) && !is_placeholder(value)
}

/// Whether a URL's user is too long and too odd to be anyone's name.
pub fn is_token(user: &str) -> bool {
    const MIN_TOKEN_LENGTH: usize = 20;
    user.len() >= MIN_TOKEN_LENGTH && user.contains(|c: char| c.is_ascii_digit())
}

/// A key may start with a slash too, but then it names nothing on this machine.
pub fn is_path(value: &str) -> bool {
    let top = Path::new(value).ancestors().filter(|folder| folder.parent().is_some()).last();
    value.starts_with("~/")
        || value.starts_with("./")
        || Path::new(value).has_root() && top.is_some_and(Path::exists)
}

fn is_ordinary_word(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let vowels = lower.matches(['a', 'e', 'i', 'o', 'u', 'y']).count();
    value.len() <= MAX_WORD_LENGTH
        && value.bytes().all(|byte| byte.is_ascii_alphabetic())
        && words(value).len() == 1
        && vowels * 5 >= value.len()
        && !lower.contains("secret")
}

fn is_placeholder(value: &str) -> bool {
    let is_bracketed = value.starts_with('<') && value.ends_with('>')
        || value.starts_with("${") && value.ends_with('}');
    let words = words(value);
    let is_telling =
        |word: &String| is_among(word, PLACEHOLDER_WORDS) || word.bytes().all(|byte| byte == b'x');
    is_bracketed
        || words.iter().any(is_telling)
            && words.iter().all(|word| is_telling(word) || is_among(word, FILLER_WORDS))
}

/// The words of `name` in lower case, split at punctuation and where camel case starts a word.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_their_words() {
        for name in [
            "GITHUB_TOKEN",
            "x-api-key",
            "apiKey",
            "PGPASSWORD",
            "Authorization",
            "DB_PASS",
            "--client-secret",
        ] {
            assert!(names_secret(name), "{name}");
        }
        for name in [
            "MAX_TOKENS",
            "KEYCLOAK_REALM",
            "TOKEN_URL",
            "KEY_FILE",
            "AUTHOR",
            "TOKENIZER",
            "AUTH_METHOD",
        ] {
            assert!(!names_secret(name), "{name}");
        }
    }

    #[test]
    fn words_and_placeholders_are_no_secrets() {
        for value in [
            "postgres",
            "anything",
            "Development",
            "PASSWORD",
            "not-needed",
            "sk-no-key-required",
            "YOUR_API_KEY_HERE",
            "<my key>",
            "sk-xxxxxxxx",
            "${TEAM_TOKEN}",
        ] {
            assert!(!may_be_secret(value), "{value}");
        }
        for value in [
            "sk-0123456789",
            "hunter2hunter2",
            "correcthorsebattery",
            "aBcdEfgHi",
            "xkqzjvbwpt",
            "topsecret",
            "a-wrong-secret",
        ] {
            assert!(may_be_secret(value), "{value}");
        }
    }
}
