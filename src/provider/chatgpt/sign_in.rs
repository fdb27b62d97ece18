//! One sign-in through the user's browser.

use std::time::Duration;

use oauth2::{CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope};
use url::Url;

use super::Plan;
use super::id_token::{self, Expected};
use super::issuer::{IssuerError, PLAN_SCOPE, RESOURCE};
use super::locked::{self, LockedAccount};
use super::tokens::without_tokens;
use crate::config::chatgpt::{Registration, Tokens};
use crate::net::redirect::{Listener, parameter};

/// The client id that asks for one of our own to be issued.
const UNREGISTERED: &str = "dynamic_agent_client";
const SCOPES: [&str; 6] =
    ["openid", "profile", "email", "offline_access", "resource.invoke", PLAN_SCOPE];
const CALLBACK_PATH: &str = "/auth/callback";
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// A registration belongs to one account, so another account needs a new one.
#[derive(Clone, Copy, PartialEq)]
pub enum WhichAccount {
    Last,
    Another,
}

pub struct SignIn {
    /// Where the browser must go.
    pub page: Url,
    plan: Plan,
    listener: Listener,
    state: CsrfToken,
    nonce: CsrfToken,
    verifier: PkceCodeVerifier,
    /// Absent if this sign-in is to register Talaria.
    registration: Option<Registration>,
}

impl Plan {
    /// The registration that the last sign-in made or used.
    pub async fn last_registration(&self) -> Option<Registration> {
        locked::read(&self.env).await.ok()??.registration_at(&self.issuer.url).cloned()
    }

    /// Stores `registration` for the next try, in case this sign-in fails. It does not replace one
    /// that is signed in.
    async fn remember(&self, registration: &Registration) -> Result<(), String> {
        let mut locked = LockedAccount::open(&self.env).await?;
        if locked.account.tokens.is_some() {
            return Ok(());
        }
        locked.account.registration = Some(registration.clone());
        locked.save().await
    }

    async fn store(&self, registration: &Registration, tokens: Tokens) -> Result<(), String> {
        let mut locked = LockedAccount::open(&self.env).await?;
        let before = locked.account.clone();
        locked.account.registration = Some(registration.clone());
        locked.account.tokens = Some(tokens);
        locked.save().await?;
        drop(locked);
        if let Some((replaced, tokens)) = before.signed_in_at(&self.issuer.url)
            && replaced.client_id != registration.client_id
            && let Err(error) = self.issuer.revoke(&replaced.client_id, tokens).await
        {
            let cause = without_tokens(&error, &self.env);
            tracing::warn!("the sign-in that was replaced is not revoked: {cause}");
        }
        Ok(())
    }

    fn explain(&self, error: &IssuerError) -> String {
        let advice = if error.has_code(&["invalid_grant"]) {
            "That is its answer to a free account: this needs ChatGPT Plus or Pro."
        } else {
            "Try again."
        };
        let cause = without_tokens(error, &self.env);
        format!("OpenAI did not complete the sign-in ({cause}). {advice}")
    }
}

impl SignIn {
    pub async fn begin(plan: Plan, which: WhichAccount) -> Result<Self, String> {
        let locked = LockedAccount::open(&plan.env).await?;
        // The host's id must be on the disk before the issuer hears it.
        locked.save().await?;
        let account = &locked.account;
        let registration = match which {
            WhichAccount::Last => account.registration_at(&plan.issuer.url).cloned(),
            WhichAccount::Another => None,
        };
        let listener = Listener::bind(0, CALLBACK_PATH).await;
        let listener = listener.map_err(|error| format!("No port could be opened: {error}"))?;

        let client_id = registration.as_ref().map_or(UNREGISTERED, |known| &known.client_id);
        let client = plan.issuer.oauth_client(client_id).map_err(|error| error.to_string())?;
        let client = client.set_redirect_uri(RedirectUrl::from_url(listener.url.clone()));
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let nonce = CsrfToken::new_random();
        let (mut page, state) = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(SCOPES.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .add_extra_param("nonce", nonce.secret())
            .add_extra_param("resource", RESOURCE)
            .add_extra_param("ext_agent_host_id", &account.host_id)
            .url();
        page.query_pairs_mut().extend_pairs(hints(registration.as_ref()));
        Ok(Self { page, plan, listener, state, nonce, verifier, registration })
    }

    /// Waits for the browser, and returns the address that it came back to.
    pub async fn answer(&self) -> Result<Url, String> {
        let answer = self.listener.answer_with(self.state.secret());
        match tokio::time::timeout(TIME_LIMIT, answer).await {
            Ok(answer) => answer.map_err(|error| format!("The sign-in broke off: {error}")),
            Err(_) => Err("The sign-in was not finished in ten minutes. Try again.".into()),
        }
    }

    /// Reads the address that the browser came back to, as the user copied it from a browser that
    /// cannot reach this machine.
    pub fn pasted_answer(&self, text: &str) -> Option<Url> {
        let answer = Url::parse(text.trim().trim_matches(['"', '\'', '<', '>'])).ok()?;
        // The sign-in page's own address has the state too.
        let is_answer = answer.path() == CALLBACK_PATH
            && parameter(&answer, "state").as_ref() == Some(self.state.secret());
        is_answer.then_some(answer)
    }

    /// Trades the answer for tokens, and stores them once the ID token has been checked.
    pub async fn finish(self, answer: &Url) -> Result<Registration, String> {
        let code = code_in(answer)?;
        let mut registration = self.registration_in(answer)?;
        let Self { plan, listener, nonce, verifier, .. } = self;
        plan.remember(&registration).await?;

        let issuer = &plan.issuer;
        let keys = issuer.signing_keys().await.map_err(|error| plan.explain(&error))?;
        let redirect = RedirectUrl::from_url(listener.url);
        let grant = issuer.exchange(&registration.client_id, code, verifier, redirect).await;
        let grant = grant.map_err(|error| plan.explain(&error))?;
        grant.tokens.mask(&plan.env);

        let expected = Expected {
            issuer: &issuer.url,
            client_id: &registration.client_id,
            nonce: nonce.secret(),
        };
        let user = id_token::verify(&grant.id_token, &keys, &expected)
            .map_err(|fault| format!("The sign-in was not accepted: its ID token {fault}."))?;
        if registration.user.as_ref().is_some_and(|last| last.subject != user.subject) {
            return Err("That is not the account of the last sign-in. To change accounts, run `talaria setup`.".into());
        }
        registration.user = Some(user);
        registration.needs_consent = !grant.may_use_plan;
        if registration.needs_consent {
            plan.remember(&registration).await?;
            return Err(
                "Talaria was not allowed to use your ChatGPT plan. Sign in again, and allow it."
                    .into(),
            );
        }
        plan.store(&registration, grant.tokens).await?;
        Ok(registration)
    }

    fn registration_in(&self, answer: &Url) -> Result<Registration, &'static str> {
        let issued =
            parameter(answer, "client_id").filter(|id| !["", UNREGISTERED].contains(&&**id));
        match (&self.registration, issued) {
            (Some(known), Some(issued)) if issued != known.client_id => Err(
                "The answer is for another registration. To change accounts, run `talaria setup`.",
            ),
            (Some(known), _) => Ok(known.clone()),
            (None, Some(client_id)) => {
                let issuer = self.plan.issuer.url.clone();
                Ok(Registration { issuer, client_id, user: None, needs_consent: false })
            }
            (None, None) => {
                Err("OpenAI did not register Talaria: its answer has no client id. Try again.")
            }
        }
    }
}

fn hints(registration: Option<&Registration>) -> Vec<(&str, &str)> {
    let Some(registration) = registration else {
        return vec![("agent_name_hint", "Talaria")];
    };
    let mut hints = Vec::from_iter(registration.email().map(|email| ("login_hint", email)));
    if registration.needs_consent {
        hints.push(("prompt", "consent"));
    }
    hints
}

fn code_in(answer: &Url) -> Result<String, String> {
    match parameter(answer, "error") {
        Some(error) if error == "access_denied" => Err("The sign-in was declined.".into()),
        Some(error) => {
            let words = parameter(answer, "error_description").unwrap_or(error);
            Err(format!("OpenAI refused the sign-in: {words}"))
        }
        None => parameter(answer, "code").ok_or("The answer has no code. Try again.".into()),
    }
}
