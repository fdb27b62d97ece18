//! The part of `/context` that names the user's files: those in use, and why others are not.

use std::path::MAIN_SEPARATOR;

use super::{OwnCommands, bullets};
use crate::agent::context::instructions::{Applicable, Request};
use crate::agent::session::Surroundings;
use crate::base::text::{self, code};
use crate::knowledge::instructions::{WaitingRule, When};

/// It reads files, and so blocks.
pub fn describe(surroundings: &Surroundings, request: &Request) -> String {
    let Applicable { given, waiting, mut remarks, .. } = request.gather(surroundings);
    let knowledge = surroundings.knowledge();
    let own = OwnCommands::gather(&knowledge);
    let subagents = knowledge.subagents();
    remarks.extend([own.remarks(), subagents.remarks, knowledge.unused_settings()].concat());

    let cwd = format!("{}{MAIN_SEPARATOR}", surroundings.cwd().display());
    let short = |name: &str| code(name.strip_prefix(&cwd).unwrap_or(name));
    let given = given.iter().map(|file| {
        format!("{}: about {} tokens", short(&file.source), text::estimate_tokens(&file.text))
    });
    let waiting = waiting.iter().filter_map(|rule| {
        Some(format!("{}: {}", short(&rule.path.to_string_lossy()), condition(rule)?))
    });
    let commands = own.commands.by_name.iter().filter(|(_, command)| command.is_ok());
    let sections = [
        ("Instructions, in order", bullets(given)),
        ("Rules that are not loaded yet", bullets(waiting)),
        ("Your commands", names(commands.map(|(name, _)| name))),
        ("Skills", names(own.skills.by_name.keys())),
        ("Subagents", names(subagents.by_name.keys())),
        ("Not in use", bullets(remarks.iter().map(|remark| remark.text().to_owned()))),
    ];
    let filled = sections.iter().filter(|(_, body)| !body.is_empty());
    filled.map(|(heading, body)| format!("\n\n**{heading}**\n\n{body}")).collect()
}

fn condition(rule: &WaitingRule) -> Option<String> {
    match &rule.when {
        When::Files(patterns) => Some(format!("when work reaches {}", code(&patterns.join(", ")))),
        When::Fitting => Some("when the model chooses to read it".into()),
        // A remark explains a rule that must be mentioned.
        When::Always | When::Mentioned => None,
    }
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    Vec::from_iter(names.map(|name| code(name))).join(", ")
}
