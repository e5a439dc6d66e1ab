//! Who is asking, and which agents are theirs.

use std::path::{Path, PathBuf};

use subcontract_core::{Context, Contract, Error, Id, Result};
use subcontract_store::{Agent, Filter, Identity, Tx};
use subcontract_workspace::{Project, Remote};

use crate::Runtime;

const MAX_NAME_BYTES: usize = 128;
const MAX_IDS: usize = 10_000;

/// Where a request comes from. A caller with no session is the user.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Its name in the store: its remote's URL, or else its root.
    pub(crate) project: String,
    pub(crate) root: PathBuf,
    pub(crate) is_git: bool,
    pub(crate) folder: PathBuf,
    /// Empty for the user.
    pub(crate) session: String,
    pub(crate) is_confined: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Look,
    /// Build on it, without changing it.
    Fork,
    Act,
}

impl Caller {
    /// The project is the git work tree that holds `folder`, or else the folder itself.
    pub fn new(folder: &Path, session: Option<&str>) -> Result<Self> {
        let folder =
            folder.canonicalize().or_usage(|| format!("cannot use the folder {}", folder.display()))?;
        let Project { root, is_git } = Project::discover(&folder)?;
        let project = root.to_str().filter(|_| folder.to_str().is_some()).map(str::to_owned);
        let project =
            project.ok_or_else(|| Error::usage(format!("the path {} is not UTF-8", folder.display())))?;
        let session = session.map(|name| checked_name("session", name)).transpose()?.unwrap_or_default();
        Ok(Self { project, root, is_git, folder, session, is_confined: false })
    }

    /// The same caller, but even as the user it cannot look into other projects.
    #[must_use]
    pub fn confined(self) -> Self {
        Self { is_confined: true, ..self }
    }

    pub(crate) fn sees_all_projects(&self) -> bool {
        self.session.is_empty() && !self.is_confined
    }

    /// The same project, from another of its folders or as another session.
    #[doc(hidden)]
    pub fn beside(&self, folder: &Path, session: Option<&str>) -> Result<Self> {
        let other = Self::new(folder, session)?;
        Ok(if other.root == self.root { Self { project: self.project.clone(), ..other } } else { other })
    }

    #[doc(hidden)]
    pub fn shares_project_with(&self, other: &Self) -> bool {
        self.project == other.project
    }

    /// The caller on whose behalf an agent works.
    pub(crate) fn of(agent: &Identity, contract: &Contract) -> Result<Self> {
        let (folder, is_git) = (contract.start_folder(), Project::discover(&contract.project)?.is_git);
        Ok(Self {
            project: agent.project.clone(),
            root: contract.project.clone(),
            is_git,
            folder,
            session: agent.session.clone(),
            is_confined: false,
        })
    }

    /// Selects what is the caller's.
    pub(crate) fn filter(&self) -> Filter {
        Filter { project: Some(self.project.clone()), session: self.session(), ..Filter::default() }
    }

    /// A scope may be given as an absolute path, also through a link, as `$PWD` often is.
    pub(crate) fn glob_from_root(&self, glob: &str) -> String {
        if let Some(excluded) = glob.strip_prefix('!').filter(|excluded| excluded.starts_with('/')) {
            return format!("!{}", self.glob_from_root(excluded));
        }
        let ends =
            glob.match_indices('/').map(|(end, _)| end).chain([glob.len()]).filter(|_| glob.starts_with('/'));
        let folders = ends.skip(1).map_while(|end| Some((Path::new(&glob[..end]).canonicalize().ok()?, end)));
        let mut inside = folders.filter_map(|(folder, end)| {
            let rest = folder.to_str()?.strip_prefix(self.root.to_str()?)?;
            (rest.is_empty() || rest.starts_with('/')).then(|| format!(".{rest}{}", &glob[end..]))
        });
        inside.next().unwrap_or_else(|| glob.to_owned())
    }

    /// The project's root.
    pub fn project(&self) -> &Path {
        &self.root
    }

    /// Where its agents start, and its relative paths begin.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `None` for the user.
    pub fn session(&self) -> Option<String> {
        Some(self.session.clone()).filter(|session| !session.is_empty())
    }

    pub(crate) fn find(&self, tx: &Tx, prefix: &str, access: Access) -> Result<Agent> {
        let agent = only(tx.agents_with_prefix(&id_prefix(prefix)?)?, "agent or run", prefix, "list --all")?;
        self.check(tx, &agent, access)?;
        Ok(agent)
    }

    pub(crate) fn check(&self, tx: &Tx, agent: &Agent, access: Access) -> Result<()> {
        let is_user = self.session.is_empty();
        // One that was started before the project had its remote is known by the path.
        let is_of_project = agent.project == self.project || Path::new(&agent.project) == self.root;
        let may_look = self.sees_all_projects() && access == Access::Look;
        if !is_of_project && !may_look {
            return Err(Error::conflict(format!("{} belongs to another project", agent.id)).hint(
                match Remote::names(&agent.project) {
                    true => format!("run the command in a clone of {}", agent.project),
                    false => format!("run the command in {}", agent.project),
                },
            ));
        }
        if is_user || agent.session == self.session {
            return Ok(());
        }
        let is_inherited = tx.session_lineage(&self.project, &self.session)?.contains(&agent.session);
        match (is_inherited, access) {
            (true, Access::Look | Access::Fork) => Ok(()),
            (true, Access::Act) => Err(Error::conflict(format!(
                "{} belongs to the ancestor session {}",
                agent.id, agent.session
            ))
            .hint("`continue` gives this session its own fork of it")),
            (false, _) => {
                Err(Error::conflict(format!("{} does not belong to the session {}", agent.id, self.session))
                    .hint("a session may use its own agents and those of its ancestors"))
            }
        }
    }

    /// Refuses new work for a session that is being deleted.
    pub(crate) fn enter_session(&self, tx: &Tx) -> Result<()> {
        if !self.session.is_empty() && tx.open_session(&self.project, &self.session)?.deleting {
            return Err(Error::conflict(format!("the session {} is being deleted", self.session))
                .hint(format!("finish that with `subcontract session delete {}`", self.session)));
        }
        Ok(())
    }
}

impl Runtime {
    pub(crate) async fn find(&self, caller: &Caller, prefix: &str, access: Access) -> Result<Agent> {
        let (caller, prefix) = (caller.clone(), prefix.to_owned());
        self.store.read(move |tx| caller.find(tx, &prefix, access)).await
    }

    /// All of them, each once, or an error before anything is done.
    pub(crate) async fn find_all(
        &self,
        caller: &Caller,
        prefixes: &[String],
        access: Access,
    ) -> Result<Vec<Id>> {
        if prefixes.len() > MAX_IDS {
            return Err(Error::usage(format!("one request takes at most {MAX_IDS} ids")).hint("split it"));
        }
        let mut ids = Vec::new();
        for prefix in prefixes {
            let id = self.find(caller, prefix, access).await?.id;
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        Ok(ids)
    }
}

pub(crate) fn id_prefix(text: &str) -> Result<String> {
    let prefix = text.trim().to_ascii_lowercase();
    if prefix.is_empty() {
        return Err(Error::usage("the id is empty").hint("`subcontract list` shows the ids"));
    }
    Ok(prefix)
}

/// The one match of a prefix. `listing` is the command that shows the candidates.
pub(crate) fn only<T>(mut found: Vec<T>, noun: &str, prefix: &str, listing: &str) -> Result<T> {
    let hint = format!("`subcontract {listing}` shows the ids");
    match found.pop() {
        Some(one) if found.is_empty() => Ok(one),
        Some(_) => {
            Err(Error::usage(format!("more than one {noun} has an id that starts with `{prefix}`"))
                .hint(hint))
        }
        None => Err(Error::usage(format!("there is no {noun} with the id `{prefix}`")).hint(hint)),
    }
}

/// For sessions, councils, seats, locks, tags and the like.
pub(crate) fn checked_name(noun: &str, name: &str) -> Result<String> {
    let name = name.trim();
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|letter| letter.is_alphanumeric() || "-_.:@=".contains(letter));
    if !is_plain || name.len() > MAX_NAME_BYTES {
        return Err(Error::usage(format!(
            "`{}` is not a valid {noun} name",
            subcontract_core::text::head(name, 200)
        ))
        .hint(format!(
            "start with a letter or digit, and use up to {MAX_NAME_BYTES} letters, digits and `-_.:@=`"
        )));
    }
    Ok(name.to_owned())
}
