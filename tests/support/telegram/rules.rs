//! What the Bot API's documentation demands of a call.

use std::time::Instant;

use serde_json::Value;

use super::State;

/// Each method's parameters, the required ones first, and how many are required.
const METHODS: &[(&str, usize, &str)] = &[
    ("getMe", 0, ""),
    ("getUpdates", 0, "offset limit timeout allowed_updates"),
    ("getFile", 1, "file_id"),
    ("setMyCommands", 1, "commands scope"),
    ("answerCallbackQuery", 1, "callback_query_id text"),
    ("deleteMessage", 2, "chat_id message_id"),
    ("sendChatAction", 2, "chat_id action message_thread_id"),
    ("editMessageText", 3, "chat_id message_id text entities link_preview_options reply_markup"),
    (
        "sendMessage",
        2,
        "chat_id text entities link_preview_options reply_markup message_thread_id disable_notification",
    ),
];

impl State {
    pub(super) fn check(&self, method: &str, body: &Value) -> Result<(), &'static str> {
        let (_, required, names) =
            METHODS.iter().find(|known| known.0 == method).ok_or("no such method")?;
        let mut fields = body.as_object().unwrap().iter();
        let is_known = |name: &str| names.split(' ').any(|known| known == name);
        rule(fields.all(|(name, value)| is_known(name) && !value.is_null()), "bad parameter")?;
        rule(
            names.split(' ').take(*required).all(|name| !body[name].is_null()),
            "missing parameter",
        )?;
        rule(
            self.quiet_until.get(method).is_none_or(|until| Instant::now() >= *until),
            "retry_after was ignored",
        )?;
        if let Some(id) = body["message_id"].as_i64() {
            let old = self.messages.get(&id).filter(|old| old["chat_id"] == body["chat_id"]);
            let old = old.ok_or("message not found")?;
            rule(
                ["text", "entities", "reply_markup"].iter().any(|field| old[field] != body[field]),
                "message is not modified",
            )?;
        }
        let length = |text: &Value| text.as_str().unwrap_or_default().encode_utf16().count() as u64;
        if method.contains("Message") && method != "deleteMessage" {
            rule(!body["text"].as_str().unwrap().trim().is_empty(), "message text is empty")?;
            rule(length(&body["text"]) <= 4096, "message is too long")?;
        }
        let span = |entity: &Value| {
            let start = entity["offset"].as_u64().unwrap();
            start..start + entity["length"].as_u64().unwrap()
        };
        rule(list(&body["entities"]).count() <= 100, "too many entities")?;
        for entity in list(&body["entities"]) {
            let own = span(entity);
            rule(!own.is_empty() && own.end <= length(&body["text"]), "entity is out of range")?;
            let sharing = list(&body["entities"])
                .map(span)
                .filter(|other| other.start < own.end && own.start < other.end);
            rule(
                !matches!(entity["type"].as_str(), Some("code" | "pre")) || sharing.count() == 1,
                "code overlaps an entity",
            )?;
            rule(entity["url"].as_str().is_none_or(|url| url.starts_with("http")), "wrong URL")?;
        }
        for button in list(&body["reply_markup"]["inline_keyboard"]).flat_map(list) {
            let data = button["callback_data"].as_str().unwrap_or_default();
            rule(length(&button["text"]) > 0 && (1..=64).contains(&data.len()), "bad button")?;
        }
        for command in list(&body["commands"]) {
            let name = command["command"].as_str().unwrap();
            let is_plain = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
            rule(is_plain && (1..=32).contains(&name.len()), "bad command")?;
            rule((1..=256).contains(&length(&command["description"])), "bad description")?;
        }
        Ok(())
    }
}

fn rule(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
