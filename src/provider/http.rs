//! The client, the headers that carry a provider's credentials, and a failed connection in words.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::{ErrorKind, ModelError, Providers, wire};
use crate::config::{Config, Provider};
use crate::net;

pub fn client(providers: &Providers, config: &Config) -> Result<reqwest::Client, ModelError> {
    providers.http.client(config).map_err(|cause| ModelError::new(ErrorKind::Fatal, cause))
}

pub fn headers(provider: &Provider) -> Result<HeaderMap, ModelError> {
    let standard = wire::headers(provider.api_mode, &provider.quirks(), provider.key.as_deref());
    let standard = standard.iter().map(|(name, value)| (*name, value));
    let own = provider.headers.iter().map(|(name, value)| (name.as_str(), value));
    let mut headers = HeaderMap::new();
    for (name, value) in standard.chain(own) {
        let (Ok(header), Ok(mut value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            let message = format!(
                "the `{name}` header holds characters that HTTP forbids; check the key and headers"
            );
            return Err(ModelError::new(ErrorKind::Fatal, message));
        };
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}

pub fn failure(error: &reqwest::Error) -> ModelError {
    let kind = if net::is_untrusted(error) { ErrorKind::Fatal } else { ErrorKind::Transient };
    ModelError::new(kind, net::explain(error))
}
