//! The file that holds the sign-in with ChatGPT.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Environment;
use crate::base::versioned::{Format, ReadError};

const FORMAT: Format =
    Format { version: 1, if_damaged: "sign in again with `talaria setup`, which replaces it" };

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    /// Names this installation to OpenAI. It is no secret, and outlives every sign-in.
    pub host_id: String,
    /// It outlives a logout, so that the next sign-in does not add a second app to the account.
    pub registration: Option<Registration>,
    pub tokens: Option<Tokens>,
}

/// The OAuth client that was issued for one user and workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    /// The server that issued it, which is the only one that is sent its refresh token.
    pub issuer: String,
    pub client_id: String,
    /// Absent until a sign-in has been completed.
    pub user: Option<User>,
    /// The user withheld the use of their plan. OpenAI asks them again only if the next sign-in
    /// demands it.
    #[serde(default)]
    pub needs_consent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub subject: String,
    pub email: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    /// It works once. A second use ends the sign-in.
    pub refresh: String,
    pub renew_at: Timestamp,
    pub expires_at: Timestamp,
}

impl Account {
    pub fn for_new_host() -> Self {
        Self { host_id: uuid::Uuid::new_v4().urn().to_string(), registration: None, tokens: None }
    }

    /// Reads the file, and has any tokens in it masked from then on.
    pub fn read(env: &Environment) -> Result<Option<Self>, ReadError> {
        let account: Option<Self> = FORMAT.read(&env.home.chatgpt_file())?;
        if let Some(Self { tokens: Some(tokens), .. }) = &account {
            tokens.mask(env);
        }
        Ok(account)
    }

    pub fn write(&self, env: &Environment) -> Result<(), String> {
        FORMAT.write(&env.home.chatgpt_file(), self)
    }

    pub fn registration_at(&self, issuer: &str) -> Option<&Registration> {
        self.registration.as_ref().filter(|registration| registration.issuer == issuer)
    }

    pub fn signed_in_at(&self, issuer: &str) -> Option<(&Registration, &Tokens)> {
        self.registration_at(issuer).zip(self.tokens.as_ref())
    }
}

impl Registration {
    pub fn email(&self) -> Option<&str> {
        self.user.as_ref()?.email.as_deref()
    }
}

impl Tokens {
    pub fn mask(&self, env: &Environment) {
        env.issued_keys.add(&self.access);
        env.issued_keys.add(&self.refresh);
    }
}
