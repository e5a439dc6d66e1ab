//! The skills that a role names.

use std::path::{Path, PathBuf};

use subcontract_core::{Environment, Error, Result, text};

use crate::Role;
use crate::boundary::{Boundary, root_down_to};
use crate::roles::host_folder;
use crate::text::printable;

/// For all of a role's skills together.
const LIMIT: u64 = 128 << 10;
const IN_PROJECT: [&str; 8] =
    [".subcontract", ".claude", ".agents", ".codex", ".opencode", ".gemini", ".github", ".pi"];

#[derive(Clone, Debug, PartialEq)]
pub struct Skill {
    pub name: String,
    /// Holds `SKILL.md`, and the files that it refers to.
    pub folder: PathBuf,
    /// Without its header.
    pub text: String,
}

/// The role's skills in its order, and a warning for each that is left out.
pub fn skills(
    environment: &Environment,
    project: &Path,
    folder: &Path,
    role: &Role,
) -> (Vec<Skill>, Vec<String>) {
    let (mut skills, mut warnings, mut room) = (Vec::<Skill>::new(), Vec::new(), LIMIT as usize);
    let homes = if role.skills.is_empty() { Vec::new() } else { homes(environment, project, folder, role) };
    for name in &role.skills {
        let mut leave_out = |why: &dyn std::fmt::Display| {
            warnings.push(printable(format!("the skill `{}` is left out: {why}", text::head(name, 200))));
        };
        match find(&homes, name) {
            Ok(skill) if skills.iter().any(|known| known.folder == skill.folder) => {}
            Ok(skill) if skill.text.len() > room => {
                leave_out(&format_args!("a role's skills may have {} KiB together", LIMIT >> 10));
            }
            Ok(skill) => {
                room -= skill.text.len();
                skills.push(skill);
            }
            Err(error) => leave_out(&error),
        }
    }
    (skills, warnings)
}

/// The folders that may hold `skills/`. The first that has a skill wins.
fn homes(environment: &Environment, project: &Path, folder: &Path, role: &Role) -> Vec<(PathBuf, Boundary)> {
    let in_project = root_down_to(project, folder)
        .into_iter()
        .rev()
        .flat_map(|folder| IN_PROJECT.map(|host| folder.join(host)));
    let of_user = [
        environment.config_folder.clone(),
        host_folder(environment, "CLAUDE_CONFIG_DIR", ".claude"),
        environment.home.join(".agents"),
        host_folder(environment, "CODEX_HOME", ".codex"),
        host_folder(environment, "XDG_CONFIG_HOME", ".config").join("opencode"),
        host_folder(environment, "GEMINI_CLI_HOME", "").join(".gemini"),
        host_folder(environment, "COPILOT_HOME", ".copilot"),
        host_folder(environment, "PI_CODING_AGENT_DIR", ".pi/agent"),
    ];
    let mut homes = Vec::from_iter(in_project.map(|home| (home, Boundary::around(project))));
    homes.extend(of_user.map(|home| (home, Boundary::NONE)));
    // A plugin, or a workflow's folder, has `skills/` beside `agents/`.
    let beside_role =
        Path::new(&role.source).ancestors().find(|above| above.ends_with("agents")).and_then(Path::parent);
    if let Some(home) = beside_role.filter(|home| homes.iter().all(|(known, _)| known != home)) {
        homes.insert(
            0,
            (home.to_owned(), Boundary::around(if home.starts_with(project) { project } else { home })),
        );
    }
    homes
}

fn find(homes: &[(PathBuf, Boundary)], written: &str) -> Result<Skill> {
    let name = written.rsplit(':').next().unwrap_or(written).trim();
    for (home, boundary) in homes {
        let Some(folder) = entry(&home.join("skills"), name) else { continue };
        let Some(file) = entry(&folder, "SKILL.md") else { continue };
        let content = boundary.read(&file, LIMIT)?.unwrap_or_default();
        return match without_header(&content).trim() {
            "" => Err(Error::usage(format!("{} holds no instructions", file.display()))),
            text => Ok(Skill { name: name.to_owned(), folder, text: text.to_owned() }),
        };
    }
    Err(Error::usage("no folder of skills has it").hint("save it as .agents/skills/NAME/SKILL.md"))
}

/// In any letter case. Since it is found by listing, a name cannot be a path that leads elsewhere.
fn entry(folder: &Path, name: &str) -> Option<PathBuf> {
    let names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    let found = names
        .filter(|found| found.eq_ignore_ascii_case(name))
        .min_by_key(|found| (found != name, found.clone()));
    found.map(|found| folder.join(found))
}

fn without_header(text: &str) -> &str {
    let mut lines = text.trim_start().split_inclusive('\n');
    if lines.next().is_none_or(|line| line.trim() != "---") || !lines.any(|line| line.trim_end() == "---") {
        return text;
    }
    &text[text.len() - lines.map(str::len).sum::<usize>()..]
}
