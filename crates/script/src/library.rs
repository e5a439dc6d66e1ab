//! Saved workflows: the project's, the user's and the built-in ones.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use subcontract_core::{Context, Environment, Error, Result};

use crate::Script;

const BUILT_IN: [(&str, &str); 5] = [
    ("adversarial-review", include_str!("../workflows/adversarial-review.js")),
    ("code-review", include_str!("../workflows/code-review.js")),
    ("codebase-audit", include_str!("../workflows/codebase-audit.js")),
    ("deep-research", include_str!("../workflows/deep-research.js")),
    ("multi-perspective", include_str!("../workflows/multi-perspective.js")),
];

/// The methods that find scripts block.
#[derive(Clone, Debug)]
pub struct Library {
    project: PathBuf,
    /// The first that has a name wins.
    folders: Vec<PathBuf>,
    /// Where the project was when the run was started, which may have been on another machine.
    first_place: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Saved {
    pub name: String,
    /// `None` for a built-in.
    pub path: Option<PathBuf>,
    /// A broken file is listed with its error.
    pub script: Result<Script>,
}

impl Library {
    /// `folder` is where the command was started, at or below `project`.
    pub fn new(environment: &Environment, project: &Path, folder: &Path) -> Self {
        let between = folder.ancestors().take_while(|above| above.starts_with(project) && *above != project);
        let mut folders: Vec<PathBuf> = between
            .chain([project])
            .flat_map(|above| [above.join(".subcontract/workflows"), above.join(".claude/workflows")])
            .collect();
        folders.push(environment.config_folder.join("workflows"));
        folders.push(environment.home.join(".claude/workflows"));
        Self { project: project.to_owned(), folders, first_place: project.to_owned() }
    }

    #[must_use]
    pub fn moved_from(self, first_place: &Path) -> Self {
        Self { first_place: first_place.to_owned(), ..self }
    }

    /// Where a path of the run's start leads now.
    pub fn present_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.first_place).map_or_else(|_| path.to_owned(), |rest| self.project.join(rest))
    }

    /// By name, without those that a nearer one hides.
    pub fn list(&self) -> Vec<Saved> {
        let mut names = HashSet::new();
        let mut saved: Vec<Saved> =
            self.all().filter(|saved| names.insert(saved.name.to_lowercase())).collect();
        saved.sort_by(|left, right| left.name.cmp(&right.name));
        saved
    }

    /// What a user typed: a file, from `cwd`, or else a name.
    pub fn find(&self, file_or_name: &str, cwd: &Path) -> Result<Script> {
        let path = cwd.join(file_or_name);
        if file_or_name.contains('/') || is_script(&path) {
            return Script::read(file_or_name, &path);
        }
        self.named(file_or_name).or_else(|error| match path.is_file() {
            true => Script::read(file_or_name, &path),
            false => Err(error),
        })
    }

    /// A workflow answers to the name in its `meta` and to its file's.
    pub fn named(&self, name: &str) -> Result<Script> {
        let name = name.trim();
        let answers = |saved: &Saved| {
            saved.name.eq_ignore_ascii_case(name)
                || saved.path.as_deref().is_some_and(|path| stem(path).eq_ignore_ascii_case(name))
        };
        self.all().find(answers).map(|saved| saved.script).unwrap_or_else(|| {
            let names: Vec<String> = self.list().into_iter().map(|saved| saved.name).collect();
            Err(Error::usage(format!("no workflow is named `{name}`"))
                .hint(format!("use one of: {}", names.join(", "))))
        })
    }

    /// A path that `caller` gave. Scripts read no files, so it must lead to a script, in a place for scripts.
    pub(crate) fn nested(&self, file: &str, cwd: &Path, caller: &Script) -> Result<Script> {
        let cwd = &*self.present_path(cwd);
        let beside = caller.path().and_then(Path::parent);
        let places: Vec<PathBuf> = (self.folders.iter().map(PathBuf::as_path))
            .chain([self.project.as_path()])
            .chain(beside)
            .filter_map(|place| place.canonicalize().ok())
            .collect();
        let mut found =
            [cwd].into_iter().chain(beside).filter_map(|from| from.join(file).canonicalize().ok());
        let path = found
            .find(|path| is_script(path) && places.iter().any(|place| path.starts_with(place)))
            .ok_or(
                "there is no such .js file in the project, beside this script or among the saved workflows",
            )
            .or_usage(|| format!("cannot run {file}"))?;
        Script::read(file, &path)
    }

    fn all(&self) -> impl Iterator<Item = Saved> {
        let files = self.folders.iter().flat_map(|folder| scripts_in(folder)).map(|path| {
            let script =
                Script::read(path.strip_prefix(&self.project).unwrap_or(&path).to_string_lossy(), &path);
            let name = script.as_ref().map_or_else(|_| stem(&path), |script| script.meta().name.clone());
            Saved { name, path: Some(path), script }
        });
        files.chain(BUILT_IN.iter().map(|(name, source)| Saved {
            name: (*name).to_owned(),
            path: None,
            script: Script::parse(format!("{name}.js"), None, source),
        }))
    }
}

fn scripts_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| is_script(path)).collect();
    paths.sort();
    paths
}

fn is_script(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("js") || ending.eq_ignore_ascii_case("mjs"))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
