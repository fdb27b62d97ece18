//! `/permissions`.

use super::bullets;
use crate::agent::Error;
use crate::agent::turn_state::Turn;
use crate::base::text::code;

impl Turn<'_> {
    pub(super) fn permissions_command(&self, argument: &str) -> Result<String, Error> {
        let cx = self.context();
        let grants = cx.policy.grants().map_err(Error::Invalid)?;
        if argument.is_empty() {
            let numbered =
                (1..).zip(&grants).map(|(number, grant)| format!("{number}. {}\n", grant.label()));
            let mut reply = match grants.is_empty() {
                true => "Nothing is always allowed.".to_owned(),
                false => format!(
                    "Always allowed:\n\n{}\nTake one back with `/permissions revoke NUMBER`.",
                    numbered.collect::<String>()
                ),
            };
            let rules = &cx.config.file.permissions;
            for (kind, rules) in [("Allowed", &rules.allow), ("Denied", &rules.deny)] {
                if !rules.is_empty() {
                    reply.push_str(&format!(
                        "\n\n{kind} by config.toml:\n\n{}",
                        bullets(rules.iter().map(|rule| code(rule)))
                    ));
                }
            }
            return Ok(reply);
        }
        let chosen = match argument.strip_prefix("revoke").map(str::trim) {
            Some("all") => Some(&grants[..]),
            Some(number) => number
                .parse::<usize>()
                .ok()
                .and_then(|number| grants.get(number.checked_sub(1)?..number)),
            None => None,
        };
        let usage = "Use `/permissions revoke all`, or `/permissions revoke NUMBER` with a number from `/permissions`.";
        let chosen =
            chosen.filter(|chosen| !chosen.is_empty()).ok_or(Error::Invalid(usage.into()))?;
        for grant in chosen {
            cx.policy
                .revoke(grant)
                .map_err(|error| Error::Invalid(format!("That was not revoked: {error}")))?;
        }
        Ok(format!("Revoked:\n\n{}", bullets(chosen.iter().map(|grant| grant.label()))))
    }
}
