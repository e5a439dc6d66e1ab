//! What has been spent, across agents.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use subcontract_core::{Result, Usage};
use subcontract_store::{Grouping, Spend, Timestamp, Tx};

use crate::summary::timestamp;
use crate::{Caller, Runtime, UsageSummary};

/// What `usage` prints.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Spending {
    pub total: UsageSummary,
    /// Days are in UTC.
    pub by_day: Vec<Share>,
    pub by_model: Vec<Share>,
    pub by_role: Vec<Share>,
}

/// What one day, model or role spent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Share {
    pub name: String,
    #[serde(flatten)]
    pub usage: UsageSummary,
}

impl Runtime {
    /// Of the caller's project, or of `all`; with `since`, from the day on which that began.
    pub async fn spending(&self, caller: &Caller, all: bool, since: Option<Duration>) -> Result<Spending> {
        let (project, session) = ((!all).then(|| caller.project.clone()), caller.session());
        let read = move |tx: &Tx| {
            let start = Timestamp(since.map_or(0, |since| tx.now.0.saturating_sub(since.as_micros() as u64)));
            let by = |grouping| tx.spend_by(grouping, project.as_deref(), session.as_deref(), start);
            let shares = |rows: Vec<(String, Spend)>| {
                Vec::from_iter(rows.into_iter().map(|(name, spend)| Share { name, usage: spend.into() }))
            };
            let mut days = by(Grouping::Day)?;
            let mut total =
                Spend { requests: 0, usage: Usage { unreported: !days.is_empty(), ..Usage::default() } };
            for (day, spend) in &mut days {
                *day =
                    timestamp(Timestamp(day.parse::<u64>().unwrap_or(0) * 86_400_000_000))[..10].to_owned();
                total.usage.estimated |=
                    total.requests > 0 && total.usage.cost.is_some() != spend.usage.cost.is_some();
                total.requests += spend.requests;
                total.usage += spend.usage;
            }
            Ok(Spending {
                total: total.into(),
                by_day: shares(days),
                by_model: shares(by(Grouping::Model)?),
                by_role: shares(by(Grouping::Role)?),
            })
        };
        self.store.read(read).await
    }
}
