//! Settings with a fixed set of names, spelled the same in flags, variables, files and protocols.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($variant:ident = $id:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub enum $name {
            $(#[serde(rename = $id)] $variant),+
        }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

            pub(crate) fn id(self) -> &'static str {
                match self {
                    $(Self::$variant => $id),+
                }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let id = text.trim().to_lowercase().replace('-', "_");
                let found = Self::ALL.iter().find(|choice| choice.id() == id);
                found.copied().ok_or_else(|| {
                    format!("`{text}` is not {}; use one of {}", $what, [$($id),+].join(", "))
                })
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.id())
            }
        }
    };
}

choices! {
    /// Whether a model writes its own tool calls, or its server holds it to valid ones.
    ToolCalls, "a way to make tool calls" {
        Auto = "auto",
        Native = "native",
        Guided = "guided",
    }
}

choices! {
    /// How much the agent may do without asking.
    #[non_exhaustive]
    Mode, "a mode" {
        Plan = "plan",
        Default = "default",
        AcceptEdits = "accept_edits",
        Auto = "auto",
        FullAccess = "full_access",
    }
}

choices! {
    /// The wire format that a provider speaks.
    ApiMode, "an API mode" {
        ChatCompletions = "chat_completions",
        Responses = "responses",
        AnthropicMessages = "anthropic_messages",
    }
}

choices! {
    /// How hard the model should think. `Default` sends no setting.
    Effort, "a reasoning effort" {
        Default = "default",
        None = "none",
        Minimal = "minimal",
        Low = "low",
        Medium = "medium",
        High = "high",
        ExtraHigh = "xhigh",
        Max = "max",
    }
}

impl Effort {
    /// Every level that can be asked for, lowest first.
    pub(crate) fn levels() -> &'static [Self] {
        &Self::ALL[1..]
    }

    /// The one of `levels` that comes closest. Of two that are as close, the higher is taken.
    pub(crate) fn nearest(self, levels: &[Self]) -> Self {
        if self == Self::Default {
            return self;
        }
        let distance = |level: &Self| (*level as u8).abs_diff(self as u8);
        levels.iter().rev().copied().min_by_key(distance).unwrap_or(Self::Default)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Default => "Default effort",
            Self::None => "No thinking",
            Self::Minimal => "Minimal effort",
            Self::Low => "Low effort",
            Self::Medium => "Medium effort",
            Self::High => "High effort",
            Self::ExtraHigh => "Extra high effort",
            Self::Max => "Maximum effort",
        }
    }
}

impl Mode {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Plan => "Plan",
            Self::Default => "Ask",
            Self::AcceptEdits => "Accept edits",
            Self::Auto => "Auto",
            Self::FullAccess => "Full access",
        }
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Plan => "Reads only, then proposes a plan",
            Self::Default => "Asks before edits and commands that may change something",
            Self::AcceptEdits => "Edits project files unasked; asks before commands",
            Self::Auto => "Edits unasked; runs commands unasked in a sandbox",
            Self::FullAccess => "Never asks, and uses no sandbox",
        }
    }
}
