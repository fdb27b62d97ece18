//! Drives ACP agents through one workload against a scripted model, and prints how they compare.

#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "../common/mod.rs"]
mod common;
mod floor;
mod workload;

use std::path::Path;
use std::process::ExitCode;

use common::agent::{Agent, TALARIA};
use common::figures::{conditions, median, number, print_table};
use common::options::Options;
use common::rig::Rig;
use common::{Result, ensure};
use floor::{FLOOR, Floor};
use workload::{Figures, MEASURES, Measure};

struct Entrant {
    name: String,
    version: String,
    subject: Subject,
    runs: Vec<Figures>,
}

enum Subject {
    Agent(Box<Rig>),
    Floor(Floor),
}

fn main() -> ExitCode {
    common::main("AGENT", compare)
}

fn compare(options: &Options, scratch: &Path) -> Result<()> {
    let mut entrants = Vec::new();
    let mut skipped = Vec::new();
    let mut failures = Vec::new();
    for agent in options.pick(Agent::all(options)?, |agent| &agent.name)? {
        let name = &agent.name;
        if !agent.is_installed() {
            ensure(name != TALARIA, || format!("{} does not exist", agent.program.display()))?;
            skipped.push(format!("Skipped {name}: {} is not installed.", agent.program.display()));
            continue;
        }
        eprintln!("{name}: first start");
        // Folder names of one length keep the requests' sizes comparable.
        let folder = scratch.join(format!("{name:_<16}"));
        match Entrant::enter(Rig::new(&agent, folder)?) {
            Ok(entrant) => entrants.push(entrant),
            Err(error) => failures.push(format!("{name} failed at its first start: {error}")),
        }
    }
    entrants.push(Entrant::floor(scratch)?);
    // The agents take turns, so that a drift in the machine's speed falls on all alike.
    for run in 1..=options.runs {
        entrants.retain_mut(|entrant| match entrant.run() {
            Ok(figures) => {
                let shown = MEASURES.map(|(_, measure)| number(measure(&figures)));
                eprintln!("{}: run {run}: {}", entrant.name, shown.join(" "));
                entrant.runs.push(figures);
                true
            }
            Err(error) => {
                failures.push(format!("{} failed in run {run}: {error}", entrant.name));
                false
            }
        });
    }
    report(&entrants);
    println!("{}", conditions(options.runs));
    skipped.iter().for_each(|note| println!("{note}"));
    // Failures are printed with the table, so that nobody takes its best peer for the best of all.
    failures.iter().for_each(|note| println!("{note}"));
    ensure(failures.is_empty(), || "not every agent did the work".into())
}

impl Entrant {
    /// The first start, in which the agent creates its home, is not measured.
    fn enter(rig: Rig) -> Result<Self> {
        Ok(Self {
            name: rig.agent.name.clone(),
            version: workload::first_start(&rig)?,
            subject: Subject::Agent(Box::new(rig)),
            runs: Vec::new(),
        })
    }

    fn floor(scratch: &Path) -> Result<Self> {
        let subject = Subject::Floor(Floor::new(scratch.join(FLOOR))?);
        Ok(Self { name: FLOOR.into(), version: String::new(), subject, runs: Vec::new() })
    }

    fn run(&self) -> Result<Figures> {
        match &self.subject {
            Subject::Agent(rig) => workload::run(rig),
            Subject::Floor(floor) => floor.run(),
        }
    }

    fn figure(&self, measure: Measure) -> f64 {
        median(&Vec::from_iter(self.runs.iter().map(measure)))
    }

    fn is_peer(&self) -> bool {
        self.name != TALARIA && self.name != FLOOR
    }
}

fn report(entrants: &[Entrant]) {
    let title = |entrant: &Entrant| format!("{} {}", entrant.name, entrant.version);
    let titles: Vec<_> = entrants.iter().map(title).collect();
    let mut header = vec!["Measure"];
    header.extend(titles.iter().map(|title| title.trim()));
    header.extend(["Best peer", "Talaria's share"]);
    print_table(&header, &MEASURES.map(|(label, measure)| row(label, measure, entrants)));
}

fn row(label: &str, measure: Measure, entrants: &[Entrant]) -> Vec<String> {
    let mut row = vec![label.to_owned()];
    row.extend(entrants.iter().map(|entrant| number(entrant.figure(measure))));
    let talaria = entrants.iter().find(|entrant| entrant.name == TALARIA);
    let best = entrants
        .iter()
        .filter(|entrant| entrant.is_peer() && !entrant.figure(measure).is_nan())
        .min_by(|one, other| one.figure(measure).total_cmp(&other.figure(measure)));
    row.push(best.map_or("-".into(), |best| best.name.clone()));
    row.push(match talaria.zip(best) {
        Some((talaria, best)) => format!("{:.3}", talaria.figure(measure) / best.figure(measure)),
        None => "-".into(),
    });
    row
}
