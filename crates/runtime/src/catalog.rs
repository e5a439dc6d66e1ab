use std::path::{Path, PathBuf};
use std::sync::Arc;

use subcontract_config::{Roles, Settings};
use subcontract_core::{Contract, Environment, Result};
use subcontract_store::Identity;
use subcontract_workspace::{Remote, View};

use crate::runtime::blocking;
use crate::toolbox::Toolbox;
use crate::{Caller, Runtime};

/// What the user's and the project's files say, at one moment.
pub(crate) struct Catalog {
    pub environment: Arc<Environment>,
    pub caller: Caller,
    pub settings: Settings,
    pub roles: Roles,
    pub instructions: Option<String>,
    pub toolbox: Arc<Toolbox>,
    /// A copy of the project's files, on a machine that has no checkout.
    files: Option<Arc<View>>,
}

impl Catalog {
    /// Where the project's root and the caller's folder can be read.
    pub fn places(&self) -> (PathBuf, PathBuf) {
        places(&self.caller, self.files.as_deref())
    }
}

fn places(caller: &Caller, files: Option<&View>) -> (PathBuf, PathBuf) {
    let root = files.map_or(caller.project(), |files| &files.project.location);
    let inside = caller.folder().strip_prefix(caller.project()).unwrap_or(Path::new(""));
    (root.to_owned(), root.components().chain(inside.components()).collect())
}

impl Runtime {
    /// Roles in `role_folders` win over all others.
    pub(crate) async fn catalog(&self, caller: &Caller, role_folders: Vec<PathBuf>) -> Result<Arc<Catalog>> {
        self.load_catalog(caller.clone(), None, role_folders).await
    }

    /// For the agent's children.
    pub(crate) async fn catalog_of(
        &self,
        agent: &Identity,
        contract: &Arc<Contract>,
        role_folders: Vec<PathBuf>,
    ) -> Result<Arc<Catalog>> {
        let files = Box::pin(self.stand_in_files(agent.root, contract)).await?;
        self.load_catalog(Caller::of(agent, contract)?, files, role_folders).await
    }

    async fn load_catalog(
        &self,
        caller: Caller,
        files: Option<Arc<View>>,
        role_folders: Vec<PathBuf>,
    ) -> Result<Arc<Catalog>> {
        let (environment, toolbox) = (Arc::clone(&self.environment), Arc::clone(&self.toolbox));
        let is_for_fleet =
            self.fleet().is_some() && self.station.get().is_none() && Remote::names(&caller.project);
        let load = move || {
            let (project, folder) = places(&caller, files.as_deref());
            let mut settings = Settings::load(&environment, &project)?;
            settings.keys_are_elsewhere = is_for_fleet;
            let roles = Roles::load(&environment, &project, &folder, &role_folders);
            let instructions = subcontract_config::instructions(&project, &folder)?;
            Ok(Arc::new(Catalog { environment, caller, settings, roles, instructions, toolbox, files }))
        };
        blocking(load).await?
    }
}
