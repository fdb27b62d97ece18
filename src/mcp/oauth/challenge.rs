//! What a server said when it refused a request for want of a sign-in.

use serde::{Deserialize, Serialize};

use crate::base::text::one_line;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Challenge {
    /// The `WWW-Authenticate` header, which says where to sign in and for what.
    pub header: Option<String>,
    /// The token is good, but does not allow this.
    pub missing_scope: Option<String>,
}

impl Challenge {
    /// What the server needs, in words that follow its name.
    pub fn need(&self) -> String {
        match &self.missing_scope {
            Some(scope) => format!("needs a sign-in that allows `{}`", one_line(scope, 200)),
            None => "needs a sign-in".into(),
        }
    }
}
