//! What can be told from a model's name as other hosts write it.

use super::values::{ModelName, Tier};

/// The start of a model's name, and the provider that makes it.
const MAKERS: [(&str, &str); 10] = [
    ("claude", "anthropic"),
    ("haiku", "anthropic"),
    ("sonnet", "anthropic"),
    ("opus", "anthropic"),
    ("fable", "anthropic"),
    ("gpt", "openai"),
    ("o3", "openai"),
    ("o4", "openai"),
    ("gemini", "gemini"),
    ("deepseek", "deepseek"),
];

const SIZES: [(Tier, &[&str]); 3] = [
    (Tier::Small, &["haiku", "mini", "nano", "lite", "flash", "luna", "spark"]),
    (Tier::Medium, &["sonnet"]),
    (Tier::Large, &["opus", "fable", "pro"]),
];

pub(super) struct ForeignModel {
    pub maker: Option<&'static str>,
    /// Where the name is one that an API takes, and not a family or a display name.
    pub exact: Option<ModelName>,
    pub tier: Option<Tier>,
    /// `haiku`, `sonnet` or `opus`: the maker's present model of that size is just what was meant.
    pub is_family: bool,
}

impl ForeignModel {
    pub fn read(name: &str) -> Self {
        // Claude Code marks a larger context with `[1m]`.
        let name = name.trim_end_matches("[1m]");
        let lower = name.to_lowercase();
        let words: Vec<_> = lower.split(|letter: char| !letter.is_alphanumeric()).collect();
        let maker = MAKERS.iter().find(|(start, _)| *start == words[0]).map(|(_, maker)| *maker);
        let is_id = |maker: &&str| {
            let is_plain = name == lower && name.contains('-') && !name.contains(' ');
            // Copilot writes `claude-sonnet-4.6` where the API wants `claude-sonnet-4-6`.
            is_plain && (*maker != "anthropic" || name.starts_with("claude-") && !name.contains('.'))
        };
        let exact = match name.parse::<ModelName>() {
            Ok(exact) if exact.provider == "google" => Some(ModelName { provider: "gemini".into(), ..exact }),
            Ok(exact) => Some(exact),
            Err(_) => maker.filter(is_id).map(|maker| ModelName { provider: maker.into(), id: name.into() }),
        };
        let tier = SIZES.iter().find(|(_, marks)| marks.iter().any(|mark| words.contains(mark)));
        let is_family = matches!(lower.as_str(), "haiku" | "sonnet" | "opus");
        Self { maker, exact, tier: tier.map(|(tier, _)| *tier), is_family }
    }
}
