//! Images from a service that speaks OpenAI's `images/generations`.

use std::io::Cursor;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageError, ImageFormat};
use reqwest::Client;
use reqwest::header::AUTHORIZATION;
use serde_json::{Value, json};
use url::Url;

use super::service::{Service, key_header};
use super::{Fetcher, host_of, within_timeout};
use crate::base::blocking;
use crate::config::Config;
use crate::config::web::BaseUrl;

const OPENAI: &str = "https://api.openai.com/v1";
const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ANSWER_MB: usize = 64;

pub struct Painter {
    model: String,
    endpoint: Url,
    key: Option<String>,
}

pub struct Painting {
    pub bytes: Vec<u8>,
    pub width: u32,
    pub height: u32,
}

impl Painter {
    /// Images cost money, so a key alone is not enough: the user must name a model.
    pub fn configured(config: &Config) -> Option<Self> {
        let table = &config.file.images;
        let model = table.model.clone()?;
        let key = match table.key_var() {
            Some(name) => Some(config.service_key(name)?.to_owned()),
            None => None,
        };
        let usual = || BaseUrl::try_from(OPENAI.to_owned()).ok();
        let base = table.base_url.clone().or_else(usual)?;
        Some(Self { model, endpoint: base.at("/images/generations"), key })
    }

    pub fn host(&self) -> &str {
        host_of(&self.endpoint)
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    /// One image, in `format` whatever the service sends.
    pub async fn paint(
        &self,
        client: &Client,
        fetcher: &Fetcher<'_>,
        prompt: &str,
        size: Option<&str>,
        format: ImageFormat,
    ) -> Result<Painting, String> {
        let table = &fetcher.config.file.images;
        // There is no `response_format`: some models refuse it, and both kinds of answer will do.
        let mut body = table.extra_body.clone();
        body.insert("model".into(), json!(self.model));
        body.insert("prompt".into(), json!(prompt));
        body.extend(size.map(|size| ("size".into(), json!(size))));
        let mut request = client.post(self.endpoint.clone()).json(&body);
        if let Some(key) = &self.key {
            request = request.header(AUTHORIZATION, key_header(&format!("Bearer {key}"))?);
        }
        let variable = table.key_var().unwrap_or("images.api_key_env");
        let service = Service {
            name: self.host().into(),
            limit_mb: MAX_ANSWER_MB,
            if_denied: format!("The user should check {variable}."),
        };
        let work = async { self.collect(&service.ask(request).await?, fetcher).await };
        let limit = table.timeout.map_or(TIMEOUT, |limit| limit.0);
        let bytes = within_timeout(limit, "images.timeout", &self.endpoint, work).await?;
        let painting = blocking(move || convert(bytes, format)).await;
        painting.map_err(|error| format!("{} sent no usable image ({error}).", self.host()))
    }

    async fn collect(&self, answer: &Value, fetcher: &Fetcher<'_>) -> Result<Vec<u8>, String> {
        let host = self.host();
        let field = |name| answer["data"][0][name].as_str().filter(|it| !it.is_empty());
        let link = field("url").filter(|url| !url.starts_with("data:"));
        match (field("b64_json"), link) {
            (None, Some(link)) => {
                let failed = |cause| format!("The image was made, but not downloaded. {cause}");
                let url = self.endpoint.join(link);
                let url = url.map_err(|error| failed(error.to_string()))?;
                let origin = self.endpoint.origin();
                let fetched = fetcher.get(&url, MAX_ANSWER_MB << 20, Some(&origin)).await;
                Ok(fetched.map_err(failed)?.body.bytes)
            }
            (inline, _) => {
                let data = inline.or(field("url"));
                let data = data.ok_or_else(|| format!("{host} answered without an image."))?;
                let data = data.split_once(";base64,").map_or(data, |(_, data)| data);
                BASE64_STANDARD
                    .decode(String::from_iter(data.split_ascii_whitespace()))
                    .map_err(|error| format!("{host} sent no usable image ({error})."))
            }
        }
    }
}

/// An image that has the right format keeps its bytes, and so its record of where it came from.
fn convert(mut bytes: Vec<u8>, format: ImageFormat) -> Result<Painting, ImageError> {
    let picture = image::load_from_memory(&bytes)?;
    if image::guess_format(&bytes)? != format {
        bytes.clear();
        picture.write_to(Cursor::new(&mut bytes), format)?;
    }
    Ok(Painting { bytes, width: picture.width(), height: picture.height() })
}
