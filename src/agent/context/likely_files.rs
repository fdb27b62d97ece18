//! The short files that a request is probably about. A small model gets them with the request, since
//! it would guess at them, or search badly, rather than read them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::history::History;
use crate::agent::session::Session;
use crate::agent::step::StepConfig;
use crate::base::text::{self, words};
use crate::base::{bash_paths, blocking};
use crate::config::Mode;
use crate::message::{Part, text_of};
use crate::policy::{self, Effect, Ruling};
use crate::store::User;
use crate::tools::files::sighting;

const MAX_FILES: usize = 4;
/// Such a model reads slowly, and loses its way in a long prompt.
const MAX_BYTES: usize = 3_000;
/// These two bound the work, however large the project or the request is.
const MAX_WALKED: usize = 2_000;
const MAX_WORDS: usize = 100;
const MIN_WORD_CHARS: usize = 4;
/// Words that requests are made of, whatever they are about.
const COMMON_WORDS: &str = "about after also before called change could create does each else \
    every file files find folder from function have into just like need only please project should \
    show some tell than thank thanks that them then there these they this what when where which \
    while will with without would write your";

struct Candidate {
    path: PathBuf,
    /// This and the text are in lower case.
    name: String,
    text: String,
}

/// Puts the likely files ahead of the request in `user`, if the model is one that needs them.
pub async fn add(
    user: &mut User,
    session: &Session,
    history: &History,
    config: &StepConfig,
    cancel: &CancellationToken,
) {
    let can_read = config.tools.tools().any(|(spec, _)| spec.name == "read_file");
    // A hook may exist to refuse or to record reads, and these would pass it by.
    let is_hooked = session.config().file.hooks.iter().any(|hook| hook.event.is_about_tools());
    let has_attachments = user.content.len() > 1;
    if !config.model.needs_care() || !can_read || is_hooked || has_attachments {
        return;
    }
    let surroundings = session.surroundings();
    let root = policy::resolve(&surroundings.cwd());
    let request = text_of(&user.content).to_lowercase();
    let ranked = blocking({
        let root = root.clone();
        let policy = Arc::clone(&surroundings.policy);
        move || {
            let may_read = |path: &Path| {
                policy.judge(Mode::Default, &Effect::Read(path.to_owned())).ruling == Ruling::Allow
            };
            rank(&request, &candidates(&root, may_read))
        }
    });
    let cx = session.tool_context(MAX_BYTES, cancel);
    let mut room = MAX_BYTES;
    let mut sections = Vec::new();
    for path in ranked.await.into_iter().take(MAX_FILES).filter(|path| !history.has_seen(path)) {
        let Some(Ok(loaded)) = cancel.run_until_cancelled(cx.files.load(&path)).await else {
            continue;
        };
        let Some(file) = loaded.file.filter(|file| file.text().len() <= room) else {
            continue;
        };
        room -= file.text().len();
        let relative = path.strip_prefix(&root).unwrap_or(&path);
        let name = text::one_line(&bash_paths::with_slashes(relative), 200);
        sections.push(format!("{name} holds:\n{}", text::fenced("", file.text())));
        user.seen.push(sighting(&loaded.real, &file, 0..usize::MAX));
    }
    if !sections.is_empty() {
        user.content.insert(0, Part::text(sections.join("\n\n")));
    }
}

/// The short text files under `root` that are neither hidden nor ignored. No link is followed.
fn candidates(root: &Path, may_read: impl Fn(&Path) -> bool) -> Vec<Candidate> {
    let walk = ignore::WalkBuilder::new(root).max_filesize(Some(MAX_BYTES as u64)).build();
    let mut found = Vec::new();
    for entry in walk.take(MAX_WALKED).flatten() {
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        if is_file
            && may_read(entry.path())
            && let Ok(text) = std::fs::read_to_string(entry.path())
            && !text.trim().is_empty()
        {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            found.push(Candidate { path: entry.into_path(), name, text: text.to_lowercase() });
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

/// The files that `request` names and the neighbours that those refer to. If it names none, the
/// files that have its rarest words.
fn rank(request: &str, files: &[Candidate]) -> Vec<PathBuf> {
    let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let mentions = request.split(|c| !is_in_name(c)).map(|name| name.trim_end_matches('.'));
    let mentions = BTreeSet::from_iter(mentions);
    let (named, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| mentions.contains(file.name.as_str()) && file.name.len() > 2);
    if named.is_empty() {
        return by_words(request, files);
    }
    let is_referred_to = |file: &&Candidate| {
        let stem = file.name.split('.').next().unwrap_or_default();
        named.iter().any(|named| {
            named.path.parent() == file.path.parent() && words(&named.text).any(|word| word == stem)
        })
    };
    let referred_to = others.into_iter().filter(is_referred_to);
    named.iter().copied().chain(referred_to).map(|file| file.path.clone()).collect()
}

fn by_words(request: &str, files: &[Candidate]) -> Vec<PathBuf> {
    let is_telling = |word: &&str| {
        word.chars().count() >= MIN_WORD_CHARS && !words(COMMON_WORDS).any(|common| common == *word)
    };
    let wanted = BTreeSet::from_iter(words(request).filter(is_telling).take(MAX_WORDS));
    let mut scores = vec![0.0; files.len()];
    for word in wanted {
        let has_word =
            |file: &Candidate| words(&file.name).chain(words(&file.text)).any(|own| own == word);
        let holders = Vec::from_iter((0..files.len()).filter(|index| has_word(&files[*index])));
        // A word that more files have than can be given says little about which to give.
        if holders.len() <= MAX_FILES {
            for index in &holders {
                scores[*index] += 1.0 / holders.len() as f64;
            }
        }
    }
    let mut scored = Vec::from_iter(files.iter().zip(scores).filter(|(_, score)| *score > 0.0));
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored.into_iter().map(|(file, _)| file.path.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn likely(request: &str) -> Vec<PathBuf> {
        let files = [
            ("check.rb", "require './total'"),
            ("notes.md", "which file is this about"),
            ("rates.ini", "surcharge = 4"),
            ("total.rb", "def total; surcharge + handling_fee; end"),
        ];
        let files = files.map(|(name, text)| Candidate {
            path: name.into(),
            name: name.into(),
            text: text.into(),
        });
        rank(request, &files)
    }

    #[test]
    fn a_named_file_brings_the_neighbour_that_it_refers_to() {
        assert_eq!(likely("run check.rb."), ["check.rb", "total.rb"].map(PathBuf::from));
    }

    #[test]
    fn the_file_with_the_rarest_words_comes_first() {
        let expected = ["total.rb", "rates.ini"].map(PathBuf::from);
        assert_eq!(likely("which file adds handling_fee to the surcharge?"), expected);
    }

    #[test]
    fn small_talk_brings_no_file() {
        assert!(likely("thanks, what is this about?").is_empty());
    }
}
