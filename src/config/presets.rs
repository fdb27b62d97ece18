//! The providers that Talaria knows by name.

use super::ApiMode;

pub struct Preset {
    pub name: &'static str,
    pub label: &'static str,
    /// Empty where every account has its own.
    pub base_url: &'static str,
    pub api_mode: ApiMode,
    /// The variables that may hold its key, the usual one first.
    pub key_vars: &'static [&'static str],
    /// Empty where the server or the user must say.
    pub default_model: &'static str,
    /// It runs on the user's machine and needs no key.
    pub local: bool,
    pub quirks: Quirks,
}

/// How a server departs from its wire format's common ground. The default suits a generic
/// compatible server.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    pub auth: AuthStyle,
    pub effort: EffortStyle,
    pub reasoning: ReasoningReplay,
    /// The name of the output cap in chat completions.
    pub max_tokens_field: &'static str,
    /// The chat completions field that names a session for the server's cache.
    pub cache_key_field: Option<&'static str>,
    /// Claude models behind this gateway are cached only on request.
    pub cache_control: bool,
    /// Usage comes unasked, and `stream_options` is refused.
    pub usage_unasked: bool,
    /// Call ids are nine letters or digits, and no user message may follow a tool result.
    pub mistral_history: bool,
    /// The first call of each replayed message needs a thought signature.
    pub signed_calls: bool,
    /// The reported output leaves out reasoning tokens.
    pub reasoning_counted_apart: bool,
    /// In Responses, assistant text with no item id goes as a string, as OpenAI's types ask.
    /// Otherwise it goes as an `output_text` part, the only form that llama.cpp always takes.
    pub bare_assistant_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AuthStyle {
    /// A bearer token; in Anthropic's format also `x-api-key`, with API version 2023-06-01.
    Compatible,
    /// A bearer token alone, with the API version of Anthropic's current SDKs.
    Anthropic,
    /// The `api-key` header.
    Azure,
}

/// How chat completions take a reasoning effort.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EffortStyle {
    /// `reasoning_effort`, at any level.
    Flat,
    /// `reasoning_effort`, from low to high, or none.
    ThreeLevels,
    /// `reasoning.effort`.
    Nested,
    /// `thinking.type`, and a `reasoning_effort` of low, high or max.
    Switched,
}

/// Whether earlier reasoning text goes back in chat completions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReasoningReplay {
    /// Under the name it came in.
    AsReceived,
    /// As `reasoning_content` on every assistant message, empty if need be.
    Always,
    Never,
}

impl Default for Quirks {
    fn default() -> Self {
        GENERIC
    }
}

/// In the order that detection prefers them.
pub const PRESETS: &[Preset] = &[
    Preset {
        name: "anthropic",
        label: "Anthropic",
        base_url: "https://api.anthropic.com",
        api_mode: ApiMode::AnthropicMessages,
        key_vars: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        default_model: "claude-sonnet-5-5",
        local: false,
        quirks: Quirks { auth: AuthStyle::Anthropic, ..GENERIC },
    },
    Preset {
        name: "openai",
        label: "OpenAI",
        base_url: "https://api.openai.com/v1",
        api_mode: ApiMode::Responses,
        key_vars: &["OPENAI_API_KEY"],
        default_model: "gpt-6.2-sol",
        local: false,
        quirks: OPENAI,
    },
    Preset {
        name: "openrouter",
        label: "OpenRouter",
        base_url: "https://openrouter.ai/api/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["OPENROUTER_API_KEY"],
        default_model: "openai/gpt-6.2-sol",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::Nested,
            cache_key_field: Some("session_id"),
            cache_control: true,
            ..GENERIC
        },
    },
    Preset {
        name: "gemini",
        label: "Gemini",
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        default_model: "gemini-3.8-flash",
        local: false,
        quirks: Quirks { effort: EffortStyle::ThreeLevels, signed_calls: true, ..GENERIC },
    },
    Preset {
        name: "deepseek",
        label: "DeepSeek",
        base_url: "https://api.deepseek.com",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["DEEPSEEK_API_KEY"],
        default_model: "deepseek-v4-pro",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::Switched,
            reasoning: ReasoningReplay::Always,
            ..GENERIC
        },
    },
    Preset {
        name: "mistral",
        label: "Mistral",
        base_url: "https://api.mistral.ai/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["MISTRAL_API_KEY"],
        default_model: "mistral-large-4",
        local: false,
        quirks: Quirks {
            cache_key_field: Some("prompt_cache_key"),
            effort: EffortStyle::ThreeLevels,
            usage_unasked: true,
            mistral_history: true,
            ..GENERIC
        },
    },
    Preset {
        name: "groq",
        label: "Groq",
        base_url: "https://api.groq.com/openai/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["GROQ_API_KEY"],
        default_model: "openai/gpt-oss-120b",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::ThreeLevels,
            reasoning: ReasoningReplay::Never,
            max_tokens_field: "max_completion_tokens",
            ..GENERIC
        },
    },
    Preset {
        name: "xai",
        label: "xAI",
        base_url: "https://api.x.ai/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["XAI_API_KEY"],
        default_model: "grok-4.7",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::ThreeLevels,
            reasoning_counted_apart: true,
            ..GENERIC
        },
    },
    Preset {
        name: "moonshot",
        label: "Moonshot",
        base_url: "https://api.moonshot.ai/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["MOONSHOT_API_KEY"],
        default_model: "kimi-k3",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::Switched,
            reasoning: ReasoningReplay::Always,
            ..GENERIC
        },
    },
    Preset {
        name: "azure",
        label: "Azure OpenAI",
        base_url: "",
        api_mode: ApiMode::Responses,
        key_vars: &["AZURE_OPENAI_API_KEY"],
        default_model: "",
        local: false,
        quirks: Quirks { auth: AuthStyle::Azure, ..OPENAI },
    },
    Preset {
        name: "ollama",
        label: "Ollama",
        base_url: "http://localhost:11434/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["OLLAMA_API_KEY"],
        default_model: "",
        local: true,
        quirks: Quirks { effort: EffortStyle::ThreeLevels, ..GENERIC },
    },
    Preset {
        name: "lmstudio",
        label: "LM Studio",
        base_url: "http://localhost:1234/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["LM_STUDIO_API_KEY", "LMSTUDIO_API_KEY"],
        default_model: "",
        local: true,
        quirks: GENERIC,
    },
    Preset {
        name: "llamacpp",
        label: "llama.cpp",
        base_url: "http://localhost:8080/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["LLAMA_API_KEY"],
        default_model: "",
        local: true,
        quirks: GENERIC,
    },
    Preset {
        name: "vllm",
        label: "vLLM",
        base_url: "http://localhost:8000/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["VLLM_API_KEY"],
        default_model: "",
        local: true,
        quirks: Quirks { bare_assistant_text: true, ..GENERIC },
    },
];

const GENERIC: Quirks = Quirks {
    auth: AuthStyle::Compatible,
    effort: EffortStyle::Flat,
    reasoning: ReasoningReplay::AsReceived,
    max_tokens_field: "max_tokens",
    cache_key_field: None,
    cache_control: false,
    usage_unasked: false,
    mistral_history: false,
    signed_calls: false,
    reasoning_counted_apart: false,
    bare_assistant_text: false,
};

const OPENAI: Quirks = Quirks {
    bare_assistant_text: true,
    max_tokens_field: "max_completion_tokens",
    cache_key_field: Some("prompt_cache_key"),
    ..GENERIC
};
