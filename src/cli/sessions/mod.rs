//! `talaria sessions`.

mod openai;
mod transcript;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::console::{self, Palette, Tone, harmless, say};
use super::{Failure, Status};
use crate::agent::Services;
use crate::base::text;
use crate::config::Environment;
use crate::store::{Found, ListedSession, Record, SessionFile, Store, StoreError, Timeline};

const DAY_MILLISECONDS: i64 = 86_400_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List sessions, the latest first
    List {
        /// Only those of this folder, such as `.`
        #[arg(long)]
        folder: Option<PathBuf>,
        /// The most sessions to show [default: 20, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<NonZero<usize>>,
    },
    /// Print a conversation, with a line for each tool call
    Show { id: String },
    /// Find the sessions that hold all of some words
    Search {
        /// Any text; put `--` before one that starts with a dash
        #[arg(required = true)]
        query: Vec<OsString>,
        /// The most sessions to show
        #[arg(long, value_name = "N", default_value = "10")]
        limit: NonZero<usize>,
    },
    /// Print a whole session as Markdown or, with --json, as OpenAI chat messages
    Export { id: String },
    /// Delete sessions, with their kept tool output
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Delete the sessions that have been idle for some days
    Prune {
        /// Days since the last message, such as 90 or 90d
        #[arg(long, value_name = "DAYS", value_parser = parse_days)]
        older_than: u32,
        /// Only list them
        #[arg(long)]
        dry_run: bool,
    },
}

struct Sessions<'a> {
    store: &'a Store,
    env: &'a Environment,
    json: bool,
}

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let sessions = Sessions { store: &services.store, env: &services.env, json: args.json };
    match args.command {
        Command::List { folder, limit } => sessions.list(folder.as_deref(), limit),
        Command::Show { id } => sessions.show(&id),
        Command::Search { query, limit } => sessions.search(&query, limit.get()),
        Command::Export { id } => sessions.export(&id),
        Command::Delete { ids } => sessions.delete(&ids),
        Command::Prune { older_than, dry_run: true } => sessions.preview_prune(older_than),
        Command::Prune { older_than, dry_run: false } => sessions.prune(older_than),
    }
}

impl Sessions<'_> {
    fn list(
        &self,
        folder: Option<&Path>,
        limit: Option<NonZero<usize>>,
    ) -> Result<Status, Failure> {
        let mut all = self.store.list_all()?;
        if let Some(folder) = folder.map(|folder| self.env.cwd.join(folder)) {
            // An editor may have named the folder through a link.
            let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let folder = real(&folder);
            all.retain(|listing| listing.folders.first().is_some_and(|cwd| real(cwd) == folder));
        }
        let default_limit = if self.json { usize::MAX } else { 20 };
        let limit = limit.map_or(default_limit, usize::from);
        let shown = all.iter().take(limit);
        if self.json {
            say_json(&shown.map(summary).collect());
        } else if all.is_empty() {
            console::note("There are no sessions.");
        } else {
            shown.for_each(|listing| say(&self.line(listing)));
            if all.len() > limit {
                console::note(&format!("{} more; raise --limit to see them.", all.len() - limit));
            }
        }
        Ok(Status::Done)
    }

    fn show(&self, id: &str) -> Result<Status, Failure> {
        let (listing, records) = self.read(id)?;
        if self.json {
            let mut session = summary(&listing);
            session["messages"] = openai::messages(&records);
            say_json(&session);
        } else {
            say(&self.line(&listing));
            say(&transcript::brief(&records, self.palette()));
        }
        Ok(Status::Done)
    }

    fn search(&self, query: &[OsString], limit: usize) -> Result<Status, Failure> {
        let words: Vec<_> = query.iter().map(|word| word.to_string_lossy()).collect();
        let found = self.store.search(&words.join(" "), limit, None)?;
        if self.json {
            say_json(&json!(found));
        } else if found.is_empty() {
            console::note("No session has all of these words.");
        } else {
            let sessions: Vec<_> = found.iter().map(Found::describe).collect();
            say(&harmless(&sessions.join("\n\n")));
        }
        Ok(Status::Done)
    }

    fn export(&self, id: &str) -> Result<Status, Failure> {
        let (listing, records) = self.read(id)?;
        if self.json {
            say_json(&json!({ "messages": openai::messages(&records) }))
        } else {
            say(&harmless(&transcript::markdown(&listing, &records)))
        }
        Ok(Status::Done)
    }

    fn delete(&self, ids: &[String]) -> Result<Status, Failure> {
        // A mistyped id stops it before anything is gone.
        let files = ids.iter().map(|id| self.find(id));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let outcomes = ids.iter().zip(files).map(|(id, file)| (id.as_str(), file.delete()));
        Ok(self.report_deletions(outcomes.collect()))
    }

    fn preview_prune(&self, days: u32) -> Result<Status, Failure> {
        let old = self.idle_since(days_ago(days))?;
        if self.json {
            let ids: Vec<_> = old.iter().map(|listing| &listing.id).collect();
            say_json(&json!({ "dryRun": true, "deleted": ids, "failed": [] }));
        } else {
            for listing in &old {
                say(&self.line(listing));
            }
            say(&format!("Would delete {}.", count(old.len())));
        }
        Ok(Status::Done)
    }

    fn prune(&self, days: u32) -> Result<Status, Failure> {
        let cutoff = days_ago(days);
        let old = self.idle_since(cutoff)?;
        let mut outcomes = Vec::new();
        for ListedSession { id, .. } in &old {
            match self.store.session(id).and_then(|file| file.delete_if_idle_since(cutoff)) {
                // A session that is running is not idle, however old its last message.
                Ok(false) | Err(StoreError::Busy | StoreError::NotFound) => {}
                outcome => outcomes.push((id.as_str(), outcome.map(drop))),
            }
        }
        let status = self.report_deletions(outcomes);
        if !old.is_empty() {
            self.store.purge_index()?;
        }
        Ok(status)
    }

    fn idle_since(&self, cutoff: i64) -> Result<Vec<ListedSession>, StoreError> {
        let mut listings = self.store.list_all()?;
        listings.retain(|listing| listing.updated < cutoff);
        Ok(listings)
    }

    fn report_deletions(&self, outcomes: Vec<(&str, Result<(), StoreError>)>) -> Status {
        let mut deleted = Vec::new();
        let mut failed = Vec::new();
        for (id, outcome) in outcomes {
            match outcome {
                Ok(()) => deleted.push(id),
                Err(error) => {
                    console::note(&harmless(&format!("{id} was not deleted: {error}")));
                    failed.push(json!({ "id": id, "error": error.to_string() }));
                }
            }
        }
        if self.json {
            say_json(&json!({ "dryRun": false, "deleted": deleted, "failed": failed }))
        } else {
            say(&format!("Deleted {}.", count(deleted.len())))
        }
        if failed.is_empty() { Status::Done } else { Status::Failed }
    }

    fn find(&self, id: &str) -> Result<SessionFile, Failure> {
        let file = self.store.session(id).ok().filter(SessionFile::exists);
        file.ok_or_else(|| {
            let id = text::one_line(id, 130);
            format!("There is no session `{id}`; `talaria sessions list` shows the ids").into()
        })
    }

    /// Reads a session. Compacted parts are included, and undone turns are left out.
    fn read(&self, id: &str) -> Result<(ListedSession, Vec<Record>), Failure> {
        let file = self.find(id)?;
        let (settings, _, updated) = file.summary()?;
        let listing = ListedSession {
            id: id.to_owned(),
            folders: settings.folders.unwrap_or_default(),
            title: settings.title,
            updated,
        };
        let live = Timeline::new(file.records()?).live;
        Ok((listing, live.into_iter().map(|(_, record)| record).collect()))
    }

    fn line(&self, listing: &ListedSession) -> String {
        let time = updated(listing).to_zoned_datetime(TimeZone::system());
        let place = format!("{}  {}", listing.id, time.strftime("%Y-%m-%d %H:%M"));
        let palette = self.palette();
        format!(
            "{}  {}  {}",
            palette.paint(Tone::Faint, &place),
            harmless(&title(listing)),
            palette.paint(Tone::Faint, &folder(listing))
        )
    }

    fn palette(&self) -> Palette {
        Palette::for_stream(&std::io::stdout(), self.env)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        error.to_string().into()
    }
}

fn summary(listing: &ListedSession) -> Value {
    json!({
        "id": listing.id,
        "title": listing.title,
        "folder": listing.folders.first().map(|folder| folder.to_string_lossy()),
        "updated": updated(listing).to_string(),
    })
}

fn updated(listing: &ListedSession) -> Timestamp {
    Timestamp::from_millisecond(listing.updated).unwrap_or_default()
}

fn title(listing: &ListedSession) -> String {
    text::one_line(listing.title.as_deref().unwrap_or("Untitled"), 100)
}

fn folder(listing: &ListedSession) -> String {
    let folder = listing.folders.first().map(|cwd| cwd.to_string_lossy());
    text::one_line(&folder.unwrap_or_default(), 200)
}

fn count(sessions: usize) -> String {
    format!("{sessions} session{}", if sessions == 1 { "" } else { "s" })
}

/// In Unix milliseconds.
fn days_ago(days: u32) -> i64 {
    Timestamp::now().as_millisecond() - i64::from(days) * DAY_MILLISECONDS
}

fn parse_days(text: &str) -> Result<u32, &'static str> {
    let number = text.strip_suffix('d').unwrap_or(text);
    number.parse().map_err(|_| "give a whole number of days, such as 90")
}

/// Prints JSON that is safe for a terminal. JSON itself escapes only the first 32 control codes, so
/// the other harmful characters are escaped here, which loses nothing.
fn say_json(value: &Value) {
    let mut json = String::new();
    for c in value.to_string().chars() {
        let is_plain = (' '..='~').contains(&c) || !harmless(&c.to_string()).contains('\u{fffd}');
        if is_plain { json.push(c) } else { json.push_str(&format!("\\u{:04x}", c as u32)) }
    }
    say(&json);
}
