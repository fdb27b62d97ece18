//! What each agent is asked to do: one session, then its load in a new process.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::common::client::Client;
use crate::common::figures::{median, milliseconds};
use crate::common::model::Model;
use crate::common::rig::Rig;
use crate::common::session::{Call, STEPS, Session, Turn};
use crate::common::wire::Reply;
use crate::common::{Result, ensure, project};

pub const MEASURES: [&str; 9] = [
    "Process start to first model request, ms",
    "Size of that request, KB",
    "Step with `echo`, ms",
    "Step with a 100-line file read, ms",
    "20,000 deltas relayed, ms",
    "Step with `echo` and 0.5 MB of history, ms",
    "Peak memory of the process tree, MiB",
    "Cancel during a stalled stream, ms",
    "`session/load` in a new process, ms",
];

/// In the order of `MEASURES`. One that does not apply to an agent is not a number.
pub type Figures = [f64; MEASURES.len()];

const DELTAS: usize = 20_000;
const HISTORY_BYTES: usize = 500_000;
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
    let load = load(&session)?;
    let size = start.request_bytes as f64 / 1000.0;
    Ok([start.milliseconds, size, echo, read, deltas, long_echo, memory, cancel, load])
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
    let (rig, words) = (session.rig, ["The stream stalls here."]);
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

/// From the request until the client has both the response and all that the model said.
fn load(session: &Session) -> Result<f64> {
    let (mut client, _) = session.rig.start()?;
    let params = json!({ "sessionId": session.id, "cwd": session.rig.project, "mcpServers": [] });
    let response = client.call("session/load", params)?;
    let replayed = client.hear(&session.said).map_err(|error| format!("session/load: {error}"))?;
    Ok(milliseconds(response.sent, response.received.max(replayed)))
}
