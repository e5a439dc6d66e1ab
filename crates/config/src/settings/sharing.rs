//! `[store]` and `[fleet]`, which count only in the user's own file: they hold for all projects.

use std::time::Duration;

use serde::Deserialize;
use subcontract_core::{Environment, Error, Result};

use super::file::File;
use super::values::Span;
use super::{FILE_LIMIT, user_file};
use crate::boundary::Boundary;

const STORE_VARIABLE: &str = "SUBCONTRACT_STORE_URL";

/// What this machine shares with others.
#[derive(Clone, Default)]
pub struct Sharing {
    /// PostgreSQL's URL. It may hold a password.
    pub store_url: Option<String>,
    /// The name of the git remote through which a project's snapshots travel.
    pub remote: Option<String>,
    pub fleet: Option<Fleet>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct StoreSection {
    url: Option<String>,
    remote: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `temporal` and `queue`")]
pub(super) struct FleetSection {
    temporal: String,
    queue: String,
    namespace: Option<String>,
    heartbeat: Option<Span>,
}

/// Where work is handed to a fleet.
#[derive(Clone, Debug)]
pub struct Fleet {
    pub temporal: String,
    pub queue: String,
    pub namespace: String,
    /// A worker that is silent for this long loses its agents.
    pub heartbeat: Duration,
}

impl Fleet {
    pub const USUAL_HEARTBEAT: Duration = Duration::from_secs(30);

    pub fn new(temporal: &str, queue: &str) -> Self {
        let (temporal, queue) = (temporal.trim().into(), queue.trim().into());
        Self { temporal, queue, namespace: "default".into(), heartbeat: Self::USUAL_HEARTBEAT }
    }
}

impl From<FleetSection> for Fleet {
    fn from(FleetSection { temporal, queue, namespace, heartbeat }: FleetSection) -> Self {
        let usual = Self::new(&temporal, &queue);
        Self {
            namespace: namespace.map_or(usual.namespace.clone(), |name| name.trim().into()),
            heartbeat: heartbeat.map_or(usual.heartbeat, |span| span.0),
            ..usual
        }
    }
}

impl Sharing {
    /// A file that does not speak of either is not parsed, so that a mistake in it does not hide the store.
    pub fn load(environment: &Environment) -> Result<Self> {
        let path = user_file(environment);
        let text = Boundary::NONE.read(&path, FILE_LIMIT)?;
        let file = text
            .filter(|text| text.contains("store") || text.contains("fleet"))
            .map(|text| File::parse(&text));
        let File { store, fleet, .. } =
            file.transpose().map_err(|flaw| flaw.in_file(&path))?.unwrap_or_default();
        let given =
            |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let StoreSection { url, remote } = store.unwrap_or_default();
        let (url, remote, fleet) = (given(url), given(remote), fleet.map(Fleet::from));
        let mistake = |message: &str| Error::usage(format!("{}: {message}", path.display()));
        if url.as_deref().is_some_and(has_password) {
            return Err(mistake("a password does not belong in this file")
                .hint(format!("put it in PGPASSWORD, or the whole URL in {STORE_VARIABLE}")));
        }
        let store_url = environment.variable(STORE_VARIABLE).map(str::to_owned).or(url);
        if fleet.is_some() && (store_url.is_none() || remote.is_none()) {
            return Err(mistake("[fleet] needs `url` and `remote` under [store]")
                .hint("its workers find agents in PostgreSQL, and files on that git remote"));
        }
        if fleet.as_ref().is_some_and(|fleet| fleet.queue.is_empty() || fleet.heartbeat.as_secs() == 0) {
            return Err(mistake(
                "[fleet] needs a `queue` with a name, and a `heartbeat` of a second or more",
            ));
        }
        Ok(Self { remote: remote.filter(|_| store_url.is_some()), store_url, fleet })
    }
}

fn has_password(url: &str) -> bool {
    let has =
        |url: url::Url| url.password().is_some() || url.query_pairs().any(|(name, _)| name == "password");
    url.parse().is_ok_and(has)
}
