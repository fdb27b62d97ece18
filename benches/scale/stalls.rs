//! How long one session's heavy work keeps the others waiting. One thread serves them all, so the
//! time that it takes to answer a trivial request shows how long it was held.

use std::io::Cursor;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::common::agent::Tool;
use crate::common::client::{Client, Pending};
use crate::common::figures::{median, milliseconds, number, print_table};
use crate::common::rig::Rig;
use crate::common::session::{Call, Session, Turn};
use crate::common::{Result, project};
use crate::{Bench, DATA};

const PAUSE: Duration = Duration::from_millis(1);
const CONFIG: &str = "mode = 'auto'\n\
    permissions.deny = ['command(git push *)', 'write(locked/**)']\n";

/// One heavy call, and a piece of the result that shows that it was done.
struct Load {
    name: &'static str,
    tool: &'static str,
    arguments: Value,
    expected: &'static str,
}

/// The longest wait for an answer, and the time that all the work took.
type Times = [f64; 2];

pub fn stalls(bench: &Bench) -> Result<()> {
    let rig = bench.rig()?;
    project::write(&rig.home.join(DATA).join("config.toml"), CONFIG)?;
    create_inputs(&rig)?;
    let mut rows = Vec::new();
    let mut add_row = |name: &str, run: &dyn Fn() -> Result<Times>| -> Result<()> {
        eprintln!("  {name}");
        let runs = (0..bench.runs).map(|_| run()).collect::<Result<Vec<_>>>()?;
        let (stalls, totals): (Vec<_>, Vec<_>) = runs.into_iter().map(Into::into).unzip();
        rows.push(vec![name.to_owned(), number(median(&stalls)), number(median(&totals))]);
        Ok(())
    };
    for load in loads() {
        add_row(load.name, &|| call(&rig, &load))?;
    }
    add_row("A prompt with 5 MB attached", &|| attachment(&rig))?;
    add_row("Ten steps with 5 MB of history", &|| long_steps(&rig))?;
    add_row("`session/load` of 5 MB", &|| long_replay(&rig))?;
    print_table(&["Work", "Longest stall, ms", "The whole work, ms"], &rows);
    Ok(())
}

fn loads() -> Vec<Load> {
    let command = |name, line: &str, expected| Load {
        name,
        tool: "terminal",
        arguments: json!({ "command": line }),
        expected,
    };
    let read = |name, path, expected| Load {
        name,
        tool: "read_file",
        arguments: json!({ "path": path }),
        expected,
    };
    let document = format!("cat > typed.txt <<'EOF'\n{}EOF\nwc -l typed.txt", lines(30_000));
    vec![
        command("A glob over 15,000 files", "ls many/*/*.txt | wc -l", "15000"),
        command("A here-document of 30,000 lines", &document, "30000 typed.txt"),
        command("A command that prints 30 MB", "cat large.txt", "The last line"),
        Load {
            name: "A search for `\\w{10000}`",
            tool: "search_files",
            arguments: json!({ "pattern": r"\w{10000}", "path": "notes" }),
            expected: "",
        },
        read("A read of 30 MB of text", "large.txt", "Continue with offset"),
        read("A read of a 12-megapixel image", "photo.png", "is an image"),
        Load {
            name: "An edit of a 30 MB file",
            tool: "patch",
            arguments: json!({ "path": "large.txt", "old_string": "The last", "new_string": "The last " }),
            expected: "Patched",
        },
        Load {
            name: "A new file of 5 MB",
            tool: "write_file",
            arguments: json!({ "path": "written.txt", "content": lines(100_000) }),
            expected: "Created",
        },
    ]
}

/// Fifty bytes to a line.
fn lines(count: usize) -> String {
    (0..count).map(|line| format!("Line {line:07} of this text says nothing of note.\n")).collect()
}

fn create_inputs(rig: &Rig) -> Result<()> {
    for file in 0..15_000 {
        project::write(&rig.project.join(format!("many/{}/{file}.txt", file / 500)), "")?;
    }
    let shade = |x: u32, y: u32| image::Rgb([x as u8, y as u8, (x * y / 64) as u8]);
    let mut photo = Cursor::new(Vec::new());
    image::RgbImage::from_fn(4000, 3000, shade).write_to(&mut photo, image::ImageFormat::Png)?;
    Ok(fs::write(rig.project.join("photo.png"), photo.into_inner())?)
}

fn call(rig: &Rig, load: &Load) -> Result<Times> {
    fs::write(rig.project.join("large.txt"), lines(600_000) + "The last line.\n")?;
    let _ = fs::remove_file(rig.project.join("written.txt"));
    let (mut client, session, _) = Session::start(rig)?;
    let call = Call { input: load.name.into(), expected: vec![load.expected.into()] };
    let turn = Turn::of_calls(rig, &Tool::new(load.tool, &load.arguments), vec![call]);
    watch_turn(&session, &mut client, turn)
}

fn attachment(rig: &Rig) -> Result<Times> {
    let (mut client, session, _) = Session::start(rig)?;
    let turn = Turn::of_text(rig, &["Read."]);
    let resource = json!({ "uri": "untitled:log", "text": lines(100_000) });
    let prompt = json!([{ "type": "text", "text": turn.prompt() }, { "type": "resource", "resource": resource }]);
    let pending =
        client.send("session/prompt", json!({ "sessionId": session.id, "prompt": prompt }))?;
    watch(&session, &mut client, turn, pending)
}

fn long_steps(rig: &Rig) -> Result<Times> {
    let (mut client, mut session, _) = Session::start(rig)?;
    session.grow_to(&mut client, 5_000_000)?;
    let turn = session.echoes("")?;
    watch_turn(&session, &mut client, turn)
}

fn long_replay(rig: &Rig) -> Result<Times> {
    let (mut client, mut session, _) = Session::start(rig)?;
    session.grow_to(&mut client, 5_000_000)?;
    drop(client);
    let (mut client, _) = rig.start()?;
    let params = json!({ "sessionId": session.id, "cwd": rig.project, "mcpServers": [] });
    let pending = client.send("session/load", params)?;
    let stall = longest_stall(&mut client, &pending)?;
    let response = client.wait(pending)?;
    client.hear(&session.said)?;
    Ok([stall, milliseconds(response.sent, response.received)])
}

fn watch_turn(session: &Session, client: &mut Client, turn: Turn) -> Result<Times> {
    let pending = session.prompt(client, &turn.prompt())?;
    watch(session, client, turn, pending)
}

fn watch(session: &Session, client: &mut Client, turn: Turn, pending: Pending) -> Result<Times> {
    let stall = longest_stall(client, &pending)?;
    let response = client.wait(pending)?;
    turn.check(session.rig, &response)?;
    Ok([stall, milliseconds(response.sent, response.received)])
}

/// Closes a session that does not exist, again and again, until `pending` is answered.
fn longest_stall(client: &mut Client, pending: &Pending) -> Result<f64> {
    let mut longest = 0.0_f64;
    while !client.has_answered(pending) {
        let response = client.call("session/close", json!({ "sessionId": "none" }))?;
        longest = longest.max(milliseconds(response.sent, response.received));
        thread::sleep(PAUSE);
    }
    Ok(longest)
}
