use subcontract_core::{ToolResult, text};

const NAME_BYTES: usize = 60;

/// What a search has found, a line each, and what it could not look into.
#[derive(Default)]
pub struct Found {
    pub lines: String,
    pub unreadable: Vec<String>,
}

impl Found {
    pub fn into_result(self, room: usize) -> ToolResult {
        let mut lines = self.lines;
        if lines.is_empty() {
            lines.push_str(
                "[No matches. Secrets are never searched; ignored folders only if path names one.]",
            );
        } else if lines.len() > room {
            let head = text::head(&lines, room);
            lines.truncate(head.rfind('\n').unwrap_or(head.len()));
            lines.push_str("\n[There are more: narrow pattern or path to see them.]");
            return ToolResult::ok(lines);
        }
        if let Some(first) = self.unreadable.first() {
            let (count, first) = (self.unreadable.len(), text::tail(first, NAME_BYTES));
            lines.push_str(&format!("[{count} could not be searched, such as {first}.]"));
        }
        ToolResult::ok(lines)
    }
}
