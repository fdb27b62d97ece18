//! The providers that Talaria knows by name.

use super::{ApiMode, Effort};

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
    /// One top-level `cache_control` caches Claude models here, so messages need no marks.
    pub caches_whole_request: bool,
    /// With no output cap in a request, the server applies a small one of its own.
    pub needs_output_cap: bool,
    /// A model whose thinking can be switched off does not think unless it is asked to.
    pub thinks_on_request: bool,
    /// The seconds that a reply may take to begin or to go on.
    pub reply_wait: u64,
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
    /// A bearer token alone, with API version 2023-06-01.
    Bearer,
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
    /// As `ThreeLevels`. Thoughts are shown only on request, which cannot be made beside a level.
    Gemini,
    /// `reasoning.effort`.
    Nested,
    /// `thinking.type`, and a `reasoning_effort` of low, high or max.
    Switched,
    /// As `Switched`. Earlier thinking is kept, and calls are streamed, only on request.
    Zai,
    /// `enable_thinking`, and `reasoning_effort`.
    Qwen,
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

impl Preset {
    /// Whether the preset yields to a provider of the user's own that has its name or address.
    /// Settings written before these presets existed may have one, which keeps its name, its format
    /// and its place in detection.
    pub fn gives_way(&self) -> bool {
        let names = [
            "bedrock",
            "bedrock-openai",
            "foundry",
            "zai",
            "minimax",
            "qwen",
            "kimi-code",
            "cerebras",
        ];
        names.contains(&self.name)
    }

    /// The format at an address that the user gave. These vendors serve Messages under one path only.
    pub fn api_mode_at(&self, base_url: &str) -> ApiMode {
        let is_messages = self.api_mode == ApiMode::AnthropicMessages;
        if is_messages && self.gives_way() && !base_url.contains("/anthropic") {
            return ApiMode::ChatCompletions;
        }
        self.api_mode
    }
}

impl EffortStyle {
    /// The levels to expect of a model of which nothing else is known.
    pub fn usual_levels(self) -> &'static [Effort] {
        use Effort::{High, Low, Max, Medium, None};
        match self {
            Self::Flat | Self::Nested => Effort::levels(),
            Self::ThreeLevels | Self::Gemini | Self::Qwen => &[None, Low, Medium, High],
            Self::Switched | Self::Zai => &[None, Low, High, Max],
        }
    }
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
            caches_whole_request: true,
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
        quirks: Quirks { effort: EffortStyle::Gemini, signed_calls: true, ..GENERIC },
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
            needs_output_cap: true,
            thinks_on_request: true,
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
            needs_output_cap: true,
            ..GENERIC
        },
    },
    Preset {
        name: "xai",
        label: "xAI",
        base_url: "https://api.x.ai/v1",
        api_mode: ApiMode::Responses,
        key_vars: &["XAI_API_KEY"],
        default_model: "grok-4.7",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::ThreeLevels,
            reasoning_counted_apart: true,
            bare_assistant_text: true,
            reply_wait: 900,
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
        quirks: MOONSHOT,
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
        name: "bedrock",
        label: "Amazon Bedrock (Claude)",
        base_url: "https://bedrock-mantle.us-east-1.api.aws/anthropic",
        api_mode: ApiMode::AnthropicMessages,
        key_vars: &["AWS_BEARER_TOKEN_BEDROCK"],
        default_model: "anthropic.claude-sonnet-5-5",
        local: false,
        quirks: Quirks { auth: AuthStyle::Bearer, ..GENERIC },
    },
    Preset {
        name: "bedrock-openai",
        label: "Amazon Bedrock (OpenAI)",
        base_url: "https://bedrock-mantle.us-east-1.api.aws/openai/v1",
        api_mode: ApiMode::Responses,
        key_vars: &["AWS_BEARER_TOKEN_BEDROCK"],
        default_model: "openai.gpt-6-sol",
        local: false,
        quirks: OPENAI,
    },
    Preset {
        name: "foundry",
        label: "Microsoft Foundry (Claude)",
        base_url: "",
        api_mode: ApiMode::AnthropicMessages,
        key_vars: &["ANTHROPIC_FOUNDRY_API_KEY"],
        default_model: "claude-sonnet-5-5",
        local: false,
        quirks: GENERIC,
    },
    Preset {
        name: "zai",
        label: "Z.ai",
        base_url: "https://api.z.ai/api/coding/paas/v4",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["ZAI_API_KEY"],
        default_model: "glm-5.4",
        local: false,
        quirks: Quirks { effort: EffortStyle::Zai, ..GENERIC },
    },
    Preset {
        name: "minimax",
        label: "MiniMax",
        base_url: "https://api.minimax.io/anthropic",
        api_mode: ApiMode::AnthropicMessages,
        key_vars: &["MINIMAX_API_KEY"],
        default_model: "MiniMax-M4",
        local: false,
        quirks: GENERIC,
    },
    Preset {
        name: "qwen",
        label: "Qwen",
        base_url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["DASHSCOPE_API_KEY"],
        default_model: "qwen4-max",
        local: false,
        quirks: Quirks { effort: EffortStyle::Qwen, ..GENERIC },
    },
    Preset {
        name: "kimi-code",
        label: "Kimi Code",
        base_url: "https://api.kimi.com/coding/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["KIMI_API_KEY"],
        default_model: "kimi-for-coding",
        local: false,
        quirks: MOONSHOT,
    },
    Preset {
        name: "cerebras",
        label: "Cerebras",
        base_url: "https://api.cerebras.ai/v1",
        api_mode: ApiMode::ChatCompletions,
        key_vars: &["CEREBRAS_API_KEY"],
        default_model: "gpt-oss-120b",
        local: false,
        quirks: Quirks {
            effort: EffortStyle::ThreeLevels,
            max_tokens_field: "max_completion_tokens",
            ..GENERIC
        },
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
    caches_whole_request: false,
    needs_output_cap: false,
    thinks_on_request: false,
    reply_wait: 300,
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

const MOONSHOT: Quirks = Quirks {
    effort: EffortStyle::Switched,
    reasoning: ReasoningReplay::Always,
    cache_key_field: Some("prompt_cache_key"),
    ..GENERIC
};
