use async_trait::async_trait;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::registry::BuiltIn;
use super::{Action, Context, Output, Run};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind};
use crate::policy::{Effect, Ruling};
use crate::web::{Fetcher, host_of, parse_url, read_page};

const MAX_URLS: usize = 5;
const MAX_TITLE_URL_BYTES: usize = 120;
const SEPARATOR: &str = "\n\n";

#[derive(Deserialize)]
pub struct WebExtract {
    #[serde(alias = "url")]
    urls: Urls,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "urls must be a list of strings")]
enum Urls {
    One(String),
    Many(Vec<String>),
}

struct Extract {
    urls: Vec<Url>,
    /// The host that the call is judged by: one that needs the user's word, if any does.
    judged: String,
}

impl BuiltIn for WebExtract {
    const NAME: &str = "web_extract";
    const DESCRIPTION: &str = "Fetch up to 5 web pages as Markdown.";

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": { "urls": { "type": "array", "items": { "type": "string" } } },
            "required": ["urls"],
        })
    }

    fn into_action(self, cx: &Context) -> Result<Box<dyn Action>, String> {
        let texts = match self.urls {
            Urls::One(url) => vec![url],
            Urls::Many(urls) => urls,
        };
        if !(1..=MAX_URLS).contains(&texts.len()) {
            return Err(format!("give 1 to {MAX_URLS} URLs"));
        }
        let urls = texts.iter().map(|text| parse_url(text));
        let urls: Vec<_> = urls.collect::<Result<_, _>>()?;
        let rank = |host: &&str| match ruling(cx, host) {
            Ruling::Ask { .. } => 0,
            Ruling::Allow => 1,
            Ruling::Deny(_) => 2,
        };
        let judged = urls.iter().map(host_of).min_by_key(rank);
        let judged = judged.unwrap_or_default().into();
        Ok(Box::new(Extract { urls, judged }))
    }
}

#[async_trait]
impl Action for Extract {
    /// An approval covers every URL, so the card shows them all, and whole.
    fn call(&self) -> Call {
        let count = match &self.urls[..] {
            [url] if url.as_str().len() <= MAX_TITLE_URL_BYTES => {
                return Call::new(CallKind::Fetch, format!("Fetch {url}"));
            }
            [_] => "a page".into(),
            urls => format!("{} pages", urls.len()),
        };
        let mut hosts: Vec<_> = self.urls.iter().map(host_of).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let item = |url: &Url| format!("- {}\n", text::code(url.as_str()));
        let text = self.urls.iter().map(item).collect();
        let title = format!("Fetch {count} from {}", hosts.join(", "));
        Call::new(CallKind::Fetch, title).with(CallDetail::Markdown { text })
    }

    fn effect(&self) -> Effect {
        let host = self.judged.clone();
        Effect::Web { host }
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let is_approved = |host: &str| {
            let mut listed = self.urls.iter().map(host_of);
            listed.any(|listed| {
                (run.decision.is_some() || listed == self.judged) && is_same_site(listed, host)
            })
        };
        let may_visit = |host: &str| match ruling(cx, host) {
            Ruling::Deny(reason) => Err(reason),
            Ruling::Ask { .. } if !is_approved(host) => Err(format!(
                "{host} has not been approved. To ask the user, call web_extract with that URL."
            )),
            _ => Ok(()),
        };
        let fetcher = Fetcher { config: &cx.config, may_visit: &may_visit };
        let pages = join_all(self.urls.iter().map(|url| read_page(&fetcher, url))).await;
        let failed = pages.iter().all(Result::is_err);
        let report = |(page, url): (Result<_, _>, _)| {
            page.unwrap_or_else(|cause| format!("{url} was not read. {cause}"))
        };
        let pages: Vec<_> = pages.into_iter().zip(&self.urls).map(report).collect();
        Ok(Output { failed, ..Output::text(share_cap(&pages, cx)) })
    }
}

pub(super) fn ruling(cx: &Context, host: &str) -> Ruling {
    let host = host.into();
    cx.policy.judge(cx.mode, &Effect::Web { host }).ruling
}

fn is_same_site(one: &str, other: &str) -> bool {
    one.strip_prefix("www.").unwrap_or(one) == other.strip_prefix("www.").unwrap_or(other)
}

/// Bounds each page by itself, since cutting the middle from all of them would lose whole pages.
fn share_cap(pages: &[String], cx: &Context) -> String {
    let room = cx.result_cap.saturating_sub(SEPARATOR.len() * pages.len());
    let cx = Context {
        result_cap: text::fair_share(pages.iter().map(String::len), room).min(room),
        ..cx.clone()
    };
    Vec::from_iter(pages.iter().map(|page| cx.bound(page))).join(SEPARATOR)
}
