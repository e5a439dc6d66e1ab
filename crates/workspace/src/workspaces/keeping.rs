//! What is held for each owner, and freeing it.

use std::path::{Path, PathBuf};

use subcontract_core::{Id, Result};

use super::Workspaces;
use crate::kept::Kept;
use crate::{disk, history, policy, repository};

impl Workspaces {
    /// The agent's next workspace gets a repository that is like the user's again.
    pub async fn forget_commits(&self, project: &Path, owner: Id) -> Result<()> {
        let folder = repository::owner_folder(&self.environment, project, owner);
        let histories = history::kept_histories(&folder);
        if histories.exists() && !history::side_work::names(&folder).is_empty() {
            disk::make_folder(&history::side_work::set_aside(&folder))?;
            return disk::rename(
                &histories,
                &history::side_work::set_aside(&folder).join(disk::random_name()),
            );
        }
        self.throw(histories).await
    }

    pub async fn forget_kept(&self, project: &Path, owner: Id) -> Result<()> {
        self.throw(self.kept_folder(project, owner)).await
    }

    /// Drops the owner's tree, kept files and claims.
    pub async fn discard(&self, project: &Path, owner: Id) -> Result<()> {
        let (environment, project) = (self.environment.clone(), project.to_owned());
        self.blocking(move || repository::discard(&environment, &project, owner)).await
    }

    pub async fn forget_temp(&self, root: Id) -> Result<()> {
        self.throw(policy::temp_folder(&self.environment, root)).await
    }

    async fn throw(&self, folder: PathBuf) -> Result<()> {
        let trash = repository::trash(&self.environment);
        self.blocking(move || trash.throw(&folder)).await
    }

    async fn projects(&self) -> Result<Vec<PathBuf>> {
        let all = repository::projects(&self.environment);
        let project_of = |folder: &PathBuf| repository::project_of(folder).transpose();
        self.blocking(move || disk::children(&all)?.iter().filter_map(project_of).collect()).await
    }

    /// Who holds anything, with the project.
    pub async fn owners(&self) -> Result<Vec<(PathBuf, Id)>> {
        let mut all = Vec::new();
        for project in self.projects().await? {
            let folder = repository::folder(&self.environment, &project);
            let owners = self.blocking(move || repository::owners(&folder)).await?;
            all.extend(owners.into_iter().map(|owner| (project.clone(), owner)));
        }
        Ok(all)
    }

    /// Frees what nobody owns or uses, and returns its bytes.
    pub async fn gc(&self) -> Result<u64> {
        self.shared_copies.release_idle();
        let trash = repository::trash(&self.environment);
        let mut freed = self
            .blocking(move || {
                let size = disk::size(&trash.0);
                trash.empty().map(|()| size)
            })
            .await?;
        for project in self.projects().await? {
            let repository = self.repository(&project).await?;
            freed += self.blocking(move || repository.collect()).await?;
        }
        Ok(freed)
    }

    /// Where the files that `Workspace::close` names are.
    pub fn kept_folder(&self, project: &Path, owner: Id) -> PathBuf {
        Kept::of(&repository::owner_folder(&self.environment, project, owner)).0
    }
}
