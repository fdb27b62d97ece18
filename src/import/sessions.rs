//! The sessions in Hermes's `state.db`.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use super::conversation::Conversation;
use super::messages::{self, Message};
use super::source::field;
use super::{Import, Section};
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::config::Config;
use crate::store::{Foreign, SessionOverrides, Store, StoreError};

const MAX_TITLE_CHARS: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Outcome {
    Added,
    Extended,
    Present,
    Diverged,
    Empty,
    Delegated,
}

struct Sessions<'a> {
    import: &'a Import<'a>,
    database: Foreign,
    store: Store,
    secrets: Secrets,
}

pub fn import(import: &Import, section: &mut Section) -> Result<(), String> {
    let path = import.source.folder.join("state.db");
    if !path.exists() {
        return Ok(());
    }
    let unreadable = |error| format!("{} cannot be read: {error}", path.display());
    let mut sessions = Sessions {
        import,
        database: Foreign::open(&path, &import.env.temp_dir).map_err(unreadable)?,
        store: Store::new(&import.env.home),
        secrets: Config::load(import.env)
            .map(|config| Secrets::clone(&config.secrets))
            .unwrap_or_default(),
    };
    sessions.secrets.extend(&import.source.secrets);
    let rows = sessions.database.rows("SELECT * FROM sessions ORDER BY rowid", &[]);
    let rows = rows.map_err(unreadable)?;
    let mut counts = HashMap::<_, usize>::new();
    for chain in chains(&rows) {
        let Some(theirs) = chain.first().and_then(|first| field(first, &["id"])) else {
            continue;
        };
        let id = our_id(&theirs, &sessions.store);
        match sessions.import(&id, &chain) {
            Ok(Outcome::Diverged) => section.skip(
                &id,
                "it has gone on both here and in Hermes; delete it here to take Hermes's",
            ),
            Ok(outcome) => *counts.entry(outcome).or_default() += 1,
            Err(cause) => section.failed.push(format!("{id}: {cause}")),
        }
    }
    let counted = |outcome, rest: &str| {
        let count = counts.get(&outcome)?;
        Some(format!("{count} session{}{rest}", if *count == 1 { "" } else { "s" }))
    };
    section.added.extend(counted(Outcome::Added, ""));
    section.added.extend(counted(Outcome::Extended, " with newer messages"));
    section.present = counts.get(&Outcome::Present).copied().unwrap_or(0);
    section.skipped.extend(counted(Outcome::Empty, " with no messages"));
    section.skipped.extend(counted(Outcome::Delegated, " run by a subagent"));
    if !import.dry_run && !section.added.is_empty() {
        // The index is filled now, so that the first search does not have to wait for it.
        sessions.store.complete_index().map_err(|error| error.to_string())?;
    }
    Ok(())
}

impl Sessions<'_> {
    fn import(&self, id: &str, chain: &[&Value]) -> Result<Outcome, String> {
        if chain.first().is_some_and(|first| is_delegated(first)) {
            return Ok(Outcome::Delegated);
        }
        let mut all: Vec<Message> = Vec::new();
        for session in chain {
            all.iter_mut().for_each(|message| message.is_archived = true);
            let sql = "SELECT * FROM messages WHERE session_id = ? ORDER BY id";
            let rows = self.database.rows(sql, &[&field(session, &["id"]).unwrap_or_default()]);
            let rows = rows.map_err(|error| error.to_string())?;
            all.extend(rows.iter().flat_map(|row| messages::parse(row, &self.secrets)));
        }
        let conversation = Conversation::new(all);
        let title = chain.iter().find_map(|session| field(session, &["title"]));
        let title = title
            .map(|title| self.secrets.scrub(&title).into_owned())
            .or(conversation.first_prompt());
        let settings = SessionOverrides {
            folders: Some(vec![self.folder(chain)]),
            title: title.map(|title| text::one_line(&title, MAX_TITLE_CHARS)),
            ..SessionOverrides::default()
        };
        self.store(id, &conversation, &settings).map_err(|error| error.to_string())
    }

    /// Stores the records that are new. They are compared by their times, since their text depends
    /// on which secrets were known and masked.
    fn store(
        &self,
        id: &str,
        conversation: &Conversation,
        settings: &SessionOverrides,
    ) -> Result<Outcome, StoreError> {
        let file = self.store.session(id)?;
        let records = conversation.records();
        let writes = !self.import.dry_run;
        if records.is_empty() {
            return Ok(Outcome::Empty);
        }
        if !file.exists() {
            if writes {
                file.create(&records, settings)?;
            }
            return Ok(Outcome::Added);
        }
        let stored = file.times()?;
        if !stored.iter().zip(&records).all(|(ours, (theirs, _))| ours == theirs) {
            return Ok(Outcome::Diverged);
        }
        let newer = records.get(stored.len()..).unwrap_or_default();
        if newer.is_empty() {
            return Ok(Outcome::Present);
        }
        if writes {
            file.extend(stored.len(), newer)?;
        }
        Ok(Outcome::Extended)
    }

    /// The last folder that the chain names. A session from a messaging platform has none, and gets
    /// the user's home.
    fn folder(&self, chain: &[&Value]) -> PathBuf {
        let named = chain.iter().rev().flat_map(|session| {
            [field(&model_config(session), &["cwd"]), field(session, &["cwd"])]
        });
        let named = named.flatten().map(PathBuf::from).find(|path| path.is_absolute());
        let env = self.import.env;
        named.or(env.user_home.clone()).unwrap_or(env.cwd.clone())
    }
}

/// Groups each session with those that Hermes started in its place on compacting it.
fn chains(rows: &[Value]) -> Vec<Vec<&Value>> {
    let mut chains: Vec<Vec<&Value>> = Vec::new();
    // The index of each chain that a compaction ended, by the id of its last session.
    let mut compacted = HashMap::new();
    for row in rows {
        let starts_chain = is_delegated(row) || !model_config(row)["_branched_from"].is_null();
        let index = if !starts_chain
            && let Some(parent) = row["parent_session_id"].as_str()
            && let Some(index) = compacted.remove(parent)
        {
            index
        } else {
            chains.push(Vec::new());
            chains.len() - 1
        };
        chains[index].push(row);
        if row["end_reason"] == "compression"
            && let Some(id) = row["id"].as_str()
        {
            compacted.insert(id, index);
        }
    }
    chains
}

fn is_delegated(session: &Value) -> bool {
    session["source"] == "subagent" || !model_config(session)["_delegate_from"].is_null()
}

fn model_config(session: &Value) -> Value {
    serde_json::from_str(session["model_config"].as_str().unwrap_or_default()).unwrap_or_default()
}

/// A session's id here. It is the same on every run, so a second import adds nothing twice.
fn our_id(theirs: &str, store: &Store) -> String {
    let id = format!("hermes-{theirs}");
    match store.session(&id) {
        Ok(_) => id,
        Err(_) => format!("hermes-{}", text::digest(theirs)),
    }
}
