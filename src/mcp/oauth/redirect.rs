//! The end of a sign-in in the browser, at the address that the server's settings name.

use url::Url;

use crate::config::mcp::OAuthTable;
use crate::net::redirect::{Listener, parameter};

pub async fn listen(settings: &OAuthTable) -> Result<Listener, String> {
    let port = settings.callback_port.unwrap_or(0);
    let mut listener = Listener::bind(port, "/callback").await.map_err(|error| {
        format!(
            "the browser cannot come back to port {port}: {error}; free it, or change `oauth.callback_port`"
        )
    })?;
    listener
        .url
        .set_host(Some(settings.callback_host.name()))
        .map_err(|error| error.to_string())?;
    Ok(listener)
}

/// Waits for the redirect that answers the sign-in at `page`.
pub async fn answer_to(page: &Url, listener: Listener) -> Result<Url, String> {
    let state = parameter(page, "state").ok_or("the sign-in has no state")?;
    let answer = listener.answer_with(&state).await.map_err(|error| error.to_string())?;
    match parameter(&answer, "error") {
        Some(error) => Err(parameter(&answer, "error_description").unwrap_or(error)),
        None => Ok(answer),
    }
}
