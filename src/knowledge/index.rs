//! A list of names and descriptions for the model, in a given room.

use crate::base::text;

const MAX_DESCRIPTION_BYTES: usize = 300;
/// A description any shorter says no more than the name.
const MIN_DESCRIPTION_BYTES: usize = 24;

/// Lists `entries`, each a name and a description, in about `room` bytes. Descriptions are
/// shortened first, then dropped, and then names are dropped. `way_to_more` tells the model how to
/// get what is left out.
pub fn within(entries: &[(&str, &str)], room: usize, way_to_more: &str) -> Option<String> {
    if entries.is_empty() {
        return None;
    }
    let names: Vec<_> = entries.iter().map(|(name, _)| *name).collect();
    let name_bytes: usize = names.iter().map(|name| name.len() + "- : \n".len()).sum();
    let lengths = entries.iter().map(|(_, description)| description.len());
    let cap = text::fair_share(lengths, room.saturating_sub(name_bytes));
    if cap < MIN_DESCRIPTION_BYTES || name_bytes > room {
        return Some(format!("{}\n({way_to_more})", names_within(&names, room)));
    }
    let lines = entries.iter().map(|(name, description)| {
        format!("- {name}: {}", shorten(description, cap.min(MAX_DESCRIPTION_BYTES)))
    });
    Some(Vec::from_iter(lines).join("\n"))
}

fn shorten(description: &str, max: usize) -> String {
    if description.len() <= max {
        return description.to_owned();
    }
    format!("{}…", text::head(description, max - "…".len()).trim_end())
}

fn names_within(names: &[&str], room: usize) -> String {
    let all = names.join(", ");
    match text::head(&all, room).rsplit_once(", ") {
        Some((start, _)) if all.len() > room => format!("{start}, and more"),
        _ => all,
    }
}
