//! Finding many agents, newest first.

use subcontract_core::{Id, Result, Status};

use crate::Agent;
use crate::sql::{Parameter, Timestamp, Tx};

/// Each field that is set narrows the list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub project: Option<String>,
    pub session: Option<String>,
    pub roots_only: bool,
    pub parent: Option<Id>,
    pub tags: Vec<String>,
    /// As stored. Empty is any.
    pub statuses: Vec<Status>,
    /// This owner, and all below it.
    pub owner: Option<String>,
    pub created_before: Option<Timestamp>,
    pub limit: Option<u64>,
}

impl Tx<'_> {
    pub fn list(&self, filter: &Filter) -> Result<Vec<Agent>> {
        let mut condition = String::from("remains <> 'deleted'");
        if filter.roots_only {
            condition += " AND parent IS NULL";
        }
        if !filter.statuses.is_empty() {
            let names: Vec<_> = filter.statuses.iter().map(|status| format!("'{status}'")).collect();
            condition += &format!(" AND status IN ({})", names.join(", "));
        }
        fn given<T: Parameter>(value: &Option<T>) -> Option<&dyn Parameter> {
            value.as_ref().map(|value| value as _)
        }
        let clauses = [
            (" AND project = ?", given(&filter.project)),
            (" AND session = ?", given(&filter.session)),
            (" AND parent = ?", given(&filter.parent)),
            // `0` follows `/`, so the range holds the owner's own subtree and little else.
            (
                " AND owner >= ? AND owner < ? || '0' AND (owner = ? OR owner > ? || '/')",
                given(&filter.owner),
            ),
            (" AND created_at < ?", given(&filter.created_before)),
        ];
        let tags = filter
            .tags
            .iter()
            .map(|tag| (" AND id IN (SELECT agent FROM tags WHERE tag = ?)", Some(tag as _)));
        let limit = filter.limit.unwrap_or(u64::MAX);
        let order = (" ORDER BY created_at DESC LIMIT ?", Some(&limit as _));
        let mut parameters = Vec::new();
        for (clause, value) in clauses.into_iter().chain(tags).chain([order]) {
            if let Some(value) = value {
                parameters.push(value);
                condition += &clause.replace('?', &format!("?{}", parameters.len()));
            }
        }
        self.agents_where(&condition, &parameters)
    }

    /// The agents whose row or journal was written after `time`.
    pub fn changed_since(&self, time: Timestamp) -> Result<Vec<Id>> {
        self.all(
            "SELECT id FROM agents WHERE worker IS NULL AND updated_at > ?1
             UNION ALL SELECT id FROM agents WHERE worker IS NOT NULL AND updated_at > ?1",
            &[&time],
        )
    }

    pub fn last_change(&self) -> Result<Timestamp> {
        self.one(
            "SELECT coalesce(max(at), 0) FROM (SELECT max(updated_at) AS at FROM agents WHERE worker IS NULL
             UNION ALL SELECT max(updated_at) FROM agents WHERE worker IS NOT NULL) AS times",
            &[],
        )
    }

    /// The workers that have unsettled agents, whether they live or not.
    pub fn busy_workers(&self) -> Result<Vec<Id>> {
        self.all("SELECT DISTINCT worker FROM agents WHERE worker IS NOT NULL", &[])
    }
}
