//! The record of which content of a project's configuration the user has trusted.

use std::fs;
use std::path::{Path, PathBuf};

use subcontract_core::text::digest;
use subcontract_core::{Context, Environment, Result};

use super::{PROJECT_FILE, Settings, mcp, project_file};
use crate::mcp::FILE as MCP_FILE;

/// Trusts the present content of the project's configuration and `.mcp.json`, and says what that turns on.
pub fn trust(environment: &Environment, project: &Path) -> Result<Vec<String>> {
    let (mut turned_on, mut files) = (Vec::new(), Vec::new());
    if let Some((path, text)) = project_file(environment, project)? {
        turned_on = Settings::of_user(environment)?.lay(&path, &text, true)?;
        files.push((PROJECT_FILE, text));
    }
    if let Some((text, found)) = mcp::read_json(project)? {
        turned_on.extend(found.servers.iter().map(|(name, definition)| match definition {
            Ok(definition) => format!("{MCP_FILE}, {name}: {}", definition.effect()),
            Err(reason) => format!("{MCP_FILE}, {name}: cannot be used: {reason}"),
        }));
        files.push((MCP_FILE, text));
    }
    for (file, text) in files {
        let record = record(environment, project, file);
        // A torn record matches no content, so it needs no atomic write.
        fs::create_dir_all(records(environment))
            .and_then(|()| fs::write(&record, digest(&text)))
            .or_system(|| format!("cannot write {}", record.display()))?;
    }
    Ok(turned_on)
}

pub(super) fn is_trusted(environment: &Environment, project: &Path, file: &str, text: &str) -> bool {
    fs::read_to_string(record(environment, project, file)).is_ok_and(|trusted| trusted == digest(text))
}

fn records(environment: &Environment) -> PathBuf {
    environment.state_folder.join("trusted")
}

fn record(environment: &Environment, project: &Path, file: &str) -> PathBuf {
    records(environment).join(digest(project.join(file).as_os_str().as_encoded_bytes()))
}
