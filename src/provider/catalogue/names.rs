//! What can be told of a model from its id, however a cloud or a gateway spells it.

/// People and gateways often name a Claude model by its family alone.
pub const CLAUDE_FAMILIES: [&str; 5] = ["haiku", "sonnet", "opus", "fable", "mythos"];

/// The id as its maker gives it, in lower case and with `4-5` for `4.5`.
pub fn bare_id(model: &str) -> String {
    let model = model.to_ascii_lowercase();
    let mut name = model.rsplit('/').next().unwrap_or(&model);
    // Bedrock puts a region and a maker first, as in `us.anthropic.`.
    while let Some((prefix, rest)) = name.split_once('.')
        && !prefix.contains(|c: char| c.is_ascii_digit())
    {
        name = rest;
    }
    // Some gateways put their own name first, as in `databricks-claude-`.
    if let Some(dash) = name.find("-claude-").or(name.find("-gpt-")) {
        name = &name[dash + 1..];
    }
    // Vertex and Bedrock put a revision last.
    let name = name.split('@').next().unwrap_or(name);
    let name = name.strip_suffix(":0").unwrap_or(name);
    let name = match name.strip_suffix("-v1").or(name.strip_suffix("-v2")) {
        Some(bare) if bare.starts_with("claude") => bare,
        _ => name,
    };
    name.replace('.', "-")
}

pub fn family_and_version(id: &str) -> (Vec<&str>, Vec<u32>) {
    let words = id.split('-').filter(|word| word.parse::<u32>().is_err());
    let numbers = id.split('-').filter_map(|word| word.parse().ok());
    (words.collect(), numbers.collect())
}

pub fn is_claude(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    let mut words = model.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| word == "claude" || CLAUDE_FAMILIES.contains(&word))
}

/// Codex models, and GPT from version 5 on, are trained to edit with `apply_patch`.
pub fn knows_apply_patch(model: &str) -> bool {
    let model = model.to_lowercase();
    let version = model.split_once("gpt-").and_then(|(_, rest)| {
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
    });
    // Azure spells 3.5 as 35.
    model.contains("codex") || version.is_some_and(|version| (5..35).contains(&version))
}
