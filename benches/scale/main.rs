//! Shows how Talaria's costs grow with history, stored sessions, open sessions and project size,
//! and how long heavy work holds up other sessions.

#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "../common/mod.rs"]
mod common;
mod large_project;
mod sessions;
mod stalls;

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use common::Result;
use common::agent::{Agent, TALARIA};
use common::figures::{conditions, median, number, print_table};
use common::options::Options;
use common::rig::Rig;

/// Talaria's data folder, under the rig's home. A fixed place lets the benchmark copy session
/// files.
const DATA: &str = "talaria";
/// Large enough that 5 MB of history is not compacted.
const WINDOW: &str = "10000000";

type Part = (&'static str, fn(&Bench) -> Result<()>);

const PARTS: [Part; 6] = [
    ("history", sessions::history),
    ("stored", sessions::stored),
    ("concurrent", sessions::concurrent),
    ("stalls", stalls::stalls),
    ("search", large_project::search),
    ("snapshot", large_project::snapshot),
];

struct Bench {
    agent: Agent,
    runs: usize,
    scratch: PathBuf,
    rigs_made: Cell<usize>,
    large_project: OnceCell<PathBuf>,
}

/// For each measure, a baseline and the figure to set against it.
type Pairs<const N: usize> = [[f64; 2]; N];

fn main() -> ExitCode {
    common::main(&PARTS.map(|(name, _)| name).join("|"), scale)
}

fn scale(options: &Options, scratch: &Path) -> Result<()> {
    let talaria = Agent::all(options)?.into_iter().find(|agent| agent.name == TALARIA);
    let mut agent = talaria.ok_or("the agents' file does not describe talaria")?;
    common::ensure(agent.is_installed(), || format!("{} does not exist", agent.program.display()))?;
    agent.env.insert("TALARIA_HOME".into(), format!("{{home}}/{DATA}"));
    agent.env.insert("TALARIA_CONTEXT_WINDOW".into(), WINDOW.into());
    let bench = Bench {
        agent,
        runs: options.runs,
        scratch: scratch.to_owned(),
        rigs_made: Cell::new(0),
        large_project: OnceCell::new(),
    };
    for (name, part) in options.pick(PARTS.to_vec(), |part| part.0)? {
        eprintln!("{name}:");
        part(&bench).map_err(|error| format!("{name}: {error}"))?;
    }
    println!("{}", conditions(options.runs));
    Ok(())
}

impl Bench {
    /// Talaria with an empty home.
    fn rig(&self) -> Result<Rig> {
        let count = self.rigs_made.replace(self.rigs_made.get() + 1);
        Rig::new(&self.agent, self.scratch.join(format!("{count:03}")))
    }

    /// Prints the medians of what `run` measures, and the ratio of each pair.
    fn table<const N: usize>(
        &self,
        [baseline, subject]: [&str; 2],
        measures: [&str; N],
        mut run: impl FnMut() -> Result<Pairs<N>>,
    ) -> Result<()> {
        let mut runs = Vec::new();
        for count in 1..=self.runs {
            let pairs = run()?;
            let shown = pairs.map(|pair| pair.map(number).join("/"));
            eprintln!("  run {count}: {}", shown.join(" "));
            runs.push(pairs);
        }
        let row = |(index, measure): (usize, &&str)| {
            let pairs = runs.iter().filter_map(|pairs| pairs.get(index));
            let (lefts, rights): (Vec<_>, Vec<_>) =
                pairs.map(|&[left, right]| (left, right)).unzip();
            let (left, right) = (median(&lefts), median(&rights));
            vec![measure.to_string(), number(left), number(right), number(right / left)]
        };
        let rows = Vec::from_iter(measures.iter().enumerate().map(row));
        print_table(&["Measure", baseline, subject, "Ratio"], &rows);
        Ok(())
    }
}
