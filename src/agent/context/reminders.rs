//! What the loop tells the model about its last reply.

#[derive(Clone, Copy)]
pub enum Reminder {
    CutOff,
    EmptyReply,
    Looped,
    StrayCall,
    Repeating,
    Cycling,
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
            Self::Cycling => {
                "You have gone through the same calls three times with the same results. Do something different, or the turn will be stopped."
            }
            Self::Looped => {
                "Your reply kept repeating itself, and was stopped. Take the next step, briefly."
            }
            Self::StrayCall => {
                "Your reply had a tool call in its text, where it does not run. If you meant it, make the call now, with nothing else. If not, say so in a word."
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
