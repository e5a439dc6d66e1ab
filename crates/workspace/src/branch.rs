//! Turning an agent's changes into a commit in the user's repository.

use std::collections::HashSet;
use std::ffi::OsStr;

use subcontract_core::{Error, Result, Snapshot};

use crate::blob;
use crate::checkout::UsersRepository;
use crate::folder::{self, Folder, Name, path};
use crate::git::{self, Call};
use crate::import::Import;
use crate::merge::{self, Bench};
use crate::repository::{Change, Repository};

impl Repository {
    fn users(&self) -> Call {
        self.git.users(&self.project)
    }

    pub fn branch(&self, name: &str, base: &Snapshot, files: &Snapshot, message: &str) -> Result<String> {
        let reference = self.free_branch(name)?;
        let users = UsersRepository::read(&self.git, &self.project)?;
        let tip = self.resolve(&reference)?;
        let parent = tip.clone().or_else(|| base.head.clone());
        let missing = |commit: &str| {
            Error::conflict(format!("the work started from commit {commit}, which this repository lacks"))
                .hint(format!("fetch that commit, or make the branch {name} where the work should go"))
        };
        let tree_of =
            |commit: &String| self.resolve(&format!("{commit}^{{tree}}"))?.ok_or_else(|| missing(commit));
        let parent_tree = parent.as_ref().map(tree_of).transpose()?;

        let changes = self.changes(base, files)?;
        self.refuse_submodules(&changes, base)?;
        let (tree, conflicts) = self.apply(&users, parent_tree.as_deref(), &changes)?;
        if !conflicts.is_empty() {
            return Err(merge::conflict(&format!("the changes do not apply to branch {name}"), &conflicts)
                .hint("they may build on uncommitted work: integrate them into the checkout instead"));
        }
        let commit = match parent {
            Some(parent) if parent_tree.as_ref() == Some(&tree) => parent,
            parent => {
                let identity =
                    users.missing_identity().into_iter().map(|(key, value)| format!("{key}={value}"));
                let mut arguments = vec!["commit-tree", "--no-gpg-sign", &tree];
                arguments.extend(parent.iter().flat_map(|parent| ["-p", parent]));
                let message = format!("{}\n", message.replace('\0', "").trim());
                git::line(&self.users().settings(identity).feed(arguments, message.as_bytes())?)
            }
        };
        // Naming the old tip makes this fail if the branch has moved meanwhile.
        let old = tip.as_deref().unwrap_or_default();
        self.users().run([
            "update-ref",
            "--no-deref",
            "-m",
            "subcontract integrate",
            &reference,
            &commit,
            old,
        ])?;
        Ok(commit)
    }

    fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.users().ask(["rev-parse", "--verify", "--quiet", revision])
    }

    /// The full name of a branch that may be moved.
    fn free_branch(&self, name: &str) -> Result<String> {
        let reference = format!("refs/heads/{name}");
        let is_valid = !name.starts_with('-')
            && !name.contains('\0')
            && name != "HEAD"
            && self.users().ask(["check-ref-format", "--normalize", &reference])?.as_ref()
                == Some(&reference);
        if !is_valid {
            return Err(Error::usage(format!("`{name}` cannot be the name of a branch")));
        }
        let worktrees = self.users().run(["worktree", "list", "--porcelain", "-z"])?;
        if git::records(&worktrees)
            .any(|record| record.strip_prefix(b"branch ") == Some(reference.as_bytes()))
        {
            return Err(Error::conflict(format!("the branch {name} is checked out"))
                .hint("name another branch, or integrate into the checkout"));
        }
        Ok(reference)
    }

    fn refuse_submodules(&self, changes: &[Change], base: &Snapshot) -> Result<()> {
        let survey = self.survey(base)?;
        let submodules = [&survey.excludes.submodules[..], &survey.empty_submodules].concat();
        let inside: Vec<_> = changes
            .iter()
            .filter(|change| submodules.iter().any(|submodule| folder::is_within(&change.name, submodule)))
            .map(|change| folder::text(&change.name))
            .collect();
        if inside.is_empty() {
            return Ok(());
        }
        Err(merge::conflict("a branch of this repository cannot hold changes in a submodule", &inside)
            .hint("integrate into the checkout instead"))
    }

    /// Merges the changes into `tree`, so that the user's uncommitted lines in the same files stay out.
    fn apply(
        &self,
        users: &UsersRepository,
        tree: Option<&str>,
        changes: &[Change],
    ) -> Result<(String, Vec<String>)> {
        let objects = users.objects();
        let bench = Bench::new(self, &objects, &users.format)?;
        let filtered = self.filtered(changes)?;
        if !filtered.is_empty() {
            self.refuse_changed_filters(users, changes)?;
        }
        let mut import = bench.import()?;
        for (branch, parent) in [("base", None), ("theirs", Some("base"))] {
            let side = |change: &Change| if parent.is_none() { change.old } else { change.new };
            import.commit(branch, parent, tree);
            changes
                .iter()
                .filter(|change| side(change).is_none())
                .for_each(|change| import.delete(&change.name));
            let blobs: Vec<_> =
                changes.iter().filter_map(|change| Some((&change.name, side(change)?))).collect();
            self.read_blobs(&blobs, |name, blob, bytes| {
                let converts = blob.mode != blob::LINK
                    && (filtered.contains(*name)
                        || (has_crlf(bytes) && !self.is_stored_with_crlf(tree, name)));
                self.put(&mut import, name, blob.mode, bytes, converts)
            })?;
        }
        import.commit("ours", Some("base"), tree);
        bench.merge(import)
    }

    /// Snapshots hold files as they are on disk. The user's repository holds them as `git add` would,
    /// by the attributes and filters of the checkout, never by those that the agent wrote.
    fn put(&self, import: &mut Import, name: &[u8], mode: u32, bytes: &[u8], converts: bool) -> Result<()> {
        if converts {
            let arguments = ["hash-object", "-w", "--stdin", "--path"].map(OsStr::new);
            let id = self.users().feed(arguments.into_iter().chain([path(name).as_os_str()]), bytes)?;
            import.link(name, mode, &git::line(&id));
        } else {
            import.write(name, mode, bytes);
        }
        Ok(())
    }

    /// After work in place, or a landing, the checkout's filter may be a script that the agent wrote.
    fn refuse_changed_filters(&self, users: &UsersRepository, changes: &[Change]) -> Result<()> {
        let filters = users.settings.iter().filter(|(key, _)| key.starts_with("filter."));
        let words: HashSet<_> =
            filters.flat_map(|(_, command)| command.split([' ', '/', '"', '\'', ';', '|'])).collect();
        let mut checkout = Folder::open(&self.project)?;
        for Change { name, new, .. } in changes {
            let is_named =
                path(name).file_name().and_then(OsStr::to_str).is_some_and(|it| words.contains(it));
            if let Some(new) = new.filter(|_| is_named)
                && checkout.holds(name, new)?
            {
                return Err(merge::conflict(
                    "committing would run a git filter that the agent changed",
                    &[folder::text(name)],
                )
                .hint("review it, and commit the changes yourself"));
            }
        }
        Ok(())
    }

    fn filtered(&self, changes: &[Change]) -> Result<HashSet<Name>> {
        let names: Vec<u8> =
            changes.iter().flat_map(|change| change.name.iter().copied().chain([0])).collect();
        let question = ["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding"];
        let output = self.users().feed(question, &names)?;
        let fields: Vec<_> = output.split(|&byte| byte == 0).collect();
        let applies = |answer: &&[&[u8]]| !matches!(answer[2], b"unspecified" | b"unset");
        Ok(fields.chunks_exact(3).filter(applies).map(|answer| answer[0].to_vec()).collect())
    }

    /// Git leaves the line ends of such a file alone.
    fn is_stored_with_crlf(&self, tree: Option<&str>, name: &[u8]) -> bool {
        tree.is_some_and(|tree| {
            let object = [tree.as_bytes(), b":", name].concat();
            let arguments = [OsStr::new("cat-file"), OsStr::new("blob"), path(&object).as_os_str()];
            self.users().run(arguments).is_ok_and(|bytes| has_crlf(&bytes))
        })
    }
}

fn has_crlf(bytes: &[u8]) -> bool {
    bytes.windows(2).any(|pair| pair == b"\r\n")
}
