//! The least that a step can cost: a bare loop that reads a reply, does the work and sends a request.
//! It parses, judges, confines, stores and shows nothing.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use crate::common::figures::median;
use crate::common::model::Model;
use crate::common::session::{STEPS, steps_of};
use crate::common::wire::{Reply, Wire};
use crate::common::{Result, ensure, project};
use crate::workload::{Figures, HISTORY_BYTES, OUTPUT};

pub const FLOOR: &str = "floor";
const TOOL: &str = "bash";
/// Given a bare name and its own `PATH`, `Command` would fork this whole process, which is slower.
const BASH: &str = "/bin/bash";
/// About what a light agent's first request takes.
const PROMPT_BYTES: usize = 8_000;

pub struct Floor {
    model: Model,
    project: PathBuf,
}

impl Floor {
    pub fn new(project: PathBuf) -> Result<Self> {
        project::create(&project, project::small())?;
        Ok(Self { model: Model::start(Wire::Chat, TOOL)?, project })
    }

    /// The floor has figures only for steps.
    pub fn run(&self) -> Result<Figures> {
        let echo = |_| self.bash("echo printed  word");
        let write = |_| self.bash(&format!("echo printed  word | tee {OUTPUT}"));
        let read = |step| Ok(fs::read_to_string(self.project.join(project::note(step)))?);
        Ok(Figures {
            echo: self.median_step(PROMPT_BYTES, echo)?,
            read: self.median_step(PROMPT_BYTES, read)?,
            write: self.median_step(PROMPT_BYTES, write)?,
            long_echo: self.median_step(HISTORY_BYTES, echo)?,
            ..Figures::NONE
        })
    }

    fn bash(&self, line: &str) -> Result<String> {
        let printed = project::run(&self.project, BASH, &["--noprofile", "--norc", "-c", line])?;
        ensure(printed == "printed word\n", || format!("`{line}` printed {printed}"))?;
        Ok(printed)
    }

    fn median_step(&self, bytes: usize, work: impl Fn(usize) -> Result<String>) -> Result<f64> {
        let reply = |step: usize| Reply::call(Wire::Chat, &step.to_string(), TOOL, "{}");
        let turn = self.model.script(|_| (0..=STEPS).map(reply).collect());
        let mut request = format!(r#""tools":[{{"name":"{TOOL}"}}]"#);
        request += &" ".repeat(bytes);
        request += &Model::prompt(turn);
        let stream = TcpStream::connect(self.model.address)?;
        stream.set_nodelay(true)?;
        let mut connection = BufReader::new(stream);
        exchange(&mut connection, &request)?;
        for step in 0..STEPS {
            request += &work(step)?;
            exchange(&mut connection, &request)?;
        }
        Ok(median(&steps_of(&self.model.exchanges(turn)?)))
    }
}

/// Sends a request, and reads the reply to its last chunk.
fn exchange(connection: &mut BufReader<TcpStream>, body: &str) -> Result<()> {
    let path = Wire::Chat.path();
    let head = format!("POST {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.len());
    connection.get_mut().write_all(head.as_bytes())?;
    connection.get_mut().write_all(body.as_bytes())?;
    let mut reply = String::new();
    while !reply.ends_with("\r\n0\r\n\r\n") {
        ensure(connection.read_line(&mut reply)? > 0, || "the model hung up".into())?;
    }
    Ok(())
}
