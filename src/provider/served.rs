//! One model, as a server's list describes it.

use serde_json::Value;

use super::catalogue::{Price, Tier};
use crate::config::Effort;

/// Training lengths such as `n_ctx_train` are left out: a server may serve far less.
const WINDOWS: &[&str] = &[
    "/context_length",
    "/max_model_len",
    "/max_context_length",
    "/context_window",
    "/max_input_tokens",
    "/meta/n_ctx",
];
const OUTPUT_CAPS: &[&str] = &[
    "/top_provider/max_completion_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
    "/max_tokens",
];

#[derive(Clone, Default)]
pub struct Served {
    pub name: String,
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub price: Price,
    pub efforts: Option<Vec<Effort>>,
    pub adaptive_thinking: Option<bool>,
}

impl Served {
    pub fn from_list(model: &Value) -> Option<Self> {
        let first = |places: &[&str]| places.iter().find_map(|place| tokens(model.pointer(place)?));
        let thinking = &model["capabilities"]["thinking"];
        Some(Self {
            name: model["id"].as_str()?.trim_start_matches("models/").to_owned(),
            window: first(WINDOWS),
            max_output: first(OUTPUT_CAPS),
            price: price(&model["pricing"]).unwrap_or_default(),
            efforts: openrouter_efforts(&model["reasoning"])
                .or_else(|| anthropic_efforts(&model["capabilities"])),
            adaptive_thinking: thinking["types"]["adaptive"]["supported"].as_bool(),
        })
    }
}

pub fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().filter(|count| *count > 0)
}

fn price(pricing: &Value) -> Option<Price> {
    let mut tiers = vec![tier(0, pricing, pricing)?];
    for dearer in pricing["overrides"].as_array().into_iter().flatten() {
        if let Some(above) = dearer["min_prompt_tokens"].as_f64() {
            tiers.extend(tier(above as u64, dearer, pricing));
        }
    }
    tiers.sort_by_key(|tier| tier.above);
    Some(Price(tiers))
}

/// A price that `own` lacks is that of `base`.
fn tier(above: u64, own: &Value, base: &Value) -> Option<Tier> {
    let per_million = |field: &str| {
        let per_token = own[field].as_str().or(base[field].as_str())?.parse::<f64>().ok()?;
        (0.0..1.0).contains(&per_token).then_some(per_token * 1e6)
    };
    let input = per_million("prompt")?;
    Some(Tier {
        above,
        input,
        output: per_million("completion")?,
        cache_read: per_million("input_cache_read").unwrap_or(input),
        cache_write: per_million("input_cache_write").unwrap_or(input),
    })
}

fn openrouter_efforts(reasoning: &Value) -> Option<Vec<Effort>> {
    let is_mandatory = reasoning["mandatory"].as_bool()?;
    let listed = reasoning["supported_efforts"].as_array();
    Some(levels_where(|level| match level {
        Effort::None => !is_mandatory,
        _ => listed.is_none_or(|listed| listed.contains(&level.id().into())),
    }))
}

/// A model with no levels of its own thinks within a budget, which suits every level.
fn anthropic_efforts(capabilities: &Value) -> Option<Vec<Effort>> {
    let effort = &capabilities["effort"];
    let ways = &capabilities["thinking"]["types"];
    if effort["supported"] != true || ways["adaptive"]["supported"] == false {
        return None;
    }
    Some(levels_where(|level| match level {
        Effort::None => ways["disabled"]["supported"] == true,
        _ => effort[level.id()]["supported"] == true,
    }))
}

fn levels_where(exists: impl Fn(Effort) -> bool) -> Vec<Effort> {
    Effort::levels().iter().copied().filter(|level| exists(*level)).collect()
}
