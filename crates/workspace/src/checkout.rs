//! Looking at the user's checkout. Git is only asked questions there, which take no lock.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subcontract_core::{Error, Result, Snapshot, is_secret};

use crate::both::both;
use crate::folder::{self, FILE_LIMIT, Folder, Name, Status, path};
use crate::git::{self, Git};
use crate::listing::Listing;
use crate::repository::Repository;
use crate::walk::{self, Excludes, Kind, Scan};
use crate::{disk, land, project};

/// Git LFS is for assets that would make every snapshot and tree huge; small ones are fixtures.
const LFS_LIMIT: u64 = 1 << 20;

/// One of the user's repositories: the project's, or a submodule's.
pub struct UsersRepository {
    pub git_folder: PathBuf,
    /// Differs from `git_folder` in a linked worktree.
    pub common_folder: PathBuf,
    pub format: String,
    pub head: Option<String>,
    pub settings: BTreeMap<String, String>,
}

impl UsersRepository {
    pub fn read(git: &Git, work_tree: &Path) -> Result<Self> {
        let settings = git.users(work_tree).start(["config", "--list", "-z"])?;
        let questions = "rev-parse --path-format=absolute --git-dir --git-common-dir --show-object-format \
                         --verify --quiet HEAD";
        let answers =
            git.users(work_tree).start(questions.split(' ')).and_then(|it| git::finish(it, &[0, 1]));
        let settings = git::finish(settings, &[0]);
        let answers = answers?;
        let lines: Vec<_> = answers.split(|&byte| byte == b'\n').collect();
        let [git_folder, common_folder, format, head, ..] = lines[..] else {
            return Err(Error::system(format!("git cannot find the repository of {}", work_tree.display())));
        };
        let setting = |record| {
            let record = folder::text(record);
            let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
            (key.to_owned(), value.to_owned())
        };
        Ok(Self {
            git_folder: path(git_folder).to_owned(),
            common_folder: path(common_folder).to_owned(),
            format: folder::text(format),
            head: (!head.is_empty()).then(|| folder::text(head)),
            settings: git::records(&settings?).map(setting).collect(),
        })
    }

    pub fn objects(&self) -> PathBuf {
        self.common_folder.join("objects")
    }

    fn is_on(&self, key: &str) -> bool {
        self.settings.get(key).is_some_and(|value| {
            ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
        })
    }

    /// Whether a work tree is rebasing the branch. Its HEAD is detached meanwhile, and
    /// `git rebase --abort` would drop a commit that was added to the branch.
    pub fn is_rebasing(&self, reference: &str) -> Result<bool> {
        let mut folders = disk::children(&self.common_folder.join("worktrees"))?;
        folders.push(self.common_folder.clone());
        let files =
            |folder: PathBuf| ["rebase-merge", "rebase-apply"].map(|it| folder.join(it).join("head-name"));
        let mut names = folders.into_iter().flat_map(files).filter_map(|file| std::fs::read(file).ok());
        Ok(names.any(|name| git::line(&name) == reference))
    }

    /// What a commit needs where the user has given no name or address.
    pub fn missing_identity(&self) -> Vec<(&'static str, &'static str)> {
        let identity = [("user.name", git::NAME), ("user.email", git::EMAIL)];
        identity.into_iter().filter(|(key, _)| !self.settings.contains_key(*key)).collect()
    }
}

/// What the checkout holds besides the files of a snapshot.
#[derive(Default)]
pub struct Survey {
    pub head: Option<String>,
    pub excludes: Excludes,
    /// Submodules that are not initialised.
    pub empty_submodules: Vec<Name>,
    pub left_out: Vec<(Name, Kind)>,
    /// Tracked files that a tree may lack: secrets, and those over the limit.
    pub withheld: Vec<Name>,
}

#[derive(Default)]
struct Tracked {
    files: Vec<Name>,
    in_lfs: HashSet<Name>,
}

impl Repository {
    /// The user's present files. Those in `written` are taken even if they are ignored.
    pub fn snapshot(&self, written: &[Name]) -> Result<Snapshot> {
        if let Some(remote) = self.remote.get().filter(|remote| remote.is_stand_in) {
            return Err(remote.no_checkout());
        }
        let _landing = land::settle(self)?;
        let mut checkout = Folder::open(&self.project)?;
        let ((survey, scan), listing) =
            both(|| self.look(&mut checkout, written), || Listing::load(&self.checkout_listing()))?;
        let snapshot =
            listing.unwrap_or_default().record(self, &mut checkout, &scan, &[], &self.checkout_listing())?;
        let head = survey.head.clone();
        *self.survey.lock().expect("no holder panics") = Some((snapshot.tree.clone(), Arc::new(survey)));
        Ok(Snapshot { head, ..snapshot })
    }

    pub fn checkout_listing(&self) -> PathBuf {
        self.folder.join("listing")
    }

    /// Agents that start from one snapshot share one look at the checkout.
    pub fn survey(&self, start: &Snapshot) -> Result<Arc<Survey>> {
        let mut last = self.survey.lock().expect("no holder panics");
        if let Some((_, survey)) = last.as_ref().filter(|(tree, _)| *tree == start.tree) {
            return Ok(survey.clone());
        }
        let (survey, _) = self.look(&mut Folder::open(&self.project)?, &[])?;
        Ok(last.insert((start.tree.clone(), Arc::new(survey))).1.clone())
    }

    /// Our own folders, where they lie inside the project.
    pub fn own_folders(&self) -> Vec<Name> {
        let inside = |folder: &PathBuf| {
            Some(folder::name_of(folder.canonicalize().ok()?.strip_prefix(&self.project).ok()?))
        };
        let folders = [&self.environment.state_folder, &self.environment.config_folder];
        folders.into_iter().filter_map(inside).filter(|name| !name.is_empty()).collect()
    }

    fn look(&self, checkout: &mut Folder, written: &[Name]) -> Result<(Survey, Scan)> {
        let (mut survey, mut tracked) = (Survey::default(), Tracked::default());
        if project::is_work_tree(&self.project) {
            let users = self.list_tracked(checkout, b"", &mut survey, &mut tracked)?;
            survey.excludes.patterns = self.exclude_patterns(&users);
            survey.excludes.ignore_case = users.is_on("core.ignorecase");
            survey.head = users.head;
        }
        let own = self.own_folders();
        survey.excludes.patterns.extend(own.iter().map(|own| format!("\n/{}", folder::text(own))));
        let mut scan = walk::scan(checkout, &survey.excludes, tracked.files.iter().chain(written), &own)?;
        let is_too_large = |(name, status): &mut (Name, Status)| {
            status.size > LFS_LIMIT && (status.size > FILE_LIMIT || tracked.in_lfs.contains(name))
        };
        for (name, _) in scan.files.extract_if(.., is_too_large) {
            survey.withheld.push(name.clone());
            scan.left_out.push((name, Kind::File));
        }
        survey.withheld.extend(tracked.files.into_iter().filter(|name| is_secret(path(name))));
        survey.left_out = std::mem::take(&mut scan.left_out);
        survey.left_out.retain(|(name, _)| !own.iter().any(|own| folder::is_within(name, own)));
        Ok((survey, scan))
    }

    fn list_tracked(
        &self,
        checkout: &mut Folder,
        root: &[u8],
        survey: &mut Survey,
        tracked: &mut Tracked,
    ) -> Result<UsersRepository> {
        let work_tree = self.project.join(path(root));
        let index = self.git.users(&work_tree).start([
            "ls-files",
            "-z",
            "--sparse",
            "--format=%(objectmode)\t%(path)",
        ])?;
        let users = UsersRepository::read(&self.git, &work_tree);
        let index = git::finish(index, &[0]);
        let (users, index) = (users?, index?);
        if users.common_folder.join("lfs").exists() {
            let in_lfs = self.git.users(&work_tree).run(["ls-files", "-z", ":(attr:filter=lfs)"])?;
            tracked.in_lfs.extend(git::records(&in_lfs).map(|name| folder::join(root, name)));
        }
        for ([mode], name) in git::records(&index).filter_map(git::words_and_name) {
            let name = folder::join(root, name);
            if mode != "160000" {
                tracked.files.push(name);
            } else if checkout.status(&folder::join(&name, b".git"))?.is_none() {
                survey.empty_submodules.push(name);
            } else if !survey.excludes.submodules.contains(&name) {
                survey.excludes.submodules.push(name.clone());
                self.list_tracked(checkout, &name, survey, tracked)?;
            }
        }
        Ok(users)
    }

    fn exclude_patterns(&self, users: &UsersRepository) -> String {
        let home = &self.environment.home;
        let global = match users.settings.get("core.excludesfile") {
            Some(file) => {
                file.strip_prefix("~/").map_or_else(|| self.project.join(file), |file| home.join(file))
            }
            None => {
                let config = self.environment.variable("XDG_CONFIG_HOME");
                config.map_or_else(|| home.join(".config"), PathBuf::from).join("git/ignore")
            }
        };
        // Git also goes on without an exclude file that it cannot read.
        let read = |file: PathBuf| folder::text(&disk::read(&file).ok().flatten().unwrap_or_default());
        [global, users.common_folder.join("info/exclude")].map(read).join("\n")
    }
}
