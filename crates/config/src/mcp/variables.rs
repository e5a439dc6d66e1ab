//! `${NAME}` and `${NAME:-default}` in a server's definition.

use std::path::Path;

use subcontract_core::Environment;

/// What hosts call the project's root.
const PROJECT: [&str; 2] = ["CLAUDE_PROJECT_DIR", "workspaceFolder"];

struct Reference<'a> {
    before: &'a str,
    name: &'a str,
    default: Option<&'a str>,
    after: &'a str,
}

fn first_reference(text: &str) -> Option<Reference<'_>> {
    text.match_indices("${").find_map(|(start, _)| {
        let (inside, after) = text[start + 2..].split_once('}')?;
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = name.trim().trim_start_matches("env:");
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        is_name.then_some(Reference { before: &text[..start], name, default, after })
    })
}

fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    std::iter::successors(first_reference(text), |last| first_reference(last.after))
}

pub(super) fn names(text: &str) -> impl Iterator<Item = String> {
    references(text).filter(|found| !PROJECT.contains(&found.name)).map(|found| found.name.to_owned())
}

/// An unset variable is an error: a server that got the bare text would fail in a way that hides the cause.
pub(super) fn expand(text: &str, environment: &Environment, project: &Path) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    for Reference { before, name, default, after } in references(text) {
        let value = if PROJECT.contains(&name) { project.to_str() } else { environment.variable(name) };
        expanded
            .extend([before, value.or(default).ok_or_else(|| format!("the variable {name} is not set"))?]);
        rest = after;
    }
    Ok(expanded + rest)
}
