//! The `allow` and `deny` lists under `[permissions]`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::command::glob::{Unexpanded, fits, may_match};
use super::command::scripts::program_name;
use super::command::syntax;
use super::paths::{ignores_case, resolve, tidy};
use crate::config::Environment;

const FORMS: &str = "write a rule like command(cargo test *), read(~/notes/**), write(docs/**), \
    tool(mcp__github__*) or web(docs.rs)";

#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    Allow,
    Deny,
}

/// Each method returns the text of the first rule that applies. Allowing takes a rule at its word,
/// whereas denying takes it broadly.
pub struct RuleList {
    list: ListKind,
    rules: Vec<(String, Rule)>,
}

enum Rule {
    Command(Vec<String>),
    Read(PathPattern),
    Write(PathPattern),
    Tool(String),
    Web(String),
}

struct PathPattern {
    /// The start of the pattern that has no wildcards, as it was written.
    base: PathBuf,
    /// Where `base` leads.
    real_base: PathBuf,
    rest: Option<GlobMatcher>,
    /// The rule denies, and is on a file system that takes `Locked` for `locked`.
    ignores_case: bool,
}

impl RuleList {
    pub fn parse(
        list: ListKind,
        texts: &[String],
        env: &Environment,
        project: &Path,
    ) -> Result<Self, String> {
        let key = if list == ListKind::Allow { "allow" } else { "deny" };
        let parse = |text: &String| match Rule::parse(text.trim(), list, env, project) {
            Ok(rule) => Ok((text.trim().to_owned(), rule)),
            Err(cause) => Err(format!("`{text}` in permissions.{key} {cause}; {FORMS}")),
        };
        let rules = texts.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { list, rules })
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn reading(&self, path: &Path) -> Option<&str> {
        self.find(|rule| match rule {
            Rule::Read(pattern) => pattern.covers(path),
            Rule::Write(pattern) => self.list == ListKind::Allow && pattern.covers(path),
            _ => false,
        })
    }

    /// The files and folders that `read` rules name whole, with no pattern.
    pub fn whole_reads(&self) -> Vec<PathBuf> {
        let whole = |(_, rule): &(_, Rule)| match rule {
            Rule::Read(pattern) if pattern.rest.is_none() => Some(pattern.real_base.clone()),
            _ => None,
        };
        self.rules.iter().filter_map(whole).collect()
    }

    /// Like `whole_reads`, for `write` rules.
    pub fn whole_writes(&self) -> Vec<PathBuf> {
        let whole = |(_, rule): &(_, Rule)| match rule {
            Rule::Write(pattern) if pattern.rest.is_none() => Some(pattern.real_base.clone()),
            _ => None,
        };
        self.rules.iter().filter_map(whole).collect()
    }

    pub fn writing(&self, path: &Path) -> Option<&str> {
        self.find(|rule| match rule {
            Rule::Write(pattern) => pattern.covers(path),
            // An edit shows what the file held.
            Rule::Read(pattern) => self.list == ListKind::Deny && pattern.covers(path),
            _ => false,
        })
    }

    pub fn tool(&self, name: &str) -> Option<&str> {
        self.find(|rule| matches!(rule, Rule::Tool(pattern) if fits(pattern, name)))
    }

    pub fn web(&self, host: &str) -> Option<&str> {
        let covers = |pattern: &str| {
            fits(pattern, host)
                || self.list == ListKind::Deny && fits(&format!("*.{pattern}"), host)
        };
        self.find(|rule| matches!(rule, Rule::Web(pattern) if covers(pattern)))
    }

    pub fn command(&self, words: &[String]) -> Option<&str> {
        self.find(|rule| match (rule, self.list) {
            (Rule::Command(pattern), ListKind::Allow) => spells(pattern, words),
            (Rule::Command(pattern), ListKind::Deny) => resembles(pattern, words),
            _ => false,
        })
    }

    /// A rule for paths that a glob might match, were it expanded.
    pub fn may_cover(&self, glob: &Unexpanded) -> Option<&str> {
        self.find(|rule| matches!(rule, Rule::Read(it) | Rule::Write(it) if it.may_cover(glob)))
    }

    pub fn any_for_paths(&self) -> Option<&str> {
        self.find(|rule| matches!(rule, Rule::Read(_) | Rule::Write(_)))
    }

    /// A rule for commands whose words, options aside, all occur somewhere in `line`.
    pub fn may_name_command(&self, line: &str) -> Option<&str> {
        let line = line.replace("\\\n", "").replace(['\'', '"', '\\', '$'], "").to_lowercase();
        let occurs = |word: &String| {
            word.starts_with('-') || program_name(word).split('*').all(|it| line.contains(it))
        };
        self.find(|rule| matches!(rule, Rule::Command(pattern) if pattern.iter().all(occurs)))
    }

    fn find(&self, applies: impl Fn(&Rule) -> bool) -> Option<&str> {
        let (text, _) = self.rules.iter().find(|(_, rule)| applies(rule))?;
        Some(text)
    }
}

pub fn host_name(host: &str) -> String {
    host.trim().trim_end_matches('.').to_lowercase()
}

impl Rule {
    fn parse(
        text: &str,
        list: ListKind,
        env: &Environment,
        project: &Path,
    ) -> Result<Self, String> {
        let (kind, body) = match text.split_once('(') {
            Some((kind, rest)) if kind.trim_end().chars().all(char::is_alphabetic) => {
                let body = rest.strip_suffix(')').ok_or("lacks its closing `)`")?;
                (kind.trim_end(), body.trim())
            }
            _ => ("command", text),
        };
        let path = || PathPattern::parse(&env.expand(Path::new(body)), list, project);
        match kind {
            _ if body.is_empty() => Err("is empty".into()),
            "command" => match syntax::parse(body).as_deref() {
                Some([part]) if part.inputs.is_empty() && part.outputs.is_empty() => {
                    Ok(Self::Command(part.texts()))
                }
                _ => Err("is not one plain command, free of operators and `$`".into()),
            },
            "read" => path().map(Self::Read),
            "write" => path().map(Self::Write),
            "tool" => Ok(Self::Tool(body.to_owned())),
            "web" if body.contains(['/', ' ']) => Err("is not just a domain".into()),
            "web" => Ok(Self::Web(host_name(body))),
            _ => Err(format!("is of the unknown kind `{kind}`")),
        }
    }
}

impl PathPattern {
    fn parse(pattern: &Path, list: ListKind, project: &Path) -> Result<Self, String> {
        let is_plain =
            |name: &&std::ffi::OsStr| !name.to_string_lossy().contains(['*', '?', '[', '{']);
        let start: PathBuf = pattern.iter().take_while(is_plain).collect();
        let rest = pattern.iter().skip_while(is_plain).map(|it| it.to_string_lossy());
        let rest = rest.collect::<Vec<_>>().join("/");
        let base = tidy(&project.join(&start));
        // A project must not widen what is allowed by making `docs` a link to somewhere else.
        let follows_links = list == ListKind::Deny || start.is_absolute();
        let real_base = if follows_links { resolve(&base) } else { base.clone() };
        let ignores_case = list == ListKind::Deny && ignores_case(&real_base);
        if rest.is_empty() || rest == "**" {
            return Ok(Self { base, real_base, rest: None, ignores_case });
        }
        let glob = GlobBuilder::new(&rest)
            .literal_separator(true)
            .case_insensitive(ignores_case)
            .build()
            .map_err(|error| format!("has a faulty pattern ({})", error.kind()))?;
        Ok(Self { base, real_base, rest: Some(glob.compile_matcher()), ignores_case })
    }

    /// A rule for a folder covers all that is in it.
    fn covers(&self, path: &Path) -> bool {
        let path = self.fold_case(path);
        let mut within = self.bases().filter_map(|base| path.strip_prefix(base).ok());
        within.any(|path| match &self.rest {
            Some(rest) => path.ancestors().any(|it| it != Path::new("") && rest.is_match(it)),
            None => true,
        })
    }

    fn may_cover(&self, glob: &Unexpanded) -> bool {
        let start = self.fold_case(&glob.start);
        self.bases().any(|base| match base.strip_prefix(&start) {
            Ok(further) => further.iter().zip(&glob.names).all(|(name, pattern)| {
                let pattern = self.fold_case(Path::new(pattern));
                may_match(&pattern.to_string_lossy(), &name.to_string_lossy())
            }),
            Err(_) => start.starts_with(&base),
        })
    }

    fn bases(&self) -> impl Iterator<Item = Cow<'_, Path>> {
        [self.fold_case(&self.base), self.fold_case(&self.real_base)].into_iter()
    }

    fn fold_case<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        if self.ignores_case {
            return Cow::Owned(path.to_string_lossy().to_lowercase().into());
        }
        Cow::Borrowed(path)
    }
}

/// Whether `words` fit `pattern` word for word. A last `*` stands for any further words.
fn spells(pattern: &[String], words: &[String]) -> bool {
    let (pattern, has_right_length) = match pattern {
        [start @ .., last] if last == "*" => (start, words.len() >= start.len()),
        _ => (pattern, words.len() == pattern.len()),
    };
    has_right_length && pattern.iter().zip(words).all(|(it, word)| fits(it, word))
}

/// Whether `words` run the pattern's program, from any folder, with its options anywhere and its
/// other words in order. So `git push --force` also covers `/usr/bin/git -C app push origin --force`.
fn resembles(pattern: &[String], words: &[String]) -> bool {
    let ([program, pattern @ ..], [first, args @ ..]) = (pattern, words) else {
        return false;
    };
    if !fits(&program_name(program), &program_name(first)) {
        return false;
    }
    let mut rest = args.iter();
    let mut awaits_subcommand = true;
    pattern.iter().filter(|it| *it != "*").all(|wanted| {
        if wanted.starts_with('-') {
            return has_option(args, wanted);
        }
        // Only options and their values come before a subcommand: `git stash push` is no push.
        let mut may_be_value = false;
        for word in rest.by_ref() {
            if fits(wanted, word) {
                awaits_subcommand = false;
                return true;
            }
            let is_option = word.starts_with(['-', '+']);
            if awaits_subcommand && !is_option && !may_be_value {
                break;
            }
            may_be_value = is_option;
        }
        false
    })
}

/// `-rf` is also there in `-fr` and in `-r -f`.
fn has_option(args: &[String], wanted: &str) -> bool {
    fn letters(word: &str) -> Option<&str> {
        let letters = word.strip_prefix('-');
        letters.filter(|it| !it.is_empty() && it.chars().all(char::is_alphabetic))
    }
    let is_given =
        |letter| args.iter().filter_map(|it| letters(it)).any(|it| it.contains::<char>(letter));
    args.iter().any(|it| fits(wanted, it))
        || letters(wanted).is_some_and(|it| it.chars().all(is_given))
}
