//! The record of which content of a project's configuration the user has trusted.

use std::fs;
use std::path::{Path, PathBuf};

use subcontract_core::text::digest;
use subcontract_core::{Context, Environment, Result};

use super::{Settings, project_file};

/// Trusts the present content of the project's configuration, and says what that turns on.
pub fn trust(environment: &Environment, project: &Path) -> Result<Vec<String>> {
    let Some((path, text)) = project_file(environment, project)? else { return Ok(Vec::new()) };
    let turned_on = Settings::of_user(environment)?.lay(&path, &text, true)?;
    let record = record(environment, project);
    // A torn record matches no content, so it needs no atomic write.
    fs::create_dir_all(records(environment))
        .and_then(|()| fs::write(&record, digest(&text)))
        .or_system(|| format!("cannot write {}", record.display()))?;
    Ok(turned_on)
}

pub(super) fn is_trusted(environment: &Environment, project: &Path, text: &str) -> bool {
    fs::read_to_string(record(environment, project)).is_ok_and(|trusted| trusted == digest(text))
}

fn records(environment: &Environment) -> PathBuf {
    environment.state_folder.join("trusted")
}

fn record(environment: &Environment, project: &Path) -> PathBuf {
    records(environment).join(digest(project.as_os_str().as_encoded_bytes()))
}
