//! What a model's id tells of the requests that it takes.

/// Major and minor.
pub(crate) type Version = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Claude(Version),
    Gpt(Version),
    /// `o1`, `o3` and their kin.
    OSeries,
    Gemini(Version),
    DeepSeek,
    Other,
}

impl Family {
    pub(crate) fn of(id: &str) -> Self {
        let name = id.rsplit('/').next().unwrap_or(id).to_ascii_lowercase();
        // An alias with no number in it names the newest model.
        let newest = (u32::MAX, 0);
        if let Some((_, rest)) = name.split_once("claude-") {
            Self::Claude(version(rest).unwrap_or(newest))
        } else if let Some(rest) = name.strip_prefix("gemini-") {
            Self::Gemini(version(rest).unwrap_or(newest))
        } else if let Some(rest) = name.strip_prefix("gpt-").filter(|rest| starts_with_digit(rest)) {
            version(rest).map_or(Self::Other, Self::Gpt)
        } else if name.strip_prefix('o').is_some_and(starts_with_digit) {
            Self::OSeries
        } else if name.starts_with("deepseek-") {
            Self::DeepSeek
        } else {
            Self::Other
        }
    }

    /// OpenAI's models before GPT-5 refuse every reasoning field.
    pub(crate) fn lacks_reasoning(self) -> bool {
        matches!(self, Self::Gpt((..5, _)))
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_digit())
}

/// The first number and the one right after it, unless that is a date.
fn version(text: &str) -> Option<Version> {
    let mut parts = text.split(['-', '.', '@', ':']).skip_while(|part| !starts_with_digit(part));
    let major = parts.next()?.trim_end_matches(char::is_alphabetic).parse().ok()?;
    let minor = parts.next().filter(|part| part.len() <= 2).and_then(|part| part.parse().ok());
    Some((major, minor.unwrap_or(0)))
}

/// For a model whose context the price table lacks.
pub(crate) fn least_context(id: &str) -> Option<u64> {
    match Family::of(id) {
        Family::Claude(_) => Some(200_000),
        Family::Gemini(version) if version >= (2, 0) => Some(1_000_000),
        Family::Gpt((5.., _)) => Some(128_000),
        _ => None,
    }
}

pub(crate) fn max_output(id: &str) -> Option<u64> {
    Some(match Family::of(id) {
        Family::Claude(version) if version < (3, 5) => 4096,
        Family::Claude(version) if version < (3, 7) => 8192,
        Family::Gemini(version) if version < (2, 5) => 8192,
        Family::Claude(version) if version < (4, 5) && id.contains("opus") => 32_000,
        Family::Gpt((4, 1)) => 32_768,
        Family::Gpt(_) if id.contains("4o") || id.contains("chat") => 16_384,
        Family::Gpt((..5, _)) => 4096,
        Family::Gpt(_) => 128_000,
        Family::DeepSeek if id.contains("chat") => 8192,
        Family::Claude(_) | Family::OSeries | Family::Gemini(_) | Family::DeepSeek => 64_000,
        Family::Other => return None,
    })
}

pub(crate) fn takes_images(id: &str) -> Option<bool> {
    Some(match Family::of(id) {
        Family::Claude(_) | Family::Gemini(_) => true,
        Family::Gpt(version) => version >= (4, 1) || id.contains("4o"),
        Family::OSeries => !id.contains("o1-mini") && !id.contains("o3-mini"),
        Family::DeepSeek => false,
        Family::Other => return None,
    })
}

/// The most tokens that one image counts for: providers scale a larger one down.
pub(crate) fn image_tokens(id: &str) -> u64 {
    match Family::of(id) {
        Family::Claude(_) => 5000,
        Family::Gpt(_) if id.contains("4o-mini") => 50_000,
        _ => 17_000,
    }
}

/// The fewest tokens that the provider caches.
pub(crate) fn cache_minimum(id: &str) -> usize {
    match Family::of(id) {
        Family::Claude((4, 5 | 6)) if !id.contains("sonnet") => 4096,
        Family::Claude((4, 7)) => 2048,
        Family::Claude((5.., _)) if !id.contains("sonnet") => 512,
        _ => 1024,
    }
}
