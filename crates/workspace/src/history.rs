//! The `.git` that an agent's commands see: a repository of its own, with the user's branches and
//! index, over the user's objects. Once it is in the tree it is the agent's, and we never read it.

mod redact;
pub mod side_work;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use subcontract_core::Result;
use subcontract_sandbox::{Bind, Policy, Tier};

pub use self::redact::histories;
use crate::access::Access;
use crate::checkout::UsersRepository;
use crate::disk::{self, Cannot};
use crate::folder::{self, Folder, Name, path};
use crate::repository::{self, Repository};
use crate::tree::Tree;
use crate::walk::Kind;
use crate::{git, project};

/// The settings that decide how files compare. Others may name a program or hold a token.
const COPIED: [&str; 7] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.symlinks",
    "user.name",
    "user.email",
];

/// Where the agent's git looks for the user's objects, whose real path its tree may cover.
fn side_path(tree: &Tree, root: &[u8]) -> PathBuf {
    tree.owner_folder().join("objects").join(repository::short_digest(root))
}

/// Makes each side path a mount or a link.
pub fn lend_objects(tree: &Tree, tier: Tier, policy: &mut Policy) -> Result<()> {
    for (root, source) in tree.layout.objects.iter().flatten() {
        let (at, source) = (side_path(tree, root), path(source).to_owned());
        disk::remove(&at)?;
        if tier != Tier::Mounts {
            disk::make_folder(disk::folder_of(&at))?;
            symlink(&source, &at).cannot("make", &at)?;
            policy.allow_read.extend([source, disk::folder_of(&at).to_owned()]);
        } else if source.is_dir() {
            policy.binds.push(Bind { source, at, writable: false });
        }
    }
    Ok(())
}

pub fn kept_histories(owner_folder: &Path) -> PathBuf {
    owner_folder.join("history")
}

fn kept_history(tree: &Tree) -> PathBuf {
    kept_histories(tree.owner_folder()).join(tree.layout.start.head.as_deref().unwrap_or("unborn"))
}

/// An agent that has committed gets its repository back when it is continued.
pub fn keep(tree: &Tree) -> Result<()> {
    let mut files = Folder::open(&tree.copy.files())?;
    let has_objects = files.status(b".git/objects")?.is_some_and(|found| found.kind.is_dir())
        && (disk::children(&files.location.join(".git/objects"))?.len() > 2
            || files.status(b".git/logs/HEAD")?.is_some());
    if has_objects {
        disk::remove(&kept_history(tree))?;
        disk::rename(&files.location.join(".git"), &kept_history(tree))?;
    }
    Ok(())
}

/// Gives the tree and each submodule a `.git`, and returns the object folders that those need.
pub fn provide(repository: &Repository, tree: &Tree, access: &Access) -> Result<Vec<(Name, Name)>> {
    let mut files = Folder::open(&tree.copy.files())?;
    let survey = repository.survey(&tree.layout.start)?;
    for name in &survey.empty_submodules {
        // The agent may have put a file there.
        let _ = files.make_folder(name);
    }
    let (mut missing, mut objects) = (Vec::new(), Vec::new());
    for name in &survey.withheld {
        missing.extend(files.status(name)?.is_none().then_some(name));
    }
    let ignored = survey.left_out.iter().filter(|(_, kind)| *kind == Kind::File).map(|(name, _)| name);
    let secrets = Vec::from_iter(ignored.filter(|name| access.hides(name)).cloned());
    for root in [&Name::new()].into_iter().chain(&tree.layout.excludes.submodules) {
        let (work_tree, place) = (repository.project.join(path(root)), folder::join(root, b".git"));
        if !project::is_work_tree(&work_tree) {
            continue;
        }
        let users = UsersRepository::read(&repository.git, &work_tree)?;
        let scratch = repository.scratch()?;
        let folder = scratch.path().join("git");
        let private = Private { repository, users: &users, work_tree: &work_tree, root, access, folder };
        let wanted = if root.is_empty() { &tree.layout.start.head } else { &users.head };
        let missing = missing.iter().filter_map(|name| path(name).strip_prefix(path(root)).ok());
        let (missing, excludes) = (missing.map(folder::name_of).collect(), &tree.layout.excludes.patterns);
        let lent = private.build(&side_path(tree, root), wanted, missing, &secrets, excludes)?;
        objects.push((root.clone(), folder::name_of(&lent)));
        if files.status(&place)?.is_some() {
            continue;
        }
        if root.is_empty() && kept_history(tree).exists() {
            disk::remove(&private.folder)?;
            disk::rename(&kept_history(tree), &private.folder)?;
        }
        let placed = Folder::open(scratch.path())?.move_to(b"git", &mut files, &place);
        // The agent may have replaced a submodule by a file.
        placed
            .or_else(|error| if root.is_empty() { Err(error) } else { Ok(()) })
            .cannot("make", path(&place))?;
    }
    Ok(objects)
}

struct Private<'a> {
    repository: &'a Repository,
    users: &'a UsersRepository,
    work_tree: &'a Path,
    /// Its place in the project.
    root: &'a [u8],
    access: &'a Access,
    folder: PathBuf,
}

impl Private<'_> {
    /// Its work tree is empty, so that git reads nothing of the agent's.
    fn call(&self) -> git::Call {
        self.repository.git.own(&self.folder).variable("GIT_WORK_TREE", self.folder.join("refs/heads"))
    }

    /// Returns the object folder that has to be lent at `objects`.
    fn build(
        &self,
        objects: &Path,
        wanted: &Option<String>,
        missing: Vec<Name>,
        secrets: &[Name],
        excludes: &str,
    ) -> Result<PathBuf> {
        git::initialise(&self.folder, &self.users.format, false)?;
        let alternates = self.folder.join("objects/info/alternates");
        disk::replace(&alternates, &folder::name_of(&self.users.objects()))?;
        disk::replace(&self.folder.join("info/exclude"), excludes.as_bytes())?;
        for name in ["shallow", "info/attributes"] {
            copy(&self.users.common_folder.join(name), &self.folder.join(name))?;
        }
        // A fresh clone may lack the commit that the work started from.
        let head = match wanted {
            Some(commit) if *wanted != self.users.head => self
                .call()
                .ask(["rev-parse", "--verify", "--quiet", &format!("{commit}^{{commit}}")])?
                .or(self.users.head.clone()),
            _ => wanted.clone(),
        };
        self.write_references(head.as_deref())?;
        self.write_index(head.as_deref(), missing)?;
        let lent = self.redact(head.as_deref(), secrets)?;
        disk::replace(&alternates, &folder::name_of(objects))?;
        // Last, so that none of the calls above knows a filter.
        self.write_settings().map(|()| lent)
    }

    fn write_references(&self, head: Option<&str>) -> Result<()> {
        let users = || self.repository.git.users(self.work_tree);
        let branch = users().ask(["symbolic-ref", "--quiet", "HEAD"])?;
        let format = "--format=%(objectname) %(refname)";
        let all = users().run(["for-each-ref", format, "refs/heads", "refs/tags", "refs/remotes"])?;
        let is_current = |line: &&[u8]| {
            git::words(line.trim_ascii_end()).is_some_and(|[_, name]| Some(name) == branch.as_deref())
        };
        let mut packed = all
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| !is_current(line))
            .collect::<Vec<_>>()
            .concat();
        if let Some((branch, head)) = branch.as_ref().zip(head) {
            packed.extend(format!("{head} {branch}\n").as_bytes());
        }
        disk::replace(&self.folder.join("packed-refs"), &packed)?;
        match branch.map(|branch| format!("ref: {branch}")).or(head.map(str::to_owned)) {
            Some(head) => disk::replace(&self.folder.join("HEAD"), format!("{head}\n").as_bytes()),
            None => Ok(()),
        }
    }

    fn write_index(&self, head: Option<&str>, mut missing: Vec<Name>) -> Result<()> {
        if head == self.users.head.as_deref() {
            let is_part = |file: &PathBuf| {
                file.file_name()
                    .is_some_and(|it| it == "index" || it.as_encoded_bytes().starts_with(b"sharedindex."))
            };
            for file in disk::children(&self.users.git_folder)?.into_iter().filter(is_part) {
                copy(&file, &self.folder.join(file.file_name().unwrap_or_default()))?;
            }
        } else if let Some(head) = head {
            self.call().run(["read-tree", head])?;
            let flags = self.repository.git.users(self.work_tree).run(["ls-files", "-z", "-t"])?;
            missing.extend(
                git::records(&flags).filter_map(|record| record.strip_prefix(b"S ")).map(<[u8]>::to_vec),
            );
        }
        if missing.is_empty() {
            return Ok(());
        }
        missing.sort();
        if let Some(head) = head {
            self.unstage(head, &missing)?;
        }
        let listed = self.call().run(["ls-files", "-z", "--stage"])?;
        let merged =
            git::records(&listed).filter_map(git::words_and_name).filter(|([_, _, stage], _)| *stage == "0");
        let names: Vec<_> = merged
            .map(|(_, name)| name)
            .filter(|name| missing.binary_search_by(|it| it[..].cmp(name)).is_ok())
            .collect();
        // Marked so, a file that the tree lacks does not show as deleted.
        self.call().feed(["update-index", "--skip-worktree", "-z", "--stdin"], &names.join(&0)).map(drop)
    }

    /// `git stash` could not bring back a staged change to a file that the tree lacks.
    fn unstage(&self, head: &str, sorted: &[Name]) -> Result<()> {
        let staged = self.call().run(["diff-index", "--cached", "--no-renames", "-z", head])?;
        let mut entries = Vec::new();
        for pair in Vec::from_iter(git::records(&staged)).chunks_exact(2) {
            if let Some([mode, _, id]) = git::words(&pair[0][1..])
                && sorted.binary_search_by(|name| name[..].cmp(pair[1])).is_ok()
            {
                entries.extend([format!("{mode} {id}\t").as_bytes(), pair[1], b"\0"].concat());
            }
        }
        self.call().feed(["update-index", "-z", "--index-info"], &entries).map(drop)
    }

    fn write_settings(&self) -> Result<()> {
        let mut settings = vec![
            ("commit.gpgsign", "false"),
            ("tag.gpgsign", "false"),
            ("core.fsmonitor", "false"),
            ("gc.auto", "0"),
            ("advice.sparseIndexExpanded", "false"),
        ];
        settings.extend(self.users.missing_identity());
        for (key, value) in &self.users.settings {
            match key.strip_prefix("filter.") {
                // A filter may need a key or a server that the sandbox lacks.
                Some(rest) if rest.ends_with(".required") => settings.push((key, "false")),
                Some(_) => settings.push((key, value)),
                None => settings.extend(COPIED.contains(&&key[..]).then_some((&key[..], &value[..]))),
            }
        }
        let quote = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let path = self.folder.join("config");
        let mut config = folder::text(&disk::read(&path)?.unwrap_or_default());
        for (key, value) in settings {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            let section = section
                .split_once('.')
                .map_or(section.to_owned(), |(outer, inner)| format!("{outer} {}", quote(inner)));
            config += &format!("[{section}]\n\t{name} = {}\n", quote(value));
        }
        disk::replace(&path, config.as_bytes())
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    disk::if_present(fs::copy(from, to)).map(drop).cannot("copy", from)
}
