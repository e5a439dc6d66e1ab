//! Storing files as `git add` would, without running anything that an agent may have written.
//!
//! The user's filters run in a folder that holds only the checkout's attributes. One that needs a
//! script, a package or a settings file of the checkout fails there, and nothing is committed.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use subcontract_core::{Error, Result};
use tempfile::TempDir;

use crate::checkout::UsersRepository;
use crate::disk;
use crate::folder::{self, Folder, Name, path};
use crate::git;
use crate::repository::{self, Repository};

/// In an owner's folder: the filters that there were before its commands ran in the checkout.
const EARLIER: &str = "filters";

type Commands = BTreeMap<String, String>;

fn commands(users: &UsersRepository) -> Commands {
    let cleans =
        |key: &str| key.starts_with("filter.") && (key.ends_with(".clean") || key.ends_with(".process"));
    users.settings.clone().into_iter().filter(|(key, _)| cleans(key)).collect()
}

fn driver(key: &str) -> &str {
    key.rsplit_once('.').and_then(|(section, _)| section.strip_prefix("filter.")).unwrap_or_default()
}

/// To be called before commands run in the checkout, where they may reach git's settings.
pub fn note_filters(users: &UsersRepository, owner_folder: &Path) -> Result<()> {
    let file = owner_folder.join(EARLIER);
    if file.exists() {
        return Ok(());
    }
    disk::replace_synced(&file, &serde_json::to_vec(&commands(users)).expect("it is plain data"))
}

/// The names whose attributes ask for a conversion, each with its filter.
pub fn converted<'a>(
    repository: &Repository,
    names: impl Iterator<Item = &'a Name>,
) -> Result<HashMap<Name, String>> {
    let names: Vec<u8> = names.flat_map(|name| name.iter().copied().chain([0])).collect();
    let question = ["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding"];
    let output = repository.users().feed(question, &names)?;
    let fields: Vec<_> = output.split(|&byte| byte == 0).collect();
    let applies =
        |answers: &&[&[u8]]| answers.chunks(3).any(|answer| !matches!(answer[2], b"unspecified" | b"unset"));
    Ok(fields
        .chunks_exact(9)
        .filter(applies)
        .map(|answers| (answers[0].to_vec(), folder::text(answers[2])))
        .collect())
}

pub struct Filters<'a> {
    repository: &'a Repository,
    users: &'a UsersRepository,
    converted: HashMap<Name, String>,
    work_tree: TempDir,
}

impl<'a> Filters<'a> {
    pub fn new<'b>(
        repository: &'a Repository,
        users: &'a UsersRepository,
        names: impl Iterator<Item = &'b Name>,
    ) -> Result<Self> {
        let converted = converted(repository, names)?;
        let mut earlier = Vec::<Commands>::new();
        for owner in repository::owners(&repository.folder)? {
            let noted = disk::read(&repository.owner_folder(owner).join(EARLIER))?;
            earlier.extend(noted.map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default()));
        }
        for (key, command) in commands(users) {
            let Some((name, _)) = converted.iter().find(|(_, filter)| *filter == driver(&key)) else {
                continue;
            };
            if command.contains(&*repository.project.to_string_lossy()) {
                return Err(refusal(
                    name,
                    "it runs a program in the checkout, which an agent may have changed",
                ));
            }
            if earlier.iter().any(|earlier| earlier.get(&key) != Some(&command)) {
                return Err(refusal(name, &format!("{key} was set after an agent ran commands in place")));
            }
        }
        Ok(Self { repository, users, converted, work_tree: repository.scratch()? })
    }

    pub fn apply_to(&self, name: &[u8]) -> bool {
        self.converted.contains_key(name)
    }

    /// Writes the file to the user's objects, and returns its id.
    pub fn store(&self, name: &[u8], bytes: &[u8]) -> Result<String> {
        let (mut checkout, work_tree) = (Folder::open(&self.repository.project)?, self.work_tree.path());
        for parent in folder::parents(name).chain([&b""[..]]) {
            let file = folder::join(parent, b".gitattributes");
            if let Some((_, attributes)) = checkout.read(&file)? {
                disk::make_folder(&work_tree.join(path(parent)))?;
                disk::replace(&work_tree.join(path(&file)), &attributes)?;
            }
        }
        // Git would otherwise pass over a filter that fails, and store what that was to take out.
        let required =
            commands(self.users).into_keys().map(|key| format!("filter.{}.required=true", driver(&key)));
        let call = self.repository.git.users(work_tree).settings(required);
        let call = call.variable("GIT_DIR", &self.users.git_folder).variable("GIT_WORK_TREE", work_tree);
        let arguments = ["hash-object", "-w", "--stdin", "--path"].map(OsStr::new);
        let id = call.feed(arguments.into_iter().chain([path(name).as_os_str()]), bytes);
        id.map(|id| git::line(&id))
            .map_err(|error| refusal(name, &format!("away from the checkout, {error}")))
    }
}

fn refusal(name: &[u8], cause: &str) -> Error {
    Error::conflict(format!("the git filter of {} cannot be applied: {cause}", folder::text(name)))
        .hint("integrate into the checkout, and commit the changes yourself")
}
