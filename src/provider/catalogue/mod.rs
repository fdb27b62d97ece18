//! Windows, prices and abilities of hosted models, from a bundled table.

mod names;
mod price;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use crate::config::Effort;
pub use names::{CLAUDE_FAMILIES, is_claude, knows_apply_patch};
use names::{bare_id, family_and_version};
pub use price::{Price, Tier};

/// Open-weight names differ by size and by host, so only closed families are guessed at.
const CLOSED_FAMILIES: [&str; 4] = ["claude", "gpt", "gemini", "grok"];

/// Comment lines hold no tab, so they yield no row.
static ROWS: LazyLock<Vec<Row>> =
    LazyLock::new(|| include_str!("models.tsv").lines().filter_map(Row::parse).collect());

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub window: u64,
    pub max_output: Option<u64>,
    pub price: Price,
    pub vision: bool,
    pub reasoning: bool,
    pub adaptive_thinking: bool,
    /// The levels of effort that the model takes, lowest first, if they are known.
    pub efforts: Option<Vec<Effort>>,
}

struct Row {
    provider: &'static str,
    model: &'static str,
    bare_id: String,
    facts: &'static str,
}

/// Finds the provider's own entry for `model`, or else its maker's. A release newer than the table
/// borrows the limits of its latest forerunner, but not its price.
pub fn lookup(provider: &str, model: &str) -> Option<Entry> {
    let id = bare_id(model);
    let Some(makers) = ROWS.iter().find(|row| row.bare_id == id) else {
        let entry = forerunner(&id)?.entry()?;
        return Some(Entry { price: Price::default(), ..entry });
    };
    let makers = makers.entry()?;
    match ROWS.iter().find(|row| row.provider == provider && row.model == model) {
        Some(own) => {
            let own = own.entry()?;
            Some(Entry { efforts: own.efforts.or(makers.efforts), ..own })
        }
        None => Some(makers),
    }
}

/// Current tool-calling models for a picker, the default first.
pub fn models(provider: &str) -> Vec<&'static str> {
    let names: &[&str] = match provider {
        "anthropic" => {
            &["claude-sonnet-5-5", "claude-opus-5-5", "claude-fable-5-2", "claude-haiku-5-5"]
        }
        "openai" => &["gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.1-terra", "gpt-6-luna"],
        "openrouter" => &[
            "openai/gpt-6.2-sol",
            "openai/gpt-6.2-astra",
            "anthropic/claude-fable-5.2",
            "deepseek/deepseek-v4-pro",
            "deepseek/deepseek-v4-flash",
        ],
        "gemini" => &[
            "gemini-3.8-flash",
            "gemini-4-hydrogen",
            "gemini-4-neon",
            "gemini-pro-latest",
            "gemini-3.5-flash-lite",
        ],
        "deepseek" => &["deepseek-v4-pro", "deepseek-v4-flash"],
        "mistral" => &["mistral-large-4", "mistral-medium-latest", "mistral-small-latest"],
        "groq" => &["openai/gpt-oss-120b", "qwen/qwen3.8-27b", "openai/gpt-oss-20b"],
        "xai" => &["grok-4.7", "grok-4.6", "grok-build-latest"],
        "moonshot" => &["kimi-k3", "kimi-k3.1-pro", "kimi-k2.7-code"],
        "bedrock" => &["anthropic.claude-sonnet-5-5", "anthropic.claude-opus-5-5"],
        "bedrock-openai" => &["openai.gpt-6-sol", "openai.gpt-6-astra", "openai.gpt-6-luna"],
        "foundry" => &["claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"],
        "zai" => &["glm-5.4", "glm-5.3", "glm-5.3-flash"],
        "minimax" => &["MiniMax-M4", "MiniMax-M3.1-Flash"],
        "qwen" => &["qwen4-max", "qwen3.8-flash", "qwen3-coder-plus"],
        "kimi-code" => &["kimi-for-coding", "k3", "k3.1-pro"],
        "cerebras" => &["gpt-oss-120b", "qwen-3.8-27b"],
        _ => &[],
    };
    names.to_vec()
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let (provider, rest) = line.split_once('\t')?;
        let (model, facts) = rest.split_once('\t')?;
        Some(Self { provider, model, bare_id: bare_id(model), facts })
    }

    fn entry(&self) -> Option<Entry> {
        let mut facts = self.facts.split('\t');
        let window = facts.next()?.parse().ok()?;
        let max_output = facts.next()?.parse().ok();
        let flags = facts.next()?;
        let reasoning = flags.contains('r');
        let efforts = match facts.next()? {
            "-" if reasoning => None,
            "-" | "default" => Some(Vec::new()),
            levels => Some(levels.split(',').map(str::parse).collect::<Result<_, _>>().ok()?),
        };
        Some(Entry {
            window,
            max_output,
            price: Price(facts.map(tier).collect::<Option<_>>()?),
            vision: flags.contains('v'),
            reasoning,
            adaptive_thinking: flags.contains('a'),
            efforts,
        })
    }
}

fn tier(column: &str) -> Option<Tier> {
    let (above, prices) = column.split_once(',')?;
    let prices: Vec<f64> = prices.split(',').filter_map(|price| price.parse().ok()).collect();
    let [input, output, cache_read, cache_write] = prices[..] else {
        return None;
    };
    Some(Tier { above: above.parse().ok()?, input, output, cache_read, cache_write })
}

/// The latest model of the same family that is no newer than `id`.
fn forerunner(id: &str) -> Option<&'static Row> {
    let (family, version) = family_and_version(id);
    let name = family.first().filter(|name| CLOSED_FAMILIES.contains(name))?;
    let relatives = ROWS.iter().filter(|row| row.bare_id.starts_with(name));
    let older = relatives.filter_map(|row| {
        let (its_family, its_version) = family_and_version(&row.bare_id);
        (its_family == family && its_version <= version).then_some((its_version, row))
    });
    // Of equal versions the last is taken, so the order is reversed to let the maker's row win.
    older.rev().max_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, row)| row)
}
