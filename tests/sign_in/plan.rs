//! A machine whose `chatgpt` provider is the stand-in, and a user with a browser.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::support::chatgpt::{ChatGpt, visit};
use crate::support::*;

const SAMPLE: &str = include_str!("../fixtures/formats/chatgpt-v1.json");

pub struct Plan {
    pub world: World,
    pub openai: ChatGpt,
}

impl Plan {
    pub fn signed_out() -> Self {
        let world = World::new().unconfigured();
        let openai = ChatGpt::start(&world.model);
        let levels = ["low", "high", "ultra"].map(|level| json!({ "effort": level }));
        let models = json!([
            { "slug": "gpt-6.2-sol", "visibility": "list", "context_window": 123_000, "supported_reasoning_levels": levels },
            { "slug": "internal", "visibility": "hide" },
            { "slug": "second", "visibility": "list" },
        ]);
        world.model.page("/v1/models", Reply::error(200, json!({ "models": models })));
        world.model.respond(super::answer_or_call_the_only_tool);
        let (api, issuer) = (world.model.url(), &openai.url);
        let table = format!("[providers.chatgpt]\nbase_url = '{api}'\nsign_in_url = '{issuer}'");
        Self { world: world.config(&table), openai }
    }

    /// Signed in as the stored sample has it, with a token that is due and ends in so many minutes.
    pub fn with_token_for(minutes: i64) -> Self {
        let plan = Self::with_sample().config("provider = 'chatgpt'\nmodel = 'gpt-6.2-sol'");
        let in_minutes =
            |minutes| jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes);
        let mut stored = plan.stored();
        stored["tokens"]["renew_at"] = json!(in_minutes(minutes - 5));
        stored["tokens"]["expires_at"] = json!(in_minutes(minutes));
        plan.world.write(plan.file(), stored.to_string());
        plan
    }

    pub fn signed_in() -> Self {
        Self::with_token_for(60)
    }

    pub fn with_sample() -> Self {
        let plan = Self::signed_out();
        plan.world.write(plan.file(), SAMPLE.replace("https://auth.openai.com", &plan.openai.url));
        plan.openai.assume_signed_in();
        plan
    }

    pub fn config(self, toml: &str) -> Self {
        Self { world: self.world.config(toml), ..self }
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        Self { world: self.world.with(name, value), ..self }
    }

    /// A browser that only notes the page which it is to show.
    pub fn with_browser(self) -> Self {
        let page = self.world.root.join("page");
        let script = format!("#!/bin/sh\necho \"$1\" > '{}'\n", page.display());
        let browser = self.world.write("../browser", script);
        std::fs::set_permissions(&browser, std::fs::Permissions::from_mode(0o755)).unwrap();
        self.with("BROWSER", browser.to_str().unwrap())
    }

    pub fn page_in_browser(&self) -> String {
        let page = || std::fs::read_to_string(self.world.root.join("page")).unwrap_or_default();
        wait_until("the browser", || page().ends_with('\n'));
        page().trim().to_owned()
    }

    pub fn file(&self) -> PathBuf {
        self.world.home.join("chatgpt.json")
    }

    pub fn stored(&self) -> Value {
        serde_json::from_str(&self.world.read(self.file())).unwrap()
    }

    /// Runs `talaria setup` with these answers, and approves the sign-in in a browser.
    pub fn set_up(&self, answers: &str) -> Output {
        self.set_up_by(answers, |page| {
            visit(&visit(page).unwrap());
            String::new()
        })
    }

    /// `sign_in` is given the link, and returns what the user types next.
    pub fn set_up_by(&self, answers: &str, sign_in: impl FnOnce(&str) -> String) -> Output {
        let mut command = self.world.command(&["setup"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(answers.as_bytes()).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let page = lines.find(|line| line.starts_with(&self.openai.url)).expect("no link came");
        stdin.write_all(sign_in(&page).as_bytes()).unwrap();
        drop(stdin);
        let stdout = Vec::from_iter(lines).join("\n").into_bytes();
        Output { stdout, ..child.wait_with_output().unwrap() }
    }
}
