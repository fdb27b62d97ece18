//! Keys that a command of the user's prints. They are kept in memory alone.

use std::collections::HashMap;
use std::io;
use std::process::{Output, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use crate::base::secrets::{IssuedKeys, Secrets};
use crate::base::text;
use crate::config::{Config, Environment, KeyCommand};
use crate::workspace::process::Processes;
use crate::workspace::shell::Shell;

/// A password manager may be waiting for a fingerprint.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// A daemon that the command started may hold its pipes open for good.
const DRAIN: Duration = Duration::from_millis(200);
const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);
/// A key that states its expiry is replaced this long before it.
const MARGIN: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_COMPLAINT_BYTES: usize = 300;

/// The lock is held while the command runs, so that sessions wait for one run.
type LatestKey = Arc<tokio::sync::Mutex<Option<PrintedKey>>>;

pub struct KeyCommands {
    processes: Processes,
    shell: OnceLock<Shell>,
    /// The latest key of each command, by the command's text.
    latest: Mutex<HashMap<String, LatestKey>>,
}

struct PrintedKey {
    key: String,
    /// This goes by the wall clock, which runs on while a laptop sleeps.
    stale_at: SystemTime,
}

impl KeyCommands {
    pub fn new(processes: Processes) -> Self {
        Self { processes, shell: OnceLock::new(), latest: Mutex::default() }
    }

    /// An `Err` says what the command did, as the end of a sentence about it.
    pub async fn key(
        &self,
        command: &KeyCommand,
        env: &Environment,
        refused: Option<&str>,
    ) -> Result<String, String> {
        let latest = Arc::clone(self.latest.lock().entry(command.line.clone()).or_default());
        let mut latest = latest.lock().await;
        if let Some(PrintedKey { key, stale_at }) = &*latest
            && SystemTime::now() < *stale_at
            && refused != Some(key)
        {
            return Ok(key.clone());
        }
        let key = self.run(&command.line, env).await?;
        env.issued_keys.add(&key);
        let stale_at = stale_at(&key, command.lifetime, SystemTime::now());
        *latest = Some(PrintedKey { key: key.clone(), stale_at });
        Ok(key)
    }

    async fn run(&self, line: &str, env: &Environment) -> Result<String, String> {
        // This command alone may inherit a variable that holds a key which it printed before.
        let unmasked = Environment { issued_keys: IssuedKeys::default(), ..env.clone() };
        let config =
            Config::load(&Arc::new(unmasked)).map_err(|cause| format!("did not start: {cause}"))?;
        let shell = self.shell.get_or_init(|| Shell::find(env));
        shell.login.start(&config, &self.processes);
        shell.login.settle().await;
        // It runs in the settings' folder, so that no project can supply a program or a file to it.
        let command = shell.command(line, &env.home.config, &shell.login.environment(&config).vars);

        let output = timeout(TIME_LIMIT, self.output_of(command)).await;
        let output = output
            .map_err(|_| format!("did not end in {} s; try it by hand", TIME_LIMIT.as_secs()))?
            .map_err(|error| format!("did not start: {error}"))?;
        if !output.status.success() {
            let complaint = complaint(&output, &config.secrets, &env.issued_keys);
            return Err(format!("failed ({}): {complaint}", output.status));
        }
        key_in(&output.stdout).map_err(String::from)
    }

    async fn output_of(&self, mut command: Command) -> io::Result<Output> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, _group) = self.processes.spawn(command)?;
        let stdout_pipe = child.stdout.take();
        let stderr_pipe = child.stderr.take();
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let read_both =
            async { tokio::join!(read(stdout_pipe, &mut stdout), read(stderr_pipe, &mut stderr)) };
        let wait_and_drain = async {
            let _ = child.wait().await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            biased;
            _ = read_both => {}
            () = wait_and_drain => {}
        }
        Ok(Output { status: child.wait().await?, stdout, stderr })
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) {
    if let Some(pipe) = pipe {
        // What has arrived is judged either way.
        let _ = pipe.take(MAX_OUTPUT_BYTES as u64).read_to_end(bytes).await;
    }
}

/// The end of what a failed command said, without any key that it printed along the way.
fn complaint(output: &Output, secrets: &Secrets, issued: &IssuedKeys) -> String {
    let mut secrets_so_far = Secrets::following(issued);
    secrets_so_far.extend(secrets);
    if let Ok(key) = key_in(&output.stdout) {
        secrets_so_far.add(&key);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    match text::tail(secrets_so_far.scrub(said.trim()).as_ref(), MAX_COMPLAINT_BYTES) {
        "" => "try it by hand".to_owned(),
        said => said.to_owned(),
    }
}

/// An `Err` never quotes the output, since a key may be somewhere in it.
fn key_in(stdout: &[u8]) -> Result<String, &'static str> {
    let (text, ..) = encoding_rs::UTF_8.decode(stdout);
    let key = text.trim();
    let key = key.strip_prefix("Bearer ").unwrap_or(key);
    if key.is_empty() {
        return Err("printed nothing; it must print the key on its standard output");
    }
    if stdout.len() >= MAX_OUTPUT_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("printed more than a key; it must print the key alone, on one line");
    }
    Ok(key.to_owned())
}

fn stale_at(key: &str, lifetime: Option<Duration>, now: SystemTime) -> SystemTime {
    match (lifetime, stated_expiry(key)) {
        (Some(lifetime), Some(expiry)) => (now + lifetime).min(expiry - MARGIN),
        (None, Some(expiry)) => expiry - MARGIN,
        (lifetime, None) => now + lifetime.unwrap_or(DEFAULT_LIFETIME),
    }
}

/// Many clouds' tokens are JWTs. The signature is not checked, as nothing is trusted but the time.
fn stated_expiry(key: &str) -> Option<SystemTime> {
    #[derive(Clone, Deserialize)]
    struct Claims {
        exp: u32,
    }
    let claims: Claims = jsonwebtoken::dangerous::insecure_decode(key).ok()?.claims;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(claims.exp.into()))
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    use super::*;

    #[test]
    fn a_key_is_read_however_its_line_is_written() {
        let utf_16 = b"\xff\xfek\0-\x001\0\r\0\n\0";
        for printed in [&b"k-1"[..], b" k-1\r\n\n", b"\xef\xbb\xbfk-1\n", b"Bearer k-1\n", utf_16] {
            assert_eq!(key_in(printed).as_deref(), Ok("k-1"));
        }
    }

    #[test]
    fn output_that_is_not_one_key_is_refused() {
        let endless = [b'k'; MAX_OUTPUT_BYTES];
        for printed in [&b""[..], b"\n", b"k-1\nuser: me\n", b"Please log in", b"\xff", &endless] {
            assert!(key_in(printed).is_err());
        }
    }

    #[test]
    fn a_key_lasts_until_its_lifetime_or_its_own_expiry_ends() {
        let part = |json: &str| BASE64_URL_SAFE_NO_PAD.encode(json);
        let jwt = format!("{}.{}.c2ln", part(r#"{"alg":"RS256"}"#), part(r#"{"exp":3600}"#));
        let lasts = |key: &str, lifetime: Option<u64>| {
            let now = SystemTime::UNIX_EPOCH;
            let stale_at = stale_at(key, lifetime.map(Duration::from_secs), now);
            stale_at.duration_since(now).unwrap().as_secs()
        };
        assert_eq!([lasts("k-1", None), lasts("k-1", Some(9000))], [300, 9000]);
        assert_eq!([None, Some(10), Some(9000)].map(|set| lasts(&jwt, set)), [3540, 10, 3540]);
    }
}
