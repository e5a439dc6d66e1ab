//! Limits, reservations and spend. Only journal entries move it, so the two always agree.

use std::time::Duration;

use subcontract_core::budget::Account;
use subcontract_core::{Id, Limits, Result, Usage, named_enum};

use crate::sql::{FromRow, Json, Row, Timestamp, Tx};

const MICROSECONDS_A_DAY: u64 = 86_400_000_000;

/// Adds the charge in `?2` to `?9`. NULL plus a number is that number, which
/// for a cost makes the sum an estimate.
const ADD_CHARGE: &str = "requests = requests + ?9, unreported = unreported + ?2,
    estimated = estimated + ?3 + CASE WHEN requests > 0 AND (cost IS NULL) <> (?8 IS NULL) THEN 1 ELSE 0 END,
    input = coalesce(input + ?4, input, ?4), cached = coalesce(cached + ?5, cached, ?5),
    cache_write = coalesce(cache_write + ?6, cache_write, ?6), output = coalesce(output + ?7, output, ?7),
    cost = coalesce(cost + ?8, cost, ?8)";

/// A sum of requests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spend {
    pub requests: u64,
    pub usage: Usage,
}

named_enum! {
    pub enum Grouping: "grouping" {
        Day = "day",
        Model = "model",
        Role = "role",
    }
}

impl FromRow for Spend {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (requests, unreported): (u64, u64) = (row.take()?, row.take()?);
        let usage = Usage {
            unreported: requests > 0 && unreported == requests,
            estimated: row.take()?,
            input: row.take()?,
            cached: row.take()?,
            cache_write: row.take()?,
            output: row.take()?,
            cost: row.take()?,
        };
        Ok(Self { requests, usage })
    }
}

impl FromRow for Account {
    fn from_row(row: &mut Row) -> Result<Self> {
        let Spend { requests, usage } = Spend::from_row(row)?;
        let (is_root, given): (bool, Limits) = (row.take()?, row.json()?);
        Ok(Self {
            requests,
            spent: usage,
            limits: if is_root { given.or(Limits::DEFAULT) } else { given },
            given,
            agent: row.take()?,
            in_flight: row.take()?,
            reserved_tokens: row.take()?,
            reserved_cost: row.take()?,
            elapsed: row.take()?,
            descendants: row.take()?,
        })
    }
}

/// PostgreSQL's own sums are decimals.
pub(crate) const SUMS: &str =
    "CAST(coalesce(sum(requests), 0) AS BIGINT), CAST(coalesce(sum(unreported), 0) AS BIGINT),
    CAST(coalesce(sum(estimated), 0) AS BIGINT) + CASE WHEN count(cost) IN (0, count(*)) THEN 0 ELSE 1 END,
    CAST(sum(input) AS BIGINT), CAST(sum(cached) AS BIGINT), CAST(sum(cache_write) AS BIGINT),
    CAST(sum(output) AS BIGINT), CAST(sum(cost) AS BIGINT)";

impl Tx<'_> {
    pub(crate) fn open_account(&self, agent: Id, parent: Option<Id>, limits: Limits) -> Result<()> {
        let sql = "INSERT INTO accounts (agent, parent, limits) VALUES (?1, ?2, ?3)";
        self.execute(sql, &[&agent, &parent, &Json(limits)])?;
        for ancestor in &self.ancestry(agent)?[1..] {
            self.execute("UPDATE accounts SET descendants = descendants + 1 WHERE agent = ?1", &[ancestor])?;
        }
        Ok(())
    }

    pub fn account(&self, agent: Id) -> Result<Account> {
        self.one(
            "SELECT requests, unreported, estimated, input, cached, cache_write, output, cost,
             parent IS NULL, limits, agent, in_flight, reserved_tokens, reserved_cost, elapsed, descendants
             FROM accounts WHERE agent = ?1",
            &[&agent],
        )
    }

    /// From the agent up to its root.
    pub fn accounts(&self, agent: Id) -> Result<Vec<Account>> {
        self.ancestry(agent)?.into_iter().map(|agent| self.account(agent)).collect()
    }

    /// Each limit that is given becomes the new total.
    pub(crate) fn raise_limits(&self, agent: Id, given: Limits) -> Result<()> {
        let Json(stored) = self.one("SELECT limits FROM accounts WHERE agent = ?1", &[&agent])?;
        let limits = given.or(stored);
        self.execute("UPDATE accounts SET limits = ?2 WHERE agent = ?1", &[&agent, &Json(limits)])
    }

    /// `time` has just passed. In a shared store, another machine may have booked some of it.
    pub fn add_time(&self, agent: Id, time: Duration) -> Result<()> {
        let unbooked = "CASE WHEN ?4 = 0 OR ?3 - booked_at > ?2 THEN ?2 WHEN ?3 > booked_at THEN ?3 - booked_at ELSE 0 END";
        let sql =
            format!("UPDATE accounts SET elapsed = elapsed + {unbooked}, booked_at = ?3 WHERE agent = ?1");
        self.execute(&sql, &[&agent, &time, &self.now, &self.is_shared()])
    }

    fn held(&self, agent: Id) -> Result<Option<Usage>> {
        let held: Option<Json<Usage>> = self.one("SELECT held FROM accounts WHERE agent = ?1", &[&agent])?;
        Ok(held.map(|Json(held)| held))
    }

    pub(crate) fn reserve(&self, agent: Id, assignment: u32, request: &Usage) -> Result<()> {
        // Only a journal with a record that cannot be read leaves one unsettled.
        if let Some(forgotten) = self.held(agent)? {
            self.settle(agent, assignment, Some(forgotten))?;
        }
        self.execute("UPDATE accounts SET held = ?2 WHERE agent = ?1", &[&agent, &Json(request)])?;
        for holder in self.ancestry(agent)? {
            self.execute(
                "UPDATE accounts SET in_flight = in_flight + 1, reserved_tokens = reserved_tokens + ?2,
                 reserved_cost = reserved_cost + ?3 WHERE agent = ?1",
                &[&holder, &request.tokens(), &request.cost.unwrap_or_default()],
            )?;
        }
        Ok(())
    }

    /// Frees the agent's reservation, and charges what the request used, if it was billed.
    pub(crate) fn settle(&self, agent: Id, assignment: u32, charge: Option<Usage>) -> Result<()> {
        let Some(held) = self.held(agent)? else { return Ok(()) };
        self.execute("UPDATE accounts SET held = NULL WHERE agent = ?1", &[&agent])?;
        let ancestry = self.ancestry(agent)?;
        for holder in &ancestry {
            self.execute(
                "UPDATE accounts SET in_flight = in_flight - 1, reserved_tokens = reserved_tokens - ?2,
                 reserved_cost = reserved_cost - ?3 WHERE agent = ?1",
                &[holder, &held.tokens(), &held.cost.unwrap_or_default()],
            )?;
        }
        charge.map_or(Ok(()), |usage| self.charge(&ancestry, assignment, 1, usage))
    }

    /// `ancestry` runs from the agent that spent it up to its root.
    pub(crate) fn charge(&self, ancestry: &[Id], assignment: u32, requests: u64, usage: Usage) -> Result<()> {
        let (agent, Usage { input, cached, cache_write, output, cost, estimated, unreported }) =
            (ancestry[0], usage);
        let add = |sql: &str, agent: &Id, key: &[&u64]| {
            let charge: [&dyn crate::sql::Parameter; 9] =
                [agent, &unreported, &estimated, &input, &cached, &cache_write, &output, &cost, &requests];
            self.execute(
                sql,
                &charge.into_iter().chain(key.iter().map(|part| *part as _)).collect::<Vec<_>>(),
            )
        };
        let sql = format!("UPDATE accounts SET {ADD_CHARGE} WHERE agent = ?1");
        ancestry.iter().try_for_each(|holder| add(&sql, holder, &[]))?;
        let (assignment, day) = (u64::from(assignment), self.now.0 / MICROSECONDS_A_DAY);
        let sql = "INSERT INTO charges (agent, assignment, day) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.execute(sql, &[&agent, &assignment, &day])?;
        let sql =
            format!("UPDATE charges SET {ADD_CHARGE} WHERE agent = ?1 AND assignment = ?10 AND day = ?11");
        add(&sql, &agent, &[&assignment, &day])
    }

    /// The agent's own spend, without its descendants'.
    pub fn spend_by_assignment(&self, agent: Id) -> Result<Vec<(u32, Spend)>> {
        self.all(
            &format!("SELECT assignment, {SUMS} FROM charges WHERE agent = ?1 GROUP BY 1 ORDER BY 1"),
            &[&agent],
        )
    }

    /// Days are named by their number since 1970.
    pub fn spend_by(
        &self,
        grouping: Grouping,
        project: Option<&str>,
        session: Option<&str>,
        since: Timestamp,
    ) -> Result<Vec<(String, Spend)>> {
        let sql = format!(
            "SELECT CAST({grouping} AS TEXT), {SUMS} FROM charges JOIN agents ON id = agent
             WHERE project = coalesce(?1, project) AND session = coalesce(?2, session) AND day >= ?3
             GROUP BY 1 ORDER BY 1"
        );
        self.all(&sql, &[&project, &session, &(since.0 / MICROSECONDS_A_DAY)])
    }
}
