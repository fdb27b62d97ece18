//! Bounds how deep HTML nests. Parsing takes time by the square of the depth, and converting takes
//! stack in proportion to it.

use htmd::node::Node;

const MAX_OPEN: usize = 128;
/// Not all elements count towards [`MAX_OPEN`]: a table is one there, and four levels deep.
const MAX_DEPTH: usize = 5 * MAX_OPEN;
/// Elements that have no content, hold only text, or end where the next of their kind starts.
const UNCOUNTED: &str = "a area base br col dd dt embed hr img input li link meta option p param \
    script source style td textarea th title tr track wbr";

/// Turns the tags that open too deep into line breaks, which keeps their text.
pub fn flatten(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut flat = pieces.next().unwrap_or_default().to_owned();
    let mut open: Vec<&str> = Vec::new();
    for piece in pieces {
        let closing = piece.strip_prefix('/');
        let tag = closing.unwrap_or(piece);
        let ends_name = |c: char| c.is_ascii_whitespace() || c == '/' || c == '>';
        let (name, rest) = tag.split_at(tag.find(ends_name).unwrap_or(tag.len()));
        let is_same = |other: &str| other.eq_ignore_ascii_case(name);
        let mut kept = ["<", piece];
        if closing.is_some() {
            open.truncate(open.iter().rposition(|it| is_same(it)).unwrap_or(MAX_OPEN));
        } else if is_same("script") || is_same("style") {
            // Its end then clears away whatever looked like a tag inside it.
            if open.len() < MAX_OPEN {
                open.push(name);
            }
        } else if name.starts_with(|c: char| c.is_ascii_alphabetic())
            && !UNCOUNTED.split(' ').any(is_same)
            && !closes_itself(rest)
        {
            if open.len() < MAX_OPEN {
                open.push(name);
            } else {
                kept = ["<br", rest];
            }
        }
        flat.extend(kept);
    }
    flat
}

/// Whether the tag whose attributes start `text` ends in `/>`.
fn closes_itself(text: &str) -> bool {
    text.split_once('>').is_some_and(|(attributes, _)| attributes.ends_with('/'))
}

/// Whether the parser has nested deeper than [`flatten`] could foresee.
pub fn is_too_deep(root: Node<'_>) -> bool {
    let mut pending = vec![(root, 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return true;
        }
        pending.extend(node.next_sibling().map(|next| (next, depth)));
        pending.extend(node.first_child().map(|child| (child, depth + 1)));
    }
    false
}
