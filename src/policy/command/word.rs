//! One shell word, unquoted as bash would, provided that its value is plain from its text.

use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::str::Chars;

use crate::base::bash_paths;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    pub text: String,
    /// Bash may replace it with the names that match.
    pub is_glob: bool,
    /// Its leading `~` stands for the user's home.
    pub in_home: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// The words that `source` becomes, of which braces can make several.
    pub fn expand(source: &str) -> Option<Vec<Self>> {
        match alternatives(source) {
            Some(sources) => sources.iter().map(|it| Self::unquote(it)).collect(),
            None => Some(vec![Self::unquote(source)?]),
        }
    }

    /// `None` if the word starts with `~` and the user has no home.
    pub fn path(&self, user_home: Option<&Path>) -> Option<PathBuf> {
        if self.in_home {
            Some(user_home?.join(self.text.trim_start_matches('~').trim_start_matches('/')))
        } else {
            Some(bash_paths::native(PathBuf::from(&self.text)))
        }
    }

    fn unquote(source: &str) -> Option<Self> {
        let mut word =
            Self { in_home: source == "~" || source.starts_with("~/"), ..Self::default() };
        let mut chars = source.chars().peekable();
        let mut after_brace = false;
        while let Some(next) = chars.next() {
            match next {
                '\'' => single_quoted(&mut chars, &mut word.text)?,
                '"' => double_quoted(&mut chars, &mut word.text)?,
                '\\' => word.text.push(chars.next().filter(|&it| it != '\n')?),
                ' ' | '\t' | '\n' | '$' | '`' | ';' | '&' | '|' | '<' | '>' | '(' | ')' => {
                    return None;
                }
                '#' if word.text.is_empty() => return None,
                '~' if word.text.is_empty() && !word.in_home => return None,
                '~' if word.text.ends_with(['=', ':']) => return None,
                _ => {
                    word.is_glob |= matches!(next, '*' | '?' | '[') && source != "[";
                    after_brace |= next == '{';
                    word.text.push(next);
                }
            }
        }
        let may_multiply = after_brace && (source.contains(',') || source.contains(".."));
        (!may_multiply && !source.is_empty()).then_some(word)
    }
}

pub fn texts(words: &[Word]) -> Vec<String> {
    words.iter().map(|word| word.text.clone()).collect()
}

/// Expands the simplest use of braces, `src/{a,b}.rs`.
fn alternatives(source: &str) -> Option<Vec<String>> {
    const MOST: usize = 32;
    let (before, rest) = source.split_once('{')?;
    let (choices, after) = rest.split_once('}')?;
    let is_plain = |text: &str| !text.contains(['{', '}', '\'', '"', '\\']);
    let commas = choices.matches(',').count();
    let is_simple =
        (1..MOST).contains(&commas) && [before, choices, after].into_iter().all(is_plain);
    let spell = |choice| format!("{before}{choice}{after}");
    is_simple.then(|| choices.split(',').map(spell).collect())
}

fn single_quoted(chars: &mut Peekable<Chars>, text: &mut String) -> Option<()> {
    loop {
        match chars.next()? {
            '\'' => return Some(()),
            other => text.push(other),
        }
    }
}

fn double_quoted(chars: &mut Peekable<Chars>, text: &mut String) -> Option<()> {
    loop {
        match chars.next()? {
            '"' => return Some(()),
            '`' => return None,
            // Before these it is only a dollar sign, as at the end of a regular expression.
            '$' if !matches!(chars.peek()?, '"' | '|' | ')' | ' ') => return None,
            '\\' => match chars.next()? {
                '\n' => return None,
                escaped @ ('$' | '`' | '"' | '\\') => text.push(escaped),
                other => text.extend(['\\', other]),
            },
            other => text.push(other),
        }
    }
}
