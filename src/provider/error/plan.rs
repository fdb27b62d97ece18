//! The error codes of a ChatGPT plan, which may also come in the middle of a stream.

use serde_json::Value;

use super::{Blame, ErrorKind, blame};
use crate::provider::chatgpt::USAGE_PAGE;

/// What such a code means, and the way out.
pub fn explain(error: &Value) -> Option<(ErrorKind, String)> {
    let code = error["code"].as_str()?;
    let reason = code.strip_prefix("subscription_sharing_").or(code.strip_prefix("chatpass_v2_"))?;
    Some(match reason {
        "usage_limit_exceeded" => (
            ErrorKind::Billing,
            format!(
                "your ChatGPT plan, or Talaria's share of it, is used up for now; see {USAGE_PAGE}"
            ),
        ),
        "user_not_eligible" => (
            ErrorKind::Billing,
            "this ChatGPT account cannot be used by other programs; use Plus or Pro, or an API key"
                .into(),
        ),
        "usage_unavailable" | "user_unavailable" => {
            (ErrorKind::Busy, "ChatGPT cannot check your plan just now".into())
        }
        "unsupported_capability" => {
            let part = error["param"].as_str().unwrap_or("a part of the request");
            let blame = blame::find(None, part).unwrap_or(Blame::Unclear);
            (ErrorKind::Rejected(blame), format!("a ChatGPT plan does not support {part}"))
        }
        "invalid_user" | "scope_not_authorized" | "invalid_authorization_context" => (
            ErrorKind::Auth,
            "run `talaria setup --logout`, and then sign in to ChatGPT again".into(),
        ),
        _ => return None,
    })
}
