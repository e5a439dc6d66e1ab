//! Which of the checkout's ignored and secret files one agent is given.

use std::path::Path;

use ignore::gitignore::Gitignore;
use serde::{Deserialize, Serialize};
use subcontract_core::{Contract, Result, is_secret};

use crate::checkout::Survey;
use crate::folder::{self, Folder, Name, path};
use crate::repository::Repository;
use crate::walk::{self, Kind};

pub struct Access {
    /// `[workspace] include`, in gitignore syntax.
    patterns: Vec<String>,
    included: Gitignore,
    /// What `--allow-read` and `--allow-write` name inside the project.
    allowed: Vec<Name>,
}

/// Something of the checkout that no snapshot holds, which an agent gets a private copy of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loan {
    pub name: Name,
    pub kind: Kind,
}

impl Loan {
    pub fn is_folder(&self) -> bool {
        self.kind != Kind::File
    }
}

impl Access {
    pub fn new(contract: &Contract) -> Self {
        let pattern = |pattern: &String| match pattern.trim().strip_prefix("./") {
            Some(rest) => format!("/{rest}"),
            None => pattern.trim().to_owned(),
        };
        let patterns: Vec<_> = contract.workspace.include.iter().map(pattern).collect();
        let allowed = contract.authority.allow_read.iter().chain(&contract.authority.allow_write);
        let allowed = allowed.filter_map(|allowed| allowed.strip_prefix(&contract.project).ok());
        let included = walk::matcher(&patterns.join("\n"), false);
        Self { patterns, included, allowed: allowed.map(folder::name_of).collect() }
    }

    /// Equal for agents that are given the same.
    pub fn key(contract: &Contract) -> String {
        format!(
            "{:?}",
            (&contract.workspace.include, &contract.authority.allow_read, &contract.authority.allow_write)
        )
    }

    /// Equal for agents from whom the same files are hidden.
    pub fn rules(&self) -> impl std::fmt::Debug {
        (&self.patterns, &self.allowed)
    }

    fn grants(&self, name: &[u8], is_folder: bool) -> bool {
        self.allowed.iter().any(|allowed| folder::is_within(name, allowed))
            || self.included.matched_path_or_any_parents(path(name), is_folder).is_ignore()
    }

    pub fn hides(&self, name: &[u8]) -> bool {
        is_secret(path(name)) && !self.grants(name, false)
    }

    pub fn loans(&self, repository: &Repository, survey: &Survey) -> Result<Vec<Loan>> {
        let mut checkout = Folder::open(&repository.project)?;
        // The survey stops at an ignored folder, so what is named inside one is looked up.
        let named = self.patterns.iter().map(|pattern| pattern.trim_matches('/').as_bytes());
        let named: Vec<_> = named.chain(self.allowed.iter().map(Vec::as_slice)).collect();
        let mut loans = Vec::new();
        for (name, kind) in survey.left_out.iter().filter(|(_, kind)| *kind != Kind::Git) {
            let is_linked_dependencies = || {
                path(name).file_name().is_some_and(|last| last == "node_modules" || last == ".venv")
                    && repository.project.join(path(name)).is_symlink()
            };
            let names = if *kind == Kind::Dependencies
                || self.grants(name, *kind != Kind::File)
                || is_linked_dependencies()
            {
                vec![&name[..]]
            } else {
                named
                    .iter()
                    .copied()
                    .filter(|inner| inner != name && is_plainly_within(inner, name))
                    .collect()
            };
            for name in names {
                let kind = match checkout.status(name)?.map(|found| found.kind) {
                    Some(found) if found.is_dir() && *kind == Kind::Dependencies => Kind::Dependencies,
                    Some(found) if found.is_dir() => Kind::Folder,
                    Some(found) if found.is_file() || found.is_symlink() => Kind::File,
                    _ => continue,
                };
                loans.push(Loan { name: name.to_vec(), kind });
            }
        }
        loans.sort_by(|one, other| path(&one.name).cmp(path(&other.name)));
        loans.dedup_by(|inner, outer| folder::is_within(&inner.name, &outer.name));
        let own = repository.own_folders();
        loans.retain(|loan| !own.iter().any(|own| folder::is_within(own, &loan.name)));
        Ok(loans)
    }
}

fn is_plainly_within(name: &[u8], folder: &[u8]) -> bool {
    folder::is_within(name, folder) && !path(name).iter().any(|part| part == Path::new(".."))
}
