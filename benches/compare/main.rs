//! Drives ACP agents through one workload against a scripted model, and prints how they compare.

#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "../common/mod.rs"]
mod common;
mod workload;

use std::path::Path;
use std::process::ExitCode;

use common::agent::{Agent, TALARIA};
use common::figures::{conditions, median, number, print_table};
use common::options::Options;
use common::rig::Rig;
use common::{Result, ensure};
use workload::{Figures, MEASURES};

struct Entrant {
    rig: Rig,
    version: String,
    runs: Vec<Figures>,
}

fn main() -> ExitCode {
    common::main("AGENT", compare)
}

fn compare(options: &Options, scratch: &Path) -> Result<()> {
    let (mut entrants, mut skipped, mut failures) = (Vec::new(), Vec::new(), Vec::new());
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
    // The agents take turns, so that a drift in the machine's speed falls on all alike.
    for run in 1..=options.runs {
        entrants.retain_mut(|entrant| {
            let name = &entrant.rig.agent.name;
            workload::run(&entrant.rig)
                .map(|figures| {
                    eprintln!("{name}: run {run}: {}", figures.map(number).join(" "));
                    entrant.runs.push(figures);
                })
                .map_err(|error| failures.push(format!("{name} failed in run {run}: {error}")))
                .is_ok()
        });
    }
    if !entrants.is_empty() {
        report(&entrants);
        println!("{}", conditions(options.runs));
    }
    skipped.iter().for_each(|note| println!("{note}"));
    // With the table, so that nobody takes its best peer for the best of all.
    failures.iter().for_each(|note| println!("{note}"));
    ensure(failures.is_empty(), || "not every agent did the work".into())
}

impl Entrant {
    /// The first start, in which the agent creates its home, is not measured.
    fn enter(rig: Rig) -> Result<Self> {
        Ok(Self { version: workload::first_start(&rig)?, rig, runs: Vec::new() })
    }

    fn figure(&self, measure: usize) -> f64 {
        median(&Vec::from_iter(self.runs.iter().filter_map(|run| run.get(measure).copied())))
    }

    fn is_peer(&self) -> bool {
        self.rig.agent.name != TALARIA
    }
}

fn report(entrants: &[Entrant]) {
    let title = |entrant: &Entrant| format!("{} {}", entrant.rig.agent.name, entrant.version);
    let titles: Vec<_> = entrants.iter().map(title).collect();
    let mut header = vec!["Measure"];
    header.extend(titles.iter().map(|title| title.trim()));
    header.extend(["Best peer", "Talaria's share"]);
    let row = |(measure, label): (usize, &&str)| {
        let least = |of_peers: bool| {
            let side = entrants.iter().filter(|entrant| entrant.is_peer() == of_peers);
            side.map(|entrant| entrant.figure(measure)).fold(f64::NAN, f64::min)
        };
        let mut row = vec![label.to_string()];
        row.extend(entrants.iter().map(|entrant| number(entrant.figure(measure))));
        row.push(number(least(true)));
        row.push(match least(false) / least(true) {
            share if share.is_nan() => "-".into(),
            share => format!("{share:.3}"),
        });
        row
    };
    print_table(&header, &Vec::from_iter(MEASURES.iter().enumerate().map(row)));
}
