//! What the loop tells the model about its last reply.

#[derive(Clone, Copy)]
pub enum Reminder {
    CutOff,
    EmptyReply,
    Repeating,
    WrapUp,
}

impl Reminder {
    pub fn text(self) -> &'static str {
        match self {
            Self::CutOff => {
                "Your reply was cut off by the output limit. Continue exactly where it stopped."
            }
            Self::EmptyReply => {
                "Your reply was empty. Continue the task, or tell the user where it stands."
            }
            Self::Repeating => {
                "You have repeated the same call three times with the same result. Do something different, or the turn will be stopped."
            }
            Self::WrapUp => {
                "This turn has reached its limit and you have no more tools. Tell the user what is done, what is not, and what comes next."
            }
        }
    }
}

/// Sets a reminder apart from the user's own words.
pub fn tagged(text: &str) -> String {
    format!("<reminder>\n{text}\n</reminder>")
}
