use serde::de::DeserializeOwned;
use subcontract_core::{ToolResult, text};

/// A parser's complaint quotes the value, which may be a whole file.
const COMPLAINT_BYTES: usize = 400;

/// Reads a call's arguments. The error names the one to fix.
pub fn arguments<T: DeserializeOwned>(json: &str) -> Result<T, ToolResult> {
    let json = if json.trim().is_empty() { "{}" } else { json };
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let complaint = error.to_string();
        let place = format!(" at line {} column {}", error.inner().line(), error.inner().column());
        let complaint = text::clip(complaint.trim_end_matches(&place), COMPLAINT_BYTES);
        ToolResult::failed(format!("Bad arguments: {complaint}. Fix them and call again."))
    })
}
