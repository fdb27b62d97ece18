//! Splits a program's arguments by a list of its harmless options.

use super::Word;

#[derive(Default)]
pub struct Arguments<'a> {
    /// Each option as listed, with its value if it has one.
    pub options: Vec<(&'static str, &'a str)>,
    pub operands: Vec<&'a Word>,
    /// Options and values after the first operand, which BSD's programs take for operands.
    pub late: Vec<&'a Word>,
}

/// What follows a word of options.
enum Next {
    AnyWord,
    /// The next word is the value of the option with this name.
    ValueOf(&'static str),
}

impl<'a> Arguments<'a> {
    /// Gives up at any option that is not in `known`, an abbreviated one included.
    ///
    /// `known` is separated by spaces. `-abc` lists three flags, `-n=` and `--name=` take a value,
    /// `-n?` and `--name?` may have one attached, and `-#` stands for any number.
    pub fn parse(known: &'static str, words: &'a [Word]) -> Option<Self> {
        let mut parsed = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if word.text == "--" {
                parsed.operands.extend(words);
                break;
            }
            if !word.text.starts_with('-') || word.text == "-" {
                parsed.operands.push(word);
                continue;
            }
            let mut value = None;
            if let Next::ValueOf(name) = parsed.add_options(known, &word.text)? {
                let next = words.next()?;
                // Were some version to take no value here, this one would be an unchecked option.
                let is_option = next.text.strip_prefix('-').is_some_and(|it| !is_number(it));
                if is_option && name != "e" {
                    return None;
                }
                parsed.options.push((name, &next.text));
                value = Some(next);
            }
            if !parsed.operands.is_empty() {
                parsed.late.extend([word].into_iter().chain(value));
            }
        }
        Some(parsed)
    }

    /// The values of the options with these names, which are given without dashes.
    pub fn values(&self, names: &[&str]) -> Vec<&'a str> {
        let named = self.options.iter().filter(|(name, _)| names.contains(name));
        named.map(|(_, value)| *value).collect()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        !self.values(names).is_empty()
    }

    /// Records the options in one word. Gives up if one of them is not in `known`.
    fn add_options(&mut self, known: &'static str, text: &'a str) -> Option<Next> {
        if let Some(long) = text.strip_prefix("--") {
            let (name, value) = match long.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (long, None),
            };
            let mut entries = known.split_whitespace().filter_map(|it| it.strip_prefix("--"));
            let entry = entries.find(|it| it.trim_end_matches(['=', '?']) == name)?;
            let name = entry.trim_end_matches(['=', '?']);
            match value {
                None if entry.ends_with('=') => return Some(Next::ValueOf(name)),
                Some(_) if entry == name => return None,
                _ => self.options.push((name, value.unwrap_or_default())),
            }
            return Some(Next::AnyWord);
        }
        let mut rest = text.strip_prefix('-')?;
        if is_number(rest) && short(known, "#").is_some() {
            return Some(Next::AnyWord);
        }
        while !rest.is_empty() {
            let (letter, value) = rest.split_at_checked(1)?;
            if letter == "#" {
                return None;
            }
            let (name, entry) = short(known, letter)?;
            if entry.ends_with('=') && value.is_empty() {
                return Some(Next::ValueOf(name));
            }
            if entry.ends_with(['=', '?']) {
                self.options.push((name, value));
                break;
            }
            self.options.push((name, ""));
            rest = value;
        }
        Some(Next::AnyWord)
    }
}

/// Finds a one-letter option: its name, and the entry that lists it.
fn short(known: &'static str, letter: &str) -> Option<(&'static str, &'static str)> {
    let mut entries = known.split_whitespace().filter(|it| !it.starts_with("--"));
    entries.find_map(|entry| {
        let name = entry.trim_matches(['-', '=', '?']).matches(letter).next()?;
        Some((name, entry))
    })
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

/// Whether `name` is in a list that is separated by spaces.
pub fn listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|it| it == name)
}
