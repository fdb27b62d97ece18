//! Which OAuth client Talaria is to an authorization server.

use rmcp::transport::auth::{AuthorizationMetadata, OAuthClientConfig};
use rmcp::transport::{AuthError, AuthorizationManager, StoredCredentials};
use url::Url;

use crate::config::mcp::OAuthTable;

const IF_UNREGISTERED: &str = "register an app with the server's makers and set its \
    `oauth.client_id`, or give the server a token in a header";

/// The client that the settings name, if this authorization server can take it. `earlier` is the
/// last sign-in.
pub fn configured(
    settings: &OAuthTable,
    metadata: &AuthorizationMetadata,
    earlier: Option<&StoredCredentials>,
    redirect: &Url,
) -> Result<Option<OAuthClientConfig>, String> {
    if let Some(id) = &settings.client_id {
        // The MCP server names the authorization server, and must not lead a secret to a new one.
        let issuer = metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint);
        if let Some(earlier) = earlier.filter(|earlier| earlier.client_id == *id)
            && let Some(former) = earlier.issuer.as_ref().filter(|former| *former != issuer)
        {
            return Err(format!(
                "its `oauth.client_id` was used with {former}, but it now signs in at {issuer}; \
                 if you trust that, run /mcp logout for it first"
            ));
        }
        let mut client = OAuthClientConfig::new(id, redirect.as_str());
        client.client_secret = settings.client_secret.clone();
        return Ok(Some(client));
    }
    let support = metadata.additional_fields.get("client_id_metadata_document_supported");
    if support.is_none_or(|is_supported| is_supported != true) {
        return Ok(None);
    }
    let document = settings.client_metadata_url.as_ref();
    Ok(document.map(|url| OAuthClientConfig::new(url, redirect.as_str())))
}

/// Registers a new client. Returns the secret that the server issued, if it did.
pub async fn register(
    manager: &mut AuthorizationManager,
    redirect: &Url,
    scopes: &[&str],
) -> Result<Option<String>, AuthError> {
    match manager.register_client("Talaria", redirect.as_str(), scopes).await {
        Ok(client) => Ok(client.client_secret),
        Err(error) => Err(AuthError::AuthorizationFailed(format!("{error}; {IF_UNREGISTERED}"))),
    }
}
