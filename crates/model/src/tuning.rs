//! Effort and sampling, brought to the nearest that a model takes.

use serde_json::{Value, json};
use subcontract_core::{Effort, Model};

use crate::family::Family;

/// The name of the effort for OpenAI's two formats. A model that we do not know gets it as asked.
pub(crate) fn effort_name(model: &Model) -> Option<&'static str> {
    use Effort::{High, Low, Max, Minimal, Off, Xhigh};
    let family = Family::of(&model.id);
    let effort = model.effort.filter(|_| !family.lacks_reasoning())?;
    let effort = match family {
        // Many of its releases refuse the other levels, whatever the model.
        _ if model.endpoint.provider == "ollama" && effort != Off => effort.clamp(Low, High),
        Family::Gpt((5, 0)) => effort.clamp(Minimal, High),
        Family::Gpt(_) if effort == Minimal => Low,
        Family::Gpt((5, 1)) => effort.min(High),
        Family::Gpt((5, ..6)) => effort.min(Xhigh),
        Family::Gemini((2, _)) if !model.id.contains("pro") => effort.min(High),
        Family::OSeries | Family::Gemini(_) => effort.clamp(Low, High),
        Family::DeepSeek if effort == Minimal => Low,
        Family::DeepSeek if effort == Xhigh => Max,
        _ => effort,
    };
    Some(if effort == Off { "none" } else { effort.name() })
}

/// Adds `temperature` and `top_p`, unless the model would refuse the request for them.
pub(crate) fn add_sampling(model: &Model, fields: &mut Value) {
    let family = Family::of(&model.id);
    let refused = match family {
        Family::Claude(version) => version >= (4, 7) || model.effort > Some(Effort::Off),
        Family::Gpt((5.., _)) | Family::OSeries => effort_name(model) != Some("none"),
        _ => false,
    };
    let (temperature, top_p) = match (family, model.temperature) {
        // Claude takes one of the two, and no temperature above 1.
        (Family::Claude(_), Some(temperature)) => (Some(temperature.min(1.0)), None),
        _ => (model.temperature, model.top_p),
    };
    for (name, value) in [("temperature", temperature), ("top_p", top_p)] {
        if let Some(value) = value.filter(|_| !refused) {
            fields[name] = value.into();
        }
    }
}

/// Adds `thinking` and `output_config`, for Anthropic Messages.
pub(crate) fn add_thinking(model: &Model, max_output: u64, fields: &mut Value) {
    let Some(effort) = model.effort else { return };
    let version = match Family::of(&model.id) {
        Family::Claude(version) if version < (3, 7) => return,
        Family::Claude(version) => Some(version),
        _ => None,
    };
    let always_thinks = version >= Some((5, 5)) || model.id.contains("fable") || model.id.contains("mythos");
    if effort == Effort::Off && !always_thinks {
        fields["thinking"] = json!({"type": "disabled"});
    } else if version >= Some((4, 6)) {
        let lacking = effort == Effort::Xhigh && version == Some((4, 6));
        let effort = if lacking { Effort::High } else { effort.max(Effort::Low) };
        fields["thinking"] = json!({"type": "adaptive"});
        fields["output_config"] = json!({"effort": effort});
    } else {
        const LEAST_BUDGET: u64 = 1024;
        let wanted = match effort {
            Effort::Off | Effort::Minimal => LEAST_BUDGET,
            Effort::Low => 2048,
            Effort::Medium => 6000,
            Effort::High => 12_000,
            Effort::Xhigh => 24_000,
            Effort::Max => 48_000,
        };
        // The budget is part of the output cap, and must leave room for the answer.
        let budget = wanted.min(max_output - max_output / 4);
        if budget >= LEAST_BUDGET {
            fields["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
    }
}
