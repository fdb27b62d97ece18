//! A URL as text for a model.

use url::{Origin, Url};

use super::fetch::{Fetched, Fetcher};
use super::{charset, html, untrusted, within_web_timeout};
use crate::base::blocking;
use crate::base::text::{head, one_line};

const MAX_PAGE_MB: u8 = 5;
const SNIFF_BYTES: usize = 1_000;

/// HTML becomes Markdown and other text stays as it is. Both are marked as untrusted.
pub async fn read_page(
    fetcher: &Fetcher<'_>,
    url: &Url,
    trusted: Option<&Origin>,
) -> Result<String, String> {
    let limit = fetcher.config.file.web.max_page_mb;
    let megabytes = limit.map_or(MAX_PAGE_MB, u8::from);
    let read = async {
        let page = fetcher.get(url, usize::from(megabytes) << 20, trusted).await?;
        blocking(move || for_model(&page, megabytes)).await
    };
    within_web_timeout(fetcher.config, url, read).await
}

fn for_model(page: &Fetched, limit_mb: u8) -> Result<String, String> {
    let mut text = untrusted(page.url.as_str(), &text_of(page)?);
    if page.body.is_cut {
        text += &format!("\n[Only the first {limit_mb} MB of the page were read.]");
    }
    Ok(text)
}

fn text_of(page: &Fetched) -> Result<String, String> {
    let text = charset::decode(&page.body.bytes, &page.content_type);
    let media_type = page.content_type.split(';').next().unwrap_or_default();
    let start = head(text.trim_start(), SNIFF_BYTES).to_ascii_lowercase();
    if start.contains('\0') || start.starts_with("%pdf-") {
        return Err(format!(
            "It is not text (its type is `{}`). Download it with a command if you need the file.",
            one_line(media_type, 60)
        ));
    }
    let is_html = match media_type.trim() {
        "" => start.starts_with("<!doctype html") || start.contains("<html"),
        known => matches!(known, "text/html" | "application/xhtml+xml"),
    };
    let text = if is_html { html::to_markdown(&text, &page.url)? } else { text };
    if text.trim().is_empty() {
        Err("The page has no text. It may need a browser to run its scripts.".into())
    } else {
        Ok(format!("\n{text}"))
    }
}
