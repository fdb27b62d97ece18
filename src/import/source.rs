//! A Hermes home: where it is, and what its `config.yaml` and `.env` say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::secrets::Secrets;
use crate::base::source;
use crate::config::{Environment, dotenv};

/// A folder that has one of these is taken for a Hermes home.
const SIGNS: [&str; 6] = ["config.yaml", ".env", "state.db", "memories", "skills", "cron"];

pub struct Source {
    pub folder: PathBuf,
    /// The contents of `config.yaml`, with each `${NAME}` that `.env` sets replaced. It is null if
    /// there is no such file.
    pub config: Result<Value, String>,
    pub vars: BTreeMap<String, String>,
    /// The variables that `config` referred to.
    pub referred: Vec<String>,
    /// What could not be read in `.env`.
    pub faults: Vec<String>,
    pub secrets: Secrets,
}

impl Source {
    pub fn open(named: Option<&Path>, env: &Environment) -> Result<Self, String> {
        let folder = locate(named, env)?;
        let mut source = Self {
            config: Ok(Value::Null),
            vars: BTreeMap::new(),
            referred: Vec::new(),
            faults: Vec::new(),
            secrets: Secrets::default(),
            folder,
        };
        source.read_vars();
        source.config = read_config(&source.folder.join("config.yaml")).map(|mut config| {
            source.resolve("", &mut config);
            config
        });
        Ok(source)
    }

    fn read_vars(&mut self) {
        let text = source::read(&self.folder.join(".env")).unwrap_or_else(|cause| {
            self.faults.push(cause);
            None
        });
        for (number, line) in (1..).zip(text.unwrap_or_default().lines()) {
            match dotenv::parse_line(line) {
                Ok(Some((name, value))) if !value.is_empty() => {
                    self.secrets.add_if_named_so(name, &value);
                    self.vars.insert(name.to_owned(), value);
                }
                Ok(_) => {}
                Err(cause) => self.faults.push(format!("line {number} of .env: {cause}")),
            }
        }
    }

    /// Expands references and learns the secrets. The parser bounds the depth of `value`.
    fn resolve(&mut self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) => {
                *text = text.replace("${env:", "${");
                for (variable, value) in &self.vars {
                    let reference = format!("${{{variable}}}");
                    if text.contains(&reference) {
                        *text = text.replace(&reference, value);
                        self.referred.push(variable.clone());
                    }
                }
                // These hold the name of a variable or of a shortcut, and no secret.
                let is_name = name.ends_with("_env") || name == "record_key" || text.contains("${");
                if !is_name {
                    self.secrets.add_if_named_so(name, text);
                }
                self.secrets.add_from_url(text);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.resolve("", item)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| self.resolve(name, field))
            }
            _ => {}
        }
    }
}

/// A string, a number or a boolean as text, since YAML lets people leave out quotes.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The text of the first field among `names` that is not blank.
pub fn field(object: &Value, names: &[&str]) -> Option<String> {
    let texts = names.iter().filter_map(|name| scalar(&object[name]));
    texts.map(|text| text.trim().to_owned()).find(|text| !text.is_empty())
}

pub fn positive(object: &Value, name: &str) -> Option<u32> {
    field(object, &[name])?.parse().ok().filter(|number| *number > 0)
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn locate(named: Option<&Path>, env: &Environment) -> Result<PathBuf, String> {
    let usual = [
        env.user_home.as_ref().map(|home| home.join(".hermes")),
        env.var("LOCALAPPDATA").map(|data| Path::new(data).join("hermes")),
    ];
    let usual = usual.iter().flatten().min_by_key(|folder| !folder.is_dir());
    let folder = named
        .or(env.var("HERMES_HOME").map(Path::new))
        .or(usual.map(PathBuf::as_path))
        .ok_or("No home folder was found; name Hermes's with --from")?;
    let folder = env.cwd.join(env.expand(folder));
    if !SIGNS.iter().any(|name| folder.join(name).exists()) {
        return Err(format!(
            "There is no Hermes home at {}; name yours with --from",
            folder.display()
        ));
    }
    let is_ours = |ours: &PathBuf| ours.canonicalize().ok() == folder.canonicalize().ok();
    if is_ours(&env.home.config) || is_ours(&env.home.data) {
        return Err(format!(
            "{} is Talaria's own home; set TALARIA_HOME to another folder, or name Hermes's with --from",
            folder.display()
        ));
    }
    Ok(folder)
}

fn read_config(path: &Path) -> Result<Value, String> {
    let text = source::read(path)?.unwrap_or_default();
    // The parser's own message is not shown, since it quotes the file, which may hold keys.
    serde_saphyr::from_str(&text).map_err(|error| {
        let line = error.location().map(|place| format!(":{}", place.line()));
        format!(
            "{}{} is not valid YAML; mend it and import again",
            path.display(),
            line.unwrap_or_default()
        )
    })
}
