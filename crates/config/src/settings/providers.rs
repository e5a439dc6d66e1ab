//! The providers that need no configuration.

use std::time::Duration;

use subcontract_core::{Api, Context, Endpoint, Environment, Result};

use super::values::{BaseUrl, ModelName, Tier};

pub(super) struct BuiltIn {
    pub name: &'static str,
    api: Api,
    base_url: &'static str,
    pub key_env: Option<&'static str>,
    /// The variable with which the provider's own SDK is sent to a gateway, and the path that it adds.
    gateway: Option<(&'static str, &'static str)>,
    /// Small, medium and large.
    tiers: Option<[&'static str; 3]>,
}

/// With several keys set and no model chosen, the first of these is used.
pub(super) const BUILT_IN: [BuiltIn; 6] = [
    BuiltIn {
        name: "anthropic",
        api: Api::Anthropic,
        base_url: "https://api.anthropic.com/v1",
        key_env: Some("ANTHROPIC_API_KEY"),
        gateway: Some(("ANTHROPIC_BASE_URL", "/v1")),
        tiers: Some(["claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"]),
    },
    BuiltIn {
        name: "openai",
        api: Api::Responses,
        base_url: "https://api.openai.com/v1",
        key_env: Some("OPENAI_API_KEY"),
        gateway: Some(("OPENAI_BASE_URL", "")),
        tiers: Some(["gpt-6-luna", "gpt-6.1-sol", "gpt-6-astra"]),
    },
    BuiltIn {
        name: "gemini",
        api: Api::Chat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        key_env: Some("GEMINI_API_KEY"),
        gateway: None,
        tiers: Some(["gemini-3.5-flash-lite", "gemini-3.8-flash", "gemini-4-argon"]),
    },
    BuiltIn {
        name: "deepseek",
        api: Api::Chat,
        base_url: "https://api.deepseek.com",
        key_env: Some("DEEPSEEK_API_KEY"),
        gateway: None,
        tiers: Some(["deepseek-flash", "deepseek-flash", "deepseek-v4-pro"]),
    },
    BuiltIn {
        name: "openrouter",
        api: Api::Chat,
        base_url: "https://openrouter.ai/api/v1",
        key_env: Some("OPENROUTER_API_KEY"),
        gateway: None,
        tiers: Some([
            "anthropic/claude-haiku-5.5",
            "anthropic/claude-sonnet-5.5",
            "anthropic/claude-opus-5.5",
        ]),
    },
    BuiltIn {
        name: "ollama",
        api: Api::Chat,
        base_url: "http://127.0.0.1:11434/v1",
        key_env: None,
        gateway: None,
        tiers: None,
    },
];

impl BuiltIn {
    /// A key that was set beside a gateway's address is the gateway's, and must not go to the provider.
    pub fn endpoint(&self, environment: &Environment) -> Result<Endpoint> {
        let mut base_url = self.base_url.to_owned();
        if let Some((variable, path)) = self.gateway
            && let Some(address) = environment.variable(variable)
        {
            let BaseUrl(address) = address.parse().or_usage(|| format!("bad {variable}"))?;
            base_url = format!("{}{path}", address.strip_suffix(path).unwrap_or(&address));
        }
        Ok(Endpoint {
            key_env: self.key_env.map(str::to_owned),
            max_completion_tokens: self.name == "openai",
            ..keyless_endpoint(self.name, self.api, base_url)
        })
    }
}

pub(super) fn keyless_endpoint(provider: &str, api: Api, base_url: String) -> Endpoint {
    Endpoint {
        provider: provider.to_owned(),
        api,
        base_url,
        key_env: None,
        idle_timeout: Duration::from_secs(300),
        max_completion_tokens: false,
    }
}

pub(super) fn built_in_tier(provider: &str, tier: Tier) -> Option<ModelName> {
    let tiers = BUILT_IN.iter().find(|known| known.name == provider)?.tiers?;
    Some(ModelName { provider: provider.to_owned(), id: tiers[tier as usize].to_owned() })
}
