//! The images of a request, and leaving some of them out.

use std::borrow::Cow;

use super::remedy::Remedy;
use crate::message::{Message, Part, ToolResult};

const LEFT_OUT: &str = "[An image was left out: the server refused the request with it.]";

/// One image in a history. Its size tells it from another that takes its place after an undo.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImagePlace {
    message: usize,
    part: usize,
    bytes: usize,
}

/// The images that `remedies` leave in the request, oldest first.
pub fn kept(messages: &[Message], remedies: &[Remedy]) -> Vec<ImagePlace> {
    let mut kept = places(messages);
    for remedy in remedies {
        match remedy {
            Remedy::WithoutImages(refused) => kept.retain(|place| !refused.contains(place)),
            Remedy::NewestImages(most) => kept = kept.split_off(kept.len().saturating_sub(*most)),
            Remedy::NoVision => kept.clear(),
            _ => {}
        }
    }
    kept
}

/// `messages`, with a note in the place of each image that `remedies` leave out.
pub fn thin_out<'a>(messages: &'a [Message], remedies: &[Remedy]) -> Cow<'a, [Message]> {
    let mut thinned = Cow::Borrowed(messages);
    let drops_some =
        |remedy| matches!(remedy, &Remedy::WithoutImages(_) | &Remedy::NewestImages(_));
    if !remedies.iter().any(drops_some) {
        return thinned;
    }
    let kept = kept(messages, remedies);
    for place in places(messages).into_iter().filter(|place| !kept.contains(place)) {
        if let Message::User(parts) | Message::Tool(ToolResult { content: parts, .. }) =
            &mut thinned.to_mut()[place.message]
        {
            parts[place.part] = Part::text(LEFT_OUT);
        }
    }
    thinned
}

fn places(messages: &[Message]) -> Vec<ImagePlace> {
    let mut places = Vec::new();
    for (message, content) in messages.iter().enumerate() {
        let (Message::User(parts) | Message::Tool(ToolResult { content: parts, .. })) = content
        else {
            continue;
        };
        for (part, content) in parts.iter().enumerate() {
            if let Part::Image(image) = content {
                places.push(ImagePlace { message, part, bytes: image.data.len() });
            }
        }
    }
    places
}
