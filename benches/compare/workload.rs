//! What each agent is asked to do: one session, its load in a new process, and a session that writes.

use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use crate::common::client::Client;
use crate::common::figures::{median, milliseconds};
use crate::common::model::Model;
use crate::common::rig::Rig;
use crate::common::session::{Call, STEPS, Session, Turn};
use crate::common::wire::Reply;
use crate::common::{Result, ensure, project};

/// A figure that does not apply to an entrant is not a number.
pub struct Figures {
    pub start: f64,
    pub request_size: f64,
    pub echo: f64,
    pub read: f64,
    pub write: f64,
    pub deltas: f64,
    pub long_echo: f64,
    pub memory: f64,
    pub cancel: f64,
    pub load: f64,
}

pub type Measure = fn(&Figures) -> f64;

pub const MEASURES: [(&str, Measure); 10] = [
    ("Process start to first model request, ms", |it| it.start),
    ("Size of that request, KB", |it| it.request_size),
    ("Step with `echo`, ms", |it| it.echo),
    ("Step with a 100-line file read, ms", |it| it.read),
    ("Step with a command that writes, in `auto`, ms", |it| it.write),
    ("20,000 deltas relayed, ms", |it| it.deltas),
    ("Step with `echo` and 0.5 MB of history, ms", |it| it.long_echo),
    ("Peak memory of the process tree, MiB", |it| it.memory),
    ("Cancel during a stalled stream, ms", |it| it.cancel),
    ("`session/load` in a new process, ms", |it| it.load),
];

impl Figures {
    pub const NONE: Self = Self {
        start: f64::NAN,
        request_size: f64::NAN,
        echo: f64::NAN,
        read: f64::NAN,
        write: f64::NAN,
        deltas: f64::NAN,
        long_echo: f64::NAN,
        memory: f64::NAN,
        cancel: f64::NAN,
        load: f64::NAN,
    };
}

/// The file that the writing commands write.
pub const OUTPUT: &str = "output.txt";
const DELTAS: usize = 20_000;
pub const HISTORY_BYTES: usize = 500_000;
/// Long enough for an agent to have nothing left to do but wait for the model.
const STALL: Duration = Duration::from_millis(300);

/// Takes one turn, and returns the version that the agent gives for itself.
pub fn first_start(rig: &Rig) -> Result<String> {
    let (mut client, greeting) = rig.start()?;
    Session::open(rig, &mut client)?.take(&mut client, Turn::of_text(rig, &["Ready."]))?;
    let version = greeting["agentInfo"]["version"].as_str();
    Ok(version.unwrap_or_default().to_owned())
}

pub fn run(rig: &Rig) -> Result<Figures> {
    let (mut client, mut session, start) = Session::start(rig)?;
    let echo = session.echo(&mut client)?;
    let read = read(&session, &mut client)?;
    let deltas = session.stream(&mut client, DELTAS, 1)?;
    session.grow_to(&mut client, HISTORY_BYTES)?;
    let long_echo = session.echo(&mut client)?;
    let memory = client.tree.peak_mib();
    let cancel = cancel(&session, &mut client)?;
    drop(client);
    Ok(Figures {
        start: start.milliseconds,
        request_size: start.request_bytes as f64 / 1000.0,
        echo,
        read,
        deltas,
        long_echo,
        memory,
        cancel,
        load: load(&session)?,
        write: write(rig)?,
    })
}

/// The writing steps have a session of their own, so that their mode bears on no other figure.
fn write(rig: &Rig) -> Result<f64> {
    let (mut client, mut session, _) = Session::start(rig)?;
    if let Some(mode) = &rig.agent.writing_mode {
        client.call("session/set_mode", json!({ "sessionId": session.id, "modeId": mode }))?;
    }
    let turn = session.echoes(&format!(" | tee {OUTPUT}"))?;
    let steps = session.take(&mut client, turn)?.steps();
    let ran_unasked = rig.agent.writing_mode.is_none() || client.approvals_given() == 0;
    ensure(ran_unasked, || "it asked about a writing command, so it has no sandbox here".into())?;
    fs::remove_file(rig.project.join(OUTPUT)).map_err(|_| "the commands wrote no file")?;
    Ok(median(&steps))
}

/// Each step reads another file, since some agents answer a second read with a note.
fn read(session: &Session, client: &mut Client) -> Result<f64> {
    let rig = session.rig;
    let Ok(tool) = rig.agent.tool("read") else {
        return Ok(f64::NAN);
    };
    let call = |(path, content): (String, String)| Call {
        input: rig.project.join(path).to_string_lossy().into_owned(),
        expected: content.lines().map(str::to_owned).collect(),
    };
    let turn = Turn::of_calls(rig, tool, project::small().take(STEPS).map(call).collect());
    Ok(median(&session.take(client, turn)?.steps()))
}

fn cancel(session: &Session, client: &mut Client) -> Result<f64> {
    let rig = session.rig;
    let words = ["The stream stalls here."];
    let turn =
        rig.model.script(|turn| vec![Reply::stalled(rig.agent.wire, &turn.to_string(), &words)]);
    let pending = session.prompt(client, &Model::prompt(turn))?;
    client.hear(&words)?;
    thread::sleep(STALL);
    let sent = client.notify("session/cancel", json!({ "sessionId": session.id }))?;
    let response = client.wait(pending)?;
    let reason = &response.result["stopReason"];
    ensure(response.received > sent, || "a stalled turn ended before its cancel".into())?;
    ensure(reason == "cancelled", || format!("a cancelled turn ended with {reason}"))?;
    Ok(milliseconds(sent, response.received))
}

/// The time from the request until the client has both the response and all that the model said.
fn load(session: &Session) -> Result<f64> {
    let (mut client, _) = session.rig.start()?;
    let params = json!({ "sessionId": session.id, "cwd": session.rig.project, "mcpServers": [] });
    let response = client.call("session/load", params)?;
    let replayed = client.hear(&session.said).map_err(|error| format!("session/load: {error}"))?;
    Ok(milliseconds(response.sent, response.received.max(replayed)))
}
