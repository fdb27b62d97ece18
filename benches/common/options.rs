//! The command line.

use std::num::NonZero;
use std::path::{self, Path, PathBuf};

use super::{Result, ensure};

const FLAGS: &str = "  --runs N        runs to take the median of [5]
  --talaria FILE  the Talaria binary [the one that Cargo built]
  --peers DIR     where the other agents are installed [target/peers]
  --agents FILE   the agents' descriptions [benches/agents.json]";

pub struct Options {
    pub runs: usize,
    pub talaria: PathBuf,
    pub peers: PathBuf,
    pub agents: PathBuf,
    picked: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        Self {
            runs: 5,
            talaria: env!("CARGO_BIN_EXE_talaria").into(),
            peers: root.join("target/peers"),
            agents: root.join("benches/agents.json"),
            picked: Vec::new(),
        }
    }
}

impl Options {
    /// `None` if the usage was printed instead.
    pub fn parse(choices: &str) -> Result<Option<Self>> {
        let usage = format!(
            "Usage: cargo bench --bench {} -- [OPTION]... [{choices}]...\n{FLAGS}",
            env!("CARGO_CRATE_NAME")
        );
        let arguments: Vec<_> = std::env::args_os().skip(1).collect();
        // `cargo bench` always passes `--bench`; `cargo test --all-targets` passes nothing.
        if arguments.is_empty() || arguments.iter().any(|word| word == "--help") {
            println!("{usage}");
            return Ok(None);
        }
        let mut options = Self::default();
        let mut words = arguments.iter().filter(|word| *word != "--bench");
        while let Some(word) = words.next() {
            let word = word.to_string_lossy();
            let mut value = || words.next().ok_or_else(|| format!("{word} needs a value"));
            match &*word {
                "--runs" => {
                    let runs = value()?.to_string_lossy().parse::<NonZero<usize>>();
                    options.runs = runs.map_err(|_| "--runs needs a number above 0")?.get();
                }
                "--talaria" => options.talaria = path::absolute(value()?)?,
                "--peers" => options.peers = path::absolute(value()?)?,
                "--agents" => options.agents = path::absolute(value()?)?,
                flag if flag.starts_with('-') => Err(format!("{flag} is no option\n{usage}"))?,
                name => options.picked.push(name.to_owned()),
            }
        }
        Ok(Some(options))
    }

    /// The items that the command line names, or all if it names none.
    pub fn pick<T>(&self, mut items: Vec<T>, name: impl Fn(&T) -> &str) -> Result<Vec<T>> {
        let known: Vec<_> = items.iter().map(&name).collect();
        for picked in &self.picked {
            ensure(known.contains(&picked.as_str()), || {
                format!("{picked} is not one of {}", known.join(", "))
            })?;
        }
        items.retain(|item| self.picked.is_empty() || self.picked.iter().any(|p| p == name(item)));
        Ok(items)
    }
}
