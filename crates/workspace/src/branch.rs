//! Turning an agent's changes into a commit in the user's repository.

mod filters;

use std::collections::BTreeMap;
use std::ffi::OsStr;

use subcontract_core::{Error, Result, Snapshot};

use self::filters::Filters;
pub use self::filters::note_filters;
use crate::blob;
use crate::checkout::UsersRepository;
use crate::folder::{self, FILE_LIMIT, Name, path};
use crate::git::{self, Call};
use crate::merge::{self, Bench};
use crate::repository::{Change, Repository};

/// A commit that has yet to be made.
struct Draft {
    users: UsersRepository,
    reference: String,
    tip: Option<String>,
    parent: Option<String>,
    parent_tree: Option<String>,
    tree: String,
}

impl Repository {
    fn users(&self) -> Call {
        self.git.users(&self.project)
    }

    fn draft(&self, name: &str, base: &Snapshot, files: &Snapshot) -> Result<Draft> {
        let reference = self.free_branch(name)?;
        let users = UsersRepository::read(&self.git, &self.project)?;
        if users.is_rebasing(&reference)? {
            return Err(Error::conflict(format!("the branch {name} is being rebased"))
                .hint("finish or abort the rebase, or name another branch"));
        }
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
        Ok(Draft { users, reference, tip, parent, parent_tree, tree })
    }

    /// The files that the branch would hold. Submodules and filtered files stay as `files` has them.
    pub fn branch_files(&self, name: &str, base: &Snapshot, files: &Snapshot) -> Result<Snapshot> {
        let listed =
            self.users().run(["ls-tree", "-r", "-z", "--long", &self.draft(name, base, files)?.tree])?;
        let entries = git::records(&listed).filter_map(git::words_and_name);
        let stored = BTreeMap::from_iter(entries.map(|([mode, _, id, size], name)| (name, [mode, id, size])));
        let (held, mut import) = (self.files(files)?, self.begin(Some(&files.tree))?);
        let is_submodule = |name| stored.get(name).is_some_and(|[mode, ..]| *mode == "160000");
        held.keys()
            .filter(|name| !stored.contains_key(&name[..]) && !folder::parents(name).any(is_submodule))
            .for_each(|name| import.delete(name));
        let mut differing = Vec::<(Name, u32, &str)>::new();
        for (name, [mode, id, size]) in &stored {
            let mode = u32::from_str_radix(mode, 8).unwrap_or(blob::FILE);
            let is_held = held.get(*name).is_some_and(|blob| (blob.mode, blob.id()) == (mode, id));
            if !is_held && size.parse().is_ok_and(|size: u64| size <= FILE_LIMIT) {
                differing.push((name.to_vec(), mode, id));
            }
        }
        let converted = filters::converted(self, differing.iter().map(|(name, ..)| name))?;
        differing.retain(|(name, ..)| !converted.contains_key(name));
        self.users().read_objects(
            &Vec::from_iter(differing.iter().map(|(.., id)| *id)),
            |place, bytes| {
                import.write(&differing[place].0, differing[place].1, bytes);
                Ok(())
            },
        )?;
        self.finish(import, base.head.clone())
    }

    pub fn branch(&self, name: &str, base: &Snapshot, files: &Snapshot, message: &str) -> Result<String> {
        let Draft { users, reference, tip, parent, parent_tree, tree } = self.draft(name, base, files)?;
        let commit = match parent {
            Some(parent) if parent_tree.as_ref() == Some(&tree) => parent,
            parent => {
                let mut identity = users.missing_identity();
                // Git takes `EMAIL` only where no setting gives an address.
                identity
                    .retain(|(key, _)| *key != "user.email" || self.environment.variable("EMAIL").is_none());
                let identity = identity.into_iter().map(|(key, value)| format!("{key}={value}"));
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
        let filters = Filters::new(self, users, changes.iter().map(|change| &change.name))?;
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
                    && (filters.apply_to(name) || (has_crlf(bytes) && !self.is_stored_with_crlf(tree, name)));
                // Snapshots hold files as they are on disk; the user's repository, as `git add` stores them.
                match converts {
                    true => import.link(name, blob.mode, &filters.store(name, bytes)?),
                    false => import.write(name, blob.mode, bytes),
                }
                Ok(())
            })?;
        }
        import.commit("ours", Some("base"), tree);
        bench.merge(import)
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
