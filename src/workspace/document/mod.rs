//! Files whose bytes are of little use to a model, as the text that a person would see in them.

pub mod notebook;
pub mod pdf;
