//! The part of `talaria setup` that signs in with ChatGPT.

use std::io::{self, IsTerminal};

use url::Url;

use super::input::Input;
use crate::agent::Services;
use crate::cli::Failure;
use crate::cli::console::{harmless, say};
use crate::config::Config;
use crate::provider::chatgpt::{self, Plan, SignIn, USAGE_PAGE, WhichAccount};
use crate::workspace::desktop;

pub async fn run(input: &mut Input, services: &Services, config: &Config) -> Result<(), Failure> {
    say("This is a preview: it has been tested against a stand-in, and not against OpenAI.");
    let plan = Plan::of(&services.providers, config)?;
    let mut which = WhichAccount::Another;
    if let Some(last) = plan.last_registration().await {
        let account = harmless(last.email().unwrap_or("the account of the last try"));
        if input.confirm(&format!("Continue with {account}?")).await? {
            if chatgpt::models(&services.providers, config).await.is_ok() {
                return Ok(());
            }
            which = WhichAccount::Last;
        }
    }

    let sign_in = SignIn::begin(plan, which).await?;
    say(&format!("Sign in on this page:\n\n{}\n", sign_in.page));
    say(
        "If your browser is on another machine, it ends on a page that does not load. Paste that page's address here.",
    );
    desktop::open_page(&sign_in.page, config).await;
    let answer = tokio::select! {
        answer = sign_in.answer() => answer?,
        Some(answer) = pasted_answer(input, &sign_in) => answer,
    };
    match sign_in.finish(&answer).await?.email() {
        Some(email) => say(&format!("Signed in as {}.", harmless(email))),
        None => say("Signed in."),
    }
    say(&format!("Requests count against your ChatGPT plan. See and limit that at {USAGE_PAGE}"));
    Ok(())
}

/// Waits for the user to paste the address that the browser ended on. Returns `None` if the input
/// has ended, or comes from a script that sends no address.
async fn pasted_answer(input: &mut Input, sign_in: &SignIn) -> Option<Url> {
    loop {
        let line = input.line().await.ok()?;
        if let Some(answer) = sign_in.pasted_answer(&line) {
            return Some(answer);
        }
        if !io::stdin().is_terminal() && !line.contains("://") {
            // A script has sent its next answer ahead.
            input.put_back(line);
            return None;
        }
        say(
            "That is not where this sign-in ended. Paste the whole address, from http://127.0.0.1 on.",
        );
    }
}
