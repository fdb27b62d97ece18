//! Searches and checkpoints in a repository of 50,000 files, against the programs made for the job.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::Bench;
use crate::common::figures::{median, milliseconds};
use crate::common::rig::Rig;
use crate::common::session::{Call, STEPS, Session, Turn};
use crate::common::{Result, ensure, project};

const FILES: usize = 50_000;
/// Files this far apart share a tag, so a search for one has twenty hits and must read everything.
const TAGS: usize = 2_500;
/// Both git and Talaria read a file again, whatever its metadata says, while it is this new.
const SETTLING: Duration = Duration::from_secs(3);
const OUTPUT: &str = "output.txt";

pub fn search(bench: &Bench) -> Result<()> {
    let rig = large_rig(bench)?;
    let call = |number| Call {
        input: tag(number),
        expected: (number..FILES).step_by(TAGS).map(path).collect(),
    };
    bench.table(["`rg`", "`search_files` step"], ["Search of 50,000 files, ms"], || {
        let ripgrep = (0..STEPS).map(call).map(|call| {
            timed(&rig.project, "rg", &["--line-number", &call.input, "."], &call.expected)
        });
        let ripgrep = ripgrep.collect::<Result<Vec<_>>>()?;
        let (mut client, session, _) = Session::start(&rig)?;
        let turn = Turn::of_calls(&rig, rig.agent.tool("search")?, (0..STEPS).map(call).collect());
        Ok([[median(&ripgrep), median(&session.take(&mut client, turn)?.steps())]])
    })
}

pub fn snapshot(bench: &Bench) -> Result<()> {
    let (small, large) = (bench.rig()?, large_rig(bench)?);
    let (first_ever, _) = writing_steps(&large)?;
    let measures = [
        "Step with a command that writes, in 50,000 files, ms",
        "The same, less that step in 20 files, ms",
        "The first such step of a process, ms",
    ];
    bench.table(["`git status`", "Talaria"], measures, || {
        let status = (0..STEPS).map(|_| timed(&large.project, "git", &["status", "--short"], &[]));
        let status = median(&status.collect::<Result<Vec<_>>>()?);
        let (_, base) = writing_steps(&small)?;
        let (first, step) = writing_steps(&large)?;
        Ok([step, step - base, first].map(|figure| [status, figure]))
    })?;
    println!("The first snapshot ever, which stores the files, took {first_ever:.0} ms, once.\n");
    Ok(())
}

/// The first step and the median one. A plain `echo` would not do: it gets no snapshot.
fn writing_steps(rig: &Rig) -> Result<(f64, f64)> {
    let (mut client, mut session, _) = Session::start(rig)?;
    let turn = session.echoes(&format!(" | tee {OUTPUT}"))?;
    let steps = session.take(&mut client, turn)?.steps();
    let output = rig.project.join(OUTPUT);
    ensure(output.exists(), || "the commands wrote no file".into())?;
    let undo = session.prompt(&mut client, "/undo")?;
    client.wait(undo)?;
    ensure(!output.exists(), || "/undo left the file, so no snapshot was taken".into())?;
    Ok((steps.first().copied().unwrap_or(f64::NAN), median(&steps)))
}

fn timed(folder: &Path, program: &str, arguments: &[&str], expected: &[String]) -> Result<f64> {
    let began = Instant::now();
    let output = project::run(folder, program, arguments)?;
    let time = milliseconds(began, Instant::now());
    let is_whole = expected.iter().all(|piece| output.contains(piece));
    ensure(is_whole, || format!("{program} missed a file: {output:.500}"))?;
    Ok(time)
}

fn large_rig(bench: &Bench) -> Result<Rig> {
    let mut rig = bench.rig()?;
    rig.project = match bench.large_project.get() {
        Some(root) => root.clone(),
        None => create(bench)?,
    };
    Ok(rig)
}

fn create(bench: &Bench) -> Result<PathBuf> {
    let root = bench.scratch.join("large");
    let file = |number| {
        let line = |line| format!("pub const VALUE_{line}: usize = {number} * {line} + 1;\n");
        let body: String = (0..50).map(line).collect();
        (path(number), format!("{body}// {}\n", tag(number)))
    };
    project::create(&root, (0..FILES).map(file))?;
    project::run(&root, "sync", &["--file-system", "."])?;
    std::thread::sleep(SETTLING);
    project::run(&root, "git", &["status", "--short"])?;
    Ok(bench.large_project.get_or_init(|| root).clone())
}

/// Fifty folders of twenty folders of fifty files.
fn path(number: usize) -> String {
    format!("part{:02}/module{:02}/file{number:05}.rs", number / 1000, number / 50 % 20)
}

fn tag(number: usize) -> String {
    format!("tagged_{:04}", number % TAGS)
}
