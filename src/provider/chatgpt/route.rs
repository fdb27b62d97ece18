//! How a plan's API differs from the one that takes a key: its requests and its list of models.

use serde_json::{Map, Value, json};

use crate::config::Config;
use crate::provider::Model;

const NAMESPACE: &str = "talaria";
const REFUSED_FIELDS: &[&str] = &[
    "background",
    "conversation",
    "max_output_tokens",
    "max_tool_calls",
    "metadata",
    "moderation",
    "multi_agent",
    "previous_response_id",
    "prompt",
    "prompt_cache_retention",
    "safety_identifier",
    "temperature",
    "top_logprobs",
    "top_p",
    "truncation",
    "user",
];

/// Fits a finished Responses request to the route. Equal input gives equal bytes, so caches hold.
pub fn fit_request(body: Vec<u8>) -> Vec<u8> {
    let Ok(mut fields) = serde_json::from_slice::<Map<String, Value>>(&body) else {
        return body;
    };
    fields.retain(|name, _| !REFUSED_FIELDS.contains(&name.as_str()));
    fields.insert("store".into(), false.into());
    if let Some(Value::Array(tools)) = fields.get_mut("tools") {
        let own: Vec<_> =
            tools.extract_if(.., |tool| is_one_of(tool, &["function", "custom"])).collect();
        if !own.is_empty() {
            let description = "Tools that work on the user's machine.";
            tools.push(json!({ "type": "namespace", "name": NAMESPACE, "description": description, "tools": own }));
        }
    }
    if let Some(Value::Array(items)) = fields.get_mut("input") {
        for item in items {
            if is_one_of(item, &["function_call", "custom_tool_call"]) {
                item["namespace"] = NAMESPACE.into();
            }
        }
    }
    Value::Object(fields).to_string().into_bytes()
}

/// Tells the user which of their settings for `model` a plan does not take, if any.
pub fn ignored_settings(model: &Model, config: &Config) -> Option<String> {
    model.provider.subscription()?;
    let has_cap =
        config.model_table(&model.id).is_some_and(|table| table.max_output_tokens.is_some());
    let is_set = |field: &&str| {
        model.extra_body.contains_key(*field) || (has_cap && *field == "max_output_tokens")
    };
    let ignored = Vec::from_iter(REFUSED_FIELDS.iter().copied().filter(is_set)).join(", ");
    if ignored.is_empty() {
        return None;
    }
    Some(format!("A ChatGPT plan does not take these settings, so they are left out: {ignored}."))
}

/// The plan's list of models in the form that other servers give, without the hidden ones.
pub fn usual_list(list: &Value) -> Value {
    let listed = items(&list["models"]).filter(|model| model["visibility"] == "list");
    let usual = |model: &Value| {
        let levels = items(&model["supported_reasoning_levels"]);
        let efforts: Vec<_> = levels.map(|level| &level["effort"]).collect();
        let mut usual = json!({ "id": model["slug"], "context_window": model["context_window"] });
        if !efforts.is_empty() {
            usual["reasoning"] = json!({ "supported_efforts": efforts, "mandatory": !efforts.contains(&&"none".into()) });
        }
        usual
    };
    json!({ "data": listed.map(usual).collect::<Vec<_>>() })
}

fn is_one_of(value: &Value, types: &[&str]) -> bool {
    value["type"].as_str().is_some_and(|kind| types.contains(&kind))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
