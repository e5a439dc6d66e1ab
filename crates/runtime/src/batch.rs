//! Integrating several agents' work in order, with conflicts handed back on the way.

use subcontract_core::{Error, ErrorKind, Id, Result, Status, text};

use crate::caller::Access;
use crate::{Bounded, Caller, Integration, Runtime, Summary, Wait};

impl Runtime {
    /// Finds all the ids, then calls `integrate` with each. The first failure ends it, and names those that landed.
    /// A check may pass only once several changes are in, so after a failed one `together` gets all that are left.
    #[doc(hidden)]
    pub async fn integrate_in_order<F: Future<Output = Result<Id>>, T: Future<Output = Result<bool>>>(
        &self,
        caller: &Caller,
        ids: &[String],
        integrate: impl Fn(Id) -> F,
        together: impl Fn(Vec<Id>) -> T,
    ) -> Result<Vec<Summary>> {
        let ids = self.find_all(caller, ids, Access::Act).await?;
        for (landed, id) in ids.iter().enumerate() {
            let Err(mut error) = integrate(*id).await else { continue };
            if error.kind == ErrorKind::Check {
                match together(ids[landed..].to_vec()).await {
                    Ok(true) => break,
                    Err(other) if other.kind != ErrorKind::Conflict => error = other,
                    _ => error = error.hint(format!(
                        "its work is kept, and `subcontract diff {id}` shows it. Mend it or your files, then integrate again"
                    )),
                }
            }
            if landed > 0 {
                error.message = format!("{} landed, but {}", text::list(&ids[..landed], 20), error.message);
            }
            return Err(error);
        }
        self.summaries(ids).await
    }
}

impl Bounded {
    /// With `resolve`, a conflict is handed back to its agent, and what that makes of it lands.
    pub async fn integrate_all(
        &self,
        ids: &[String],
        integration: &Integration,
        resolve: bool,
    ) -> Result<Vec<Summary>> {
        if resolve && integration.branch.is_some() {
            return Err(Error::usage("`resolve` cannot go with `branch`, which meets no conflict"));
        }
        let one = |id: Id| async move {
            if resolve && self.hand_back_conflict(id.as_str()).await?.is_some() {
                self.runtime.wait(&self.caller, &[id.into()], Wait::default()).await?[0].check_resolved()?;
            }
            self.integrate(id.as_str(), integration).await
        };
        let together = |ids: Vec<Id>| async move {
            let mut allowed = integration.clone();
            for id in &ids {
                allowed = self.allow_integration(id.as_str(), integration).await?.1;
            }
            self.runtime.integrate_together(&self.caller, ids, &allowed).await
        };
        self.runtime.integrate_in_order(&self.caller, ids, one, together).await
    }
}

impl Summary {
    /// For an agent that was handed a conflict, and has been waited for.
    #[doc(hidden)]
    pub fn check_resolved(&self) -> Result<()> {
        let Self { id, status, reason, error, .. } = self;
        if *status == Status::Completed {
            return Ok(());
        }
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        let cause = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        Err(Error::conflict(format!("{id} did not resolve the conflict, and is {status}{reason}{cause}"))
            .hint(format!("`subcontract resume {id}` lets it go on; then integrate it again")))
    }
}
