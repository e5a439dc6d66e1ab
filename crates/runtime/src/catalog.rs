use std::path::{Path, PathBuf};
use std::sync::Arc;

use subcontract_config::{Roles, Settings};
use subcontract_core::{Environment, Result};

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
}

impl Runtime {
    /// Roles in `role_folders` win over all others.
    pub(crate) async fn catalog(&self, caller: &Caller, role_folders: Vec<PathBuf>) -> Result<Arc<Catalog>> {
        let (environment, caller) = (Arc::clone(&self.environment), caller.clone());
        let toolbox = Arc::clone(&self.toolbox);
        let load = move || {
            let (project, folder): (&Path, &Path) = (caller.project(), caller.folder());
            let settings = Settings::load(&environment, project)?;
            let roles = Roles::load(&environment, project, folder, &role_folders);
            let instructions = subcontract_config::instructions(project, folder)?;
            Ok(Arc::new(Catalog { environment, caller, settings, roles, instructions, toolbox }))
        };
        blocking(load).await?
    }
}
