//! `web_extract`: web pages as Markdown.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::text;
use crate::message::{Call, CallDetail, CallKind, Outcome};
use crate::policy::{Effect, Permit};
use crate::web::{host_of, local_port, parse_url};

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
    /// How each of `urls` is reached.
    ways: Vec<Way>,
}

enum Way {
    Web,
    /// A sandboxed job of this session serves the URL, at this address on the machine.
    OwnServer(Url),
    /// The guard is sure to refuse the URL for this reason, so the user is not asked.
    Refused(String),
}

impl BuiltIn for WebExtract {
    const NAME: &str = "web_extract";
    const DESCRIPTION: &str = "Fetch up to 5 web pages as Markdown.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": { "urls": { "type": "array", "items": { "type": "string" } } },
            "required": ["urls"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let texts = match self.urls {
            Urls::One(url) => vec![url],
            Urls::Many(urls) => urls,
        };
        if !(1..=MAX_URLS).contains(&texts.len()) {
            return Err(format!("give 1 to {MAX_URLS} URLs"));
        }
        let urls = texts.iter().map(|text| parse_url(text));
        let urls: Vec<_> = urls.collect::<Result<_, _>>()?;
        let ways = urls.iter().map(|url| Way::to(url, cx)).collect();
        Ok(Box::new(Extract { urls, ways }))
    }
}

impl Way {
    fn to(url: &Url, cx: &Context) -> Self {
        let forwarded = local_port(url).and_then(|port| cx.launcher.sandbox().forwarded(port));
        let mut on_machine = url.clone();
        if forwarded.is_some()
            && on_machine.set_ip_host(Ipv4Addr::LOCALHOST.into()).is_ok()
            && on_machine.set_port(forwarded).is_ok()
        {
            return Self::OwnServer(on_machine);
        }
        match cx.web.precheck(url) {
            Ok(()) => Self::Web,
            Err(reason) => Self::Refused(reason),
        }
    }

    async fn read(&self, url: &Url, cx: &Context, permit: &Permit) -> Result<String, String> {
        let may_visit = |host: &str| permit.may_visit(host);
        match self {
            Self::Web => cx.web.read_page(url, &may_visit).await,
            Self::OwnServer(url) => cx.web.read_own_page(url, &may_visit).await,
            Self::Refused(reason) if local_port(url).is_some() => {
                Err(format!("{reason} For a server that you started, use curl."))
            }
            Self::Refused(reason) => Err(reason.clone()),
        }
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

    fn effects(&self) -> Vec<Effect> {
        let on_the_web =
            self.urls.iter().zip(&self.ways).filter(|(_, way)| matches!(way, Way::Web));
        on_the_web.map(|(url, _)| Effect::Web { host: host_of(url).into() }).collect()
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Beside
    }

    async fn run(&mut self, cx: &Context, run: Run<'_>) -> Result<Output, String> {
        let ways = self.urls.iter().zip(&self.ways);
        let pages = join_all(ways.map(|(url, way)| way.read(url, cx, run.permit))).await;
        let outcome =
            if pages.iter().all(Result::is_err) { Outcome::Failed } else { Outcome::Done };
        let report = |(page, url): (Result<_, _>, _)| {
            page.unwrap_or_else(|cause| format!("{url} was not read. {cause}"))
        };
        let pages: Vec<_> = pages.into_iter().zip(&self.urls).map(report).collect();
        Ok(Output::new(outcome, share_cap(&pages, cx)))
    }
}

/// Bounds each page by itself, since cutting the middle from all of them would lose whole pages.
fn share_cap(pages: &[String], cx: &Context) -> String {
    let room = cx.limit.cap.saturating_sub(SEPARATOR.len() * pages.len());
    let share = cx.limit.with_cap(text::fair_share(pages.iter().map(String::len), room).min(room));
    Vec::from_iter(pages.iter().map(|page| share.bound(page))).join(SEPARATOR)
}
