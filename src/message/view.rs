//! Prompts and plans as people see them, in terms that suit any entry point.

use serde::{Deserialize, Serialize};

use super::Image;

/// One piece of a prompt, as the user sent it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text { text: String },
    Image(Image),
    Link { uri: String, name: String },
    Resource { uri: String, text: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    pub id: String,
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

impl TodoStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in_progress",
            Self::Completed => "completed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Block {
    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::Text { text } | Self::Resource { text, .. } => text.len(),
            Self::Image(image) => image.data.len(),
            Self::Link { uri, .. } => uri.len(),
        }
    }
}
