//! Long sessions, many stored sessions and many open ones.

use std::collections::HashSet;
use std::fs;
use std::time::Instant;

use serde_json::{Value, json};

use crate::common::client::Client;
use crate::common::figures::{median, milliseconds, number};
use crate::common::rig::Rig;
use crate::common::session::{Finished, STEPS, Session, Turn};
use crate::common::{Result, ensure, project};
use crate::{Bench, DATA};

const STORED: usize = 10_000;
const CONCURRENT: usize = 200;

pub fn history(bench: &Bench) -> Result<()> {
    let rig = bench.rig()?;
    let measures = ["Step with `echo`, ms", "Peak memory, MiB"];
    bench.table(["0.5 MB of history", "5 MB"], measures, || {
        let (mut client, mut session, _) = Session::start(&rig)?;
        let mut at = |bytes| -> Result<_> {
            session.grow_to(&mut client, bytes)?;
            Ok((session.echo(&mut client)?, client.tree.peak_mib()))
        };
        let (short, long) = (at(500_000)?, at(5_000_000)?);
        Ok([[short.0, long.0], [short.1, long.1]])
    })
}

pub fn stored(bench: &Bench) -> Result<()> {
    let (empty, full) = (bench.rig()?, bench.rig()?);
    Session::start(&empty)?;
    let indexing = store_copies(&full)?;
    let measures = ["Process start to first model request, ms", "First `session/list` page, ms"];
    bench.table(["No stored sessions", "10,000"], measures, || {
        delete_sessions(&empty)?;
        let lists = [first_page(&empty, false)?, first_page(&full, true)?];
        let start = |rig| Session::start(rig).map(|(_, _, start)| start.milliseconds);
        Ok([[start(&empty)?, start(&full)?], lists])
    })?;
    println!("Building the index of the 10,000 from nothing took {} ms, once.\n", number(indexing));
    Ok(())
}

/// Fills the store with copies of a real session, and returns the time of the list that indexes them.
fn store_copies(rig: &Rig) -> Result<f64> {
    let (mut client, mut session, _) = Session::start(rig)?;
    session.echo(&mut client)?;
    drop(client);
    let data = rig.home.join(DATA);
    let file = |id: &str| data.join(format!("sessions/{id}.db"));
    for copy in 1..STORED {
        fs::copy(file(&session.id), file(&format!("copy-{copy:05}")))?;
    }
    // Only a new index looks for files that Talaria did not write.
    if data.join("index.db").exists() {
        fs::remove_file(data.join("index.db"))?;
    }
    project::run(&data, "sync", &["--file-system", "."])?;
    let (mut client, _) = rig.start()?;
    let first = client.call("session/list", json!({}))?;
    let listed = list_all(&mut client)?.len();
    ensure(listed == STORED, || format!("{listed} of {STORED} sessions are listed"))?;
    Ok(milliseconds(first.sent, first.received))
}

fn list_all(client: &mut Client) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    let mut cursor = Value::Null;
    loop {
        let page = client.call("session/list", json!({ "cursor": cursor }))?.result;
        let sessions = page["sessions"].as_array().into_iter().flatten();
        ids.extend(sessions.filter_map(|session| Some(session["sessionId"].as_str()?.to_owned())));
        cursor = page["nextCursor"].clone();
        if cursor.is_null() {
            return Ok(ids);
        }
    }
}

fn delete_sessions(rig: &Rig) -> Result<()> {
    let (mut client, _) = rig.start()?;
    for id in list_all(&mut client)? {
        client.call("session/delete", json!({ "sessionId": id }))?;
    }
    Ok(())
}

/// Times the first page of the list in a new process, which has the last run's changes to index
/// first.
fn first_page(rig: &Rig, has_sessions: bool) -> Result<f64> {
    let (mut client, _) = rig.start()?;
    let page = client.call("session/list", json!({ "cwd": rig.project }))?;
    let count = page.result["sessions"].as_array().map_or(0, Vec::len);
    ensure((count > 0) == has_sessions, || format!("a page held {count} sessions"))?;
    Ok(milliseconds(page.sent, page.received))
}

pub fn concurrent(bench: &Bench) -> Result<()> {
    let rig = bench.rig()?;
    let measures = [
        "Most turns running at once",
        "All turns of ten `echo` steps, ms",
        "That time divided by all steps, ms",
        "One session's step, ms",
        "Peak memory, MiB",
    ];
    bench.table(["1 session", "200"], measures, || {
        let (one, many) = (crowd(&rig, 1)?, crowd(&rig, CONCURRENT)?);
        Ok(std::array::from_fn(|measure| [one[measure], many[measure]]))
    })
}

fn crowd(rig: &Rig, count: usize) -> Result<[f64; 5]> {
    let (mut client, _) = rig.start()?;
    let sessions = (0..count).map(|_| Session::open(rig, &mut client));
    let mut sessions = sessions.collect::<Result<Vec<_>>>()?;
    // The first turn creates the session's file, which is start-up's cost and not a step's.
    let greetings = sessions.iter().map(|_| Turn::of_text(rig, &["Ready."])).collect();
    take_together(&mut client, &sessions, greetings)?;
    let turns = sessions.iter_mut().map(|session| session.echoes("")).collect::<Result<_>>()?;
    let began = Instant::now();
    let finished = take_together(&mut client, &sessions, turns)?;
    let ended = finished.iter().map(|turn| turn.ended).max().unwrap_or(began);
    let total = milliseconds(began, ended);
    let steps: Vec<_> = finished.iter().flat_map(Finished::steps).collect();
    let per_step = total / (count * STEPS) as f64;
    Ok([most_at_once(&finished)? as f64, total, per_step, median(&steps), client.tree.peak_mib()])
}

fn take_together(
    client: &mut Client,
    sessions: &[Session],
    turns: Vec<Turn>,
) -> Result<Vec<Finished>> {
    let prompts =
        sessions.iter().zip(&turns).map(|(session, turn)| session.prompt(client, &turn.prompt()));
    let pending = prompts.collect::<Result<Vec<_>>>()?;
    // The checks wait until all have ended, or they would take the processor from the rest.
    let responses = pending.into_iter().map(|pending| client.wait(pending));
    let responses = responses.collect::<Result<Vec<_>>>()?;
    let ended = turns.into_iter().zip(sessions).zip(&responses);
    ended.map(|((turn, session), response)| turn.check(session.rig, response)).collect()
}

fn most_at_once(turns: &[Finished]) -> Result<usize> {
    let spans = turns.iter().map(|turn| Ok(turn.first()?.received..turn.ended));
    let spans = spans.collect::<Result<Vec<_>>>()?;
    let running_at = |moment| spans.iter().filter(|span| span.contains(moment)).count();
    Ok(spans.iter().map(|span| running_at(&span.start)).max().unwrap_or(0))
}
