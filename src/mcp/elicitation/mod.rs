//! A server's questions to the user: a form to fill in, or a page to visit. A host that has no
//! forms is asked for one field at a time.

mod field;

use serde_json::{Map, Value, json};
use url::Url;

use crate::base::text::{harmless, one_line};
use crate::host::{Answer, Caller, Event, FormAnswer};
use field::Field;

const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_MESSAGE_CHARS: usize = 2_000;
/// How often a field is asked for before the form counts as dismissed.
const ATTEMPTS: usize = 3;

/// Puts a server's questions to the user during one call, and remembers those that got no answer.
pub struct UserQuestions<'a> {
    server: &'a str,
    caller: Caller<'a>,
    unanswered: Vec<(Value, Unanswered)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Unanswered {
    Declined,
    Dismissed,
    CannotAsk,
    Malformed,
}

/// The reply that commits the user to nothing.
pub fn dismissal() -> Value {
    json!({"action": "cancel"})
}

impl<'a> UserQuestions<'a> {
    pub fn new(server: &'a str, caller: Caller<'a>) -> Self {
        Self { server, caller, unanswered: Vec::new() }
    }

    /// The result for an `elicitation/create` with these `params`.
    pub async fn answer(&mut self, params: &Value) -> Value {
        let message = message_of(params);
        let heading = format!("MCP server {} asks: {message}", self.server);
        let outcome = match params["mode"].as_str() {
            _ if params.to_string().len() > MAX_REQUEST_BYTES => Err(Unanswered::Malformed),
            None | Some("form") => self.fill(&heading, &params["requestedSchema"]).await,
            Some("url") => self.visit(&heading, &params["url"]).await,
            Some(_) => Err(Unanswered::Malformed),
        };
        let why = match outcome {
            Ok(accepted) => return accepted,
            Err(why) => why,
        };
        if matches!(why, Unanswered::CannotAsk | Unanswered::Malformed) {
            self.caller.host.emit(Event::warning(format!("{heading} ({})", why.explain()))).await;
        }
        self.unanswered.push((params.clone(), why));
        match why {
            Unanswered::Declined => json!({"action": "decline"}),
            _ => dismissal(),
        }
    }

    pub fn has_gone_unanswered(&self, params: &Value) -> bool {
        self.unanswered.iter().any(|(earlier, _)| earlier == params)
    }

    /// Tells the model of each question that got no answer. Otherwise it would see only a failure,
    /// and try again.
    pub fn into_notes(self) -> Vec<String> {
        let note = |(params, why): &(Value, Unanswered)| {
            let message = one_line(&message_of(params), 300);
            format!("[The server had a question for the user: {message} ({})]", why.explain())
        };
        self.unanswered.iter().map(note).collect()
    }

    async fn fill(&self, heading: &str, schema: &Value) -> Result<Value, Unanswered> {
        let fields = Field::all_in(schema).ok_or(Unanswered::Malformed)?;
        let answer = if fields.is_empty() {
            FormAnswer::Unavailable
        } else {
            self.caller.fill_form(heading, schema).await
        };
        let given = match answer {
            FormAnswer::Filled(given) => given,
            FormAnswer::Declined => return Err(Unanswered::Declined),
            FormAnswer::Dismissed => return Err(Unanswered::Dismissed),
            FormAnswer::Unavailable => self.ask_each(heading, &fields).await?,
        };
        Ok(json!({"action": "accept", "content": with_defaults(&fields, &given)}))
    }

    async fn ask_each(
        &self,
        heading: &str,
        fields: &[Field<'_>],
    ) -> Result<Map<String, Value>, Unanswered> {
        let mut given = Map::new();
        for field in fields {
            match self.ask_for(heading, field).await {
                Ok(value) => {
                    given.insert(field.name.to_owned(), value);
                }
                Err(Unanswered::Declined | Unanswered::CannotAsk) if !field.is_required => {}
                Err(Unanswered::CannotAsk) if field.default().is_some() => {}
                Err(why) => return Err(why),
            }
        }
        // The user sees what is sent, unless that is the one value that they have just given.
        if fields.len() != 1 || given.is_empty() {
            let mut question = heading.to_owned();
            let content = with_defaults(fields, &given);
            if !content.is_empty() {
                question += &format!("\nIt will be sent {}", Value::from(content));
            }
            self.confirm(&harmless(&question), "Accept").await?;
        }
        Ok(given)
    }

    async fn ask_for(&self, heading: &str, field: &Field<'_>) -> Result<Value, Unanswered> {
        let mut question = format!("{heading}\n{}", field.prompt());
        for _ in 0..ATTEMPTS {
            match field.parse(&self.ask(&question, &field.choices()).await?) {
                Ok(value) => return Ok(value),
                Err(wanted) => question = format!("It must be {wanted}.\n{}", field.prompt()),
            }
        }
        Err(Unanswered::Dismissed)
    }

    /// The page is never opened or fetched here. The user sees its whole address, and decides.
    async fn visit(&self, heading: &str, url: &Value) -> Result<Value, Unanswered> {
        let url = url.as_str().and_then(|url| Url::parse(url).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(Unanswered::Malformed)?;
        let site = url.host_str().unwrap_or_default();
        let question = format!("{heading}\nIf you trust {site}, open the link and finish there.");
        let purpose = format!("MCP server {} wants you to open this link", self.server);
        self.caller.host.emit(Event::Link { purpose, url: url.into() }).await;
        self.confirm(&question, "Done").await?;
        Ok(json!({"action": "accept"}))
    }

    async fn confirm(&self, question: &str, label: &str) -> Result<(), Unanswered> {
        let answer = self.ask(question, &[label.to_owned()]).await?;
        if answer.eq_ignore_ascii_case(label) || field::yes_or_no(&answer) == Some(true) {
            return Ok(());
        }
        Err(Unanswered::Declined)
    }

    async fn ask(&self, question: &str, choices: &[String]) -> Result<String, Unanswered> {
        match self.caller.ask(question, choices).await {
            Answer::Text(answer) => Ok(answer.trim().to_owned()),
            Answer::Declined => Err(Unanswered::Declined),
            Answer::Unavailable => Err(Unanswered::CannotAsk),
        }
    }
}

impl Unanswered {
    fn explain(self) -> &'static str {
        match self {
            Self::Declined => "the user declined",
            Self::Dismissed => "the user gave no answer",
            Self::CannotAsk => "it was dismissed, because it cannot be asked here",
            Self::Malformed => "it was dismissed, because it is malformed or too large",
        }
    }
}

fn message_of(params: &Value) -> String {
    harmless(&one_line(params["message"].as_str().unwrap_or_default(), MAX_MESSAGE_CHARS))
}

/// What the server is sent: the fields that it asked for and no others, each as given or else its
/// default.
fn with_defaults(fields: &[Field], given: &Map<String, Value>) -> Map<String, Value> {
    let entry = |field: &Field| {
        let value = given.get(field.name).or(field.default())?;
        Some((field.name.to_owned(), value.clone()))
    };
    fields.iter().filter_map(entry).collect()
}
