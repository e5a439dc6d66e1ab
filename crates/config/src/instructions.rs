//! The project's instructions to agents.

use std::path::Path;

use subcontract_core::{Result, text};

use crate::boundary::{Boundary, is_absent, root_down_to};
use crate::read_text;

const FILE_LIMIT: u64 = 4 << 20;
const PROMPT_LIMIT: usize = 32 << 10;

/// Each folder's AGENTS.md, else its CLAUDE.md, from the root down to the absolute `folder`.
pub fn instructions(project: &Path, folder: &Path) -> Result<Option<String>> {
    let boundary = Boundary::around(project);
    let mut room = PROMPT_LIMIT;
    let mut sections = Vec::new();
    // The nearest file is the most specific, so it has first claim on the room.
    for folder in root_down_to(project, folder).into_iter().rev() {
        for path in [folder.join("AGENTS.md"), folder.join("CLAUDE.md")] {
            if is_absent(&path) || path.is_dir() {
                continue;
            }
            let name = path.strip_prefix(project).unwrap_or(&path).display();
            if boundary.check(&path).is_err() {
                sections.push(format!("[{name} is left out: it is not a plain file of this project]"));
                continue;
            }
            let content = read_text(&path, FILE_LIMIT)?;
            let content = content.trim();
            if content.is_empty() {
                continue;
            }
            let shown = text::head(content, room);
            room -= shown.len();
            let rest =
                if shown.len() < content.len() { "\n[cut here: read the file for the rest]" } else { "" };
            sections.push(format!("From {name}:\n\n{shown}{rest}"));
            break;
        }
    }
    sections.reverse();
    Ok((!sections.is_empty()).then(|| sections.join("\n\n")))
}
