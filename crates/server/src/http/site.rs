//! The projects that are served, and which of them a request is for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use subcontract_core::{Error, ErrorKind, Id, Result, text};
use subcontract_runtime::Bounded;

use super::Token;
use super::output::Failure;

pub struct Site {
    pub projects: Vec<Bounded>,
    pub token: Token,
    pub hosts: Vec<String>,
    /// Each request that changes something holds this for reading.
    pub changing: Arc<tokio::sync::RwLock<()>>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct Whose {
    /// A folder of a project that is served. By default, the one that the server was started in.
    pub project: Option<PathBuf>,
    /// Act as this session, which owns its agents. By default, the server's session, or the user.
    pub session: Option<String>,
}

impl Whose {
    pub fn or(self, other: Self) -> Self {
        Self { project: self.project.or(other.project), session: self.session.or(other.session) }
    }
}

impl Site {
    pub fn caller(&self, whose: &Whose) -> Result<Bounded, Failure> {
        let (served, folder) = match &whose.project {
            Some(path) => self.served(path)?,
            None => (&self.projects[0], self.projects[0].caller.folder().to_owned()),
        };
        as_session(served, &folder, whose.session.as_deref())
    }

    /// The agent or run, with the caller in whose project it is.
    pub async fn find(&self, whose: &Whose, id: &str) -> Result<(Bounded, Id), Failure> {
        let callers = match &whose.project {
            Some(_) => vec![self.caller(whose)?],
            None => Result::<_, Failure>::from_iter(
                self.projects
                    .iter()
                    .map(|served| as_session(served, served.caller.folder(), whose.session.as_deref())),
            )?,
        };
        for bounded in callers {
            match bounded.runtime.id(&bounded.caller, id).await {
                Ok(id) => return Ok((bounded, id)),
                // Another project's or session's, which this caller is not told of.
                Err(error) if error.kind == ErrorKind::Conflict => {}
                Err(error) => return Err(Failure::not_found(error)),
            }
        }
        Err(Failure::not_found(
            Error::usage(format!("`{id}` is no agent or run of the served projects and this session"))
                .hint("`serve --project DIR` serves a further project"),
        ))
    }

    fn served(&self, path: &Path) -> Result<(&Bounded, PathBuf), Failure> {
        let folder = self.projects[0].caller.folder().join(path).canonicalize().ok();
        let found = folder.filter(|folder| folder.is_dir()).and_then(|folder| {
            let holders = self.projects.iter().filter(|served| folder.starts_with(served.caller.project()));
            Some((holders.max_by_key(|served| served.caller.project().components().count())?, folder))
        });
        found.ok_or_else(|| not_served(path))
    }
}

fn as_session(served: &Bounded, folder: &Path, session: Option<&str>) -> Result<Bounded, Failure> {
    let fixed = served.caller.session();
    if let Some(fixed) = fixed.as_deref().filter(|fixed| session.is_some_and(|asked| asked.trim() != *fixed))
    {
        let error = Error::usage(format!("this server acts only as the session {fixed}"));
        return Err(Failure(StatusCode::FORBIDDEN, error));
    }
    if session.is_none() && folder == served.caller.folder() {
        return Ok(served.clone());
    }
    let caller = served.caller.beside(folder, session.or(fixed.as_deref()))?.confined();
    // A repository inside a served one is a project of its own.
    if caller.project() != served.caller.project() {
        return Err(not_served(folder));
    }
    let mut bounded = served.clone();
    bounded.caller = caller;
    Ok(bounded)
}

fn not_served(path: &Path) -> Failure {
    let error =
        Error::usage(format!("{} is not in a served project", text::head(&path.to_string_lossy(), 500)));
    Failure(StatusCode::FORBIDDEN, error.hint("/v1/projects lists them, and `serve --project DIR` adds one"))
}
