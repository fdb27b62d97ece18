//! `/permissions`.

use super::{CommandEnv, CommandResult, bullets, say};
use crate::agent::Error;
use crate::agent::session::Surroundings;
use crate::base::blocking;
use crate::base::text::code;
use crate::config::file::PermissionsTable;
use crate::policy::Grant;

const USAGE: &str = "Use `/permissions revoke all`, or `/permissions revoke NUMBER` with a number from `/permissions`.";

pub async fn permissions(env: CommandEnv<'_, '_>) -> CommandResult {
    let surroundings = env.session.surroundings();
    let argument = env.argument.to_owned();
    blocking(move || list_or_revoke(&argument, &surroundings)).await
}

fn list_or_revoke(argument: &str, surroundings: &Surroundings) -> CommandResult {
    let grants = surroundings.policy.grants().map_err(Error::Invalid)?;
    if argument.is_empty() {
        return say(list(&grants, &surroundings.config.file.permissions));
    }
    let Some(chosen @ [_, ..]) = chosen(argument, &grants) else {
        return say(USAGE);
    };
    for grant in chosen {
        let revoked = surroundings.policy.revoke(grant);
        revoked.map_err(|error| Error::Invalid(format!("That was not revoked: {error}")))?;
    }
    say(format!("Revoked:\n\n{}", bullets(chosen.iter().map(Grant::label))))
}

fn list(grants: &[Grant], rules: &PermissionsTable) -> String {
    let mut reply = if grants.is_empty() {
        "Nothing is always allowed.".to_owned()
    } else {
        let lines: String = (1..)
            .zip(grants)
            .map(|(number, grant)| format!("{number}. {}\n", grant.label()))
            .collect();
        format!("Always allowed:\n\n{lines}\nTake one back with `/permissions revoke NUMBER`.")
    };
    for (kind, rules) in [("Allowed", &rules.allow), ("Denied", &rules.deny)] {
        if !rules.is_empty() {
            let rules = bullets(rules.iter().map(|rule| code(rule)));
            reply.push_str(&format!("\n\n{kind} by config.toml:\n\n{rules}"));
        }
    }
    reply
}

fn chosen<'a>(argument: &str, grants: &'a [Grant]) -> Option<&'a [Grant]> {
    match argument.strip_prefix("revoke")?.trim() {
        "all" => Some(grants),
        number => {
            let number: usize = number.parse().ok()?;
            grants.get(number.checked_sub(1)?..number)
        }
    }
}
