//! Brings over the jobs of a Hermes Agent home.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use crate::base::{source, text};
use crate::config::{Environment, Mode, dotenv};
use crate::schedule::{Destination, Schedule, ScheduledJob, ScheduledJobs, Zone};

/// A line for each job.
#[derive(Debug, Default, PartialEq)]
pub struct ImportedJobs {
    pub added: Vec<String>,
    /// Each line gives the reason.
    pub skipped: Vec<String>,
}

struct JobImport<'a> {
    env: &'a Environment,
    /// The source's `.env`.
    vars: BTreeMap<String, String>,
    zone: Zone,
    now: Timestamp,
}

#[derive(serde::Deserialize)]
struct ZoneSetting {
    timezone: Option<String>,
}

/// Adds the jobs of the home at `source`, paused and in the mode that asks. They keep their ids,
/// so a second import adds none again. It blocks, and only reads `source`.
pub fn import(source: &Path, env: &Environment, dry_run: bool) -> Result<ImportedJobs, String> {
    import_at(Timestamp::now(), source, env, dry_run)
}

fn import_at(
    now: Timestamp,
    source: &Path,
    env: &Environment,
    dry_run: bool,
) -> Result<ImportedJobs, String> {
    let mut imported = ImportedJobs::default();
    let entries = read_entries(&source.join("cron").join("jobs.json"))?;
    if entries.is_empty() {
        return Ok(imported);
    }
    let vars = dotenv::load(&source.join(".env")).unwrap_or_default();
    let zone = Zone::choose(zone_name(source, &vars)?.as_deref(), env)?;
    let import = JobImport { env, vars, zone, now };
    let jobs = ScheduledJobs::new(&env.home);
    let mut known: Vec<_> = jobs.list()?.into_iter().map(|job| job.id).collect();
    for entry in &entries {
        let id = match text_of(&entry["id"]) {
            Some(id) if ScheduledJob::is_valid_id(id) => id.to_owned(),
            _ => text::head(&text::digest(&entry.to_string()), 12).to_owned(),
        };
        let label = match text_of(&entry["name"]) {
            Some(name) => format!("{id} ({})", text::one_line(name, 60)),
            None => id.clone(),
        };
        if known.contains(&id) {
            imported.skipped.push(format!("{label}: it is here already"));
            continue;
        }
        match import.convert(entry) {
            Ok((job, notes)) => {
                imported.added.push(format!(
                    "{label}: {}, paused; {}",
                    job.when(),
                    notes.join("; ")
                ));
                known.push(id.clone());
                if !dry_run {
                    jobs.add(ScheduledJob { id, ..job })?;
                }
            }
            Err(reason) => imported.skipped.push(format!("{label}: {reason}")),
        }
    }
    Ok(imported)
}

impl JobImport<'_> {
    /// The job, and what the user should know before resuming it.
    fn convert(&self, entry: &Value) -> Result<(ScheduledJob, Vec<String>), String> {
        if text_of(&entry["script"]).is_some() || entry["no_agent"] == true {
            return Err("it runs a script, and Talaria's jobs are prompts".into());
        }
        if !texts_of(&entry["context_from"]).is_empty() {
            return Err("it reads other jobs' output, which Talaria's jobs do not".into());
        }
        let done = entry["repeat"]["completed"].as_u64().unwrap_or(0);
        let times = entry["repeat"]["times"].as_u64().filter(|&times| times > 0);
        let runs_left = times.map(|times| times.saturating_sub(done));
        if entry["state"] == "completed" || runs_left == Some(0) {
            return Err("it is done".into());
        }
        let schedule = self.schedule(&entry["schedule"])?;
        let folder = text_of(&entry["workdir"]).map(PathBuf::from);
        let folder = folder.or_else(|| self.env.user_home.clone()).unwrap_or_default();
        let folder = self.env.cwd.join(self.env.expand(&folder));
        let zone = self.zone.clone();
        let prompt = prompt(entry);
        let job = ScheduledJob::new(schedule, zone, &prompt, &folder, Mode::Default, self.now)?;

        let folder = text::one_line(&job.folder.to_string_lossy(), 500);
        let mut notes = vec![match job.check_folder() {
            Ok(()) => format!("it works in {folder}"),
            Err(_) => format!("its folder {folder} is missing"),
        }];
        if let Some(model) = text_of(&entry["model"]) {
            let model = text::one_line(model, 80);
            notes.push(format!("it uses Talaria's model in place of {model}"));
        }
        if !texts_of(&entry["enabled_toolsets"]).is_empty() {
            notes.push("it gets all the configured tools".into());
        }
        let job = ScheduledJob {
            deliver: self.destination(entry, &mut notes),
            runs_left: runs_left.map(|left| left.try_into().unwrap_or(u32::MAX)),
            paused: true,
            ..job.named(text_of(&entry["name"]))
        };
        Ok((job, notes))
    }

    fn schedule(&self, stored: &Value) -> Result<Schedule, String> {
        let typed = match stored["kind"].as_str() {
            Some("once") => text_of(&stored["run_at"]).map(str::to_owned),
            Some("cron") => text_of(&stored["expr"]).map(str::to_owned),
            Some("interval") => stored["minutes"].as_u64().map(|count| format!("every {count}m")),
            _ => None,
        };
        let typed = typed.ok_or("its schedule cannot be read")?;
        Schedule::parse(&typed, &self.zone, self.now)
    }

    /// The first of the job's targets that Talaria can reach.
    fn destination(&self, entry: &Value, notes: &mut Vec<String>) -> Option<Destination> {
        let targets = texts_of(&entry["deliver"]);
        let mut chosen = None;
        for target in targets.iter().flat_map(|list| list.split(',')).map(str::trim) {
            let origin = &entry["origin"];
            let address = match target {
                "local" => continue,
                "origin" if origin.is_null() => continue,
                "origin" => {
                    let parts = ["platform", "chat_id", "thread_id"].map(|key| &origin[key]);
                    let parts = parts.into_iter().filter(|part| !part.is_null());
                    let parts =
                        parts.map(|part| text_of(part).map_or(part.to_string(), str::to_owned));
                    parts.collect::<Vec<_>>().join(":")
                }
                "telegram" => match self.vars.get("TELEGRAM_HOME_CHANNEL") {
                    Some(chat) => format!("telegram:{chat}"),
                    None => target.to_owned(),
                },
                _ => target.to_owned(),
            };
            match address.parse() {
                Ok(destination) if chosen.is_none() => chosen = Some(destination),
                _ => notes.push(format!("it does not deliver to {}", text::one_line(&address, 80))),
            }
        }
        chosen
    }
}

fn read_entries(path: &Path) -> Result<Vec<Value>, String> {
    let Some(text) = source::read(path)? else {
        return Ok(Vec::new());
    };
    let unreadable = |cause: &str| format!("{} cannot be read: {cause}", path.display());
    let file: Value =
        serde_json::from_str(&text).map_err(|error| unreadable(&error.to_string()))?;
    let entries = file.get("jobs").unwrap_or(&file).as_array().cloned();
    entries.ok_or_else(|| unreadable("it holds no list of jobs"))
}

fn zone_name(source: &Path, vars: &BTreeMap<String, String>) -> Result<Option<String>, String> {
    let is_set = |name: &String| !name.trim().is_empty();
    if let Some(name) = vars.get("HERMES_TIMEZONE").cloned().filter(is_set) {
        return Ok(Some(name));
    }
    let path = source.join("config.yaml");
    let Some(text) = source::read(&path)?.filter(|text| text.contains("timezone")) else {
        return Ok(None);
    };
    // The parser's message would quote the file, which may hold keys.
    let settings: Option<ZoneSetting> = serde_saphyr::from_str(&text).map_err(|_| {
        format!("the jobs' time zone cannot be read from {}; mend that file", path.display())
    })?;
    Ok(settings.and_then(|settings| settings.timezone).filter(is_set))
}

fn prompt(entry: &Value) -> String {
    let prompt = text_of(&entry["prompt"]).unwrap_or_default();
    let lists = ["skills", "skill"].map(|key| texts_of(&entry[key]));
    match lists.iter().find(|skills| !skills.is_empty()) {
        Some(skills) => {
            let skills = skills.join(", ");
            format!("Load these skills with skill_view, and follow them: {skills}.\n\n{prompt}")
        }
        None => prompt.to_owned(),
    }
}

fn text_of(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// Some fields hold either one text or a list.
fn texts_of(value: &Value) -> Vec<&str> {
    match value.as_array() {
        Some(list) => list.iter().filter_map(text_of).collect(),
        None => text_of(value).into_iter().collect(),
    }
}
