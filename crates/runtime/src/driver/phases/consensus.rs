//! Showing a prediction to an agent's peers, and bringing back overlaps and objections.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use subcontract_core::{Entry, Id, PhaseUse, Reason, Result, Speaker, Status, text};
use subcontract_store::{Agent, Letter, Store, Topic, Tx};

use crate::driver::Driver;
use crate::driver::talk::{letter, peers_of};
use crate::mail::MAX_UNREAD_BYTES;

const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// The step in flight, the one that reads the prediction, and one that shows that its calls were run.
const STEPS_TO_OBJECT: u32 = 3;

impl Driver {
    /// The phase's output, or `None` on a halt.
    pub(super) async fn seek_consensus(&mut self, is_new: bool) -> Result<Option<String>> {
        let audience = self.announce(is_new).await?;
        let (asked, store) = (audience.len(), self.runtime.store.clone());
        let all_have_spoken = async {
            for (peer, steps) in audience {
                until_heard(&store, peer, steps + STEPS_TO_OBJECT).await?;
            }
            Ok(())
        };
        let heard = async { tokio::time::timeout(LONGEST_WAIT, all_have_spoken).await.unwrap_or(Ok(())) };
        if asked > 0 && self.wait_for(Reason::Message, None, heard).await?.is_none() {
            return Ok(None);
        }
        let agent = self.agent.clone();
        let (peers, mail) = store.read(move |tx| Ok((peers_of(tx, &agent)?, tx.mail(agent.id)?))).await?;
        let mut findings = format!("peers asked: {asked}; {}", self.overlaps(&peers));
        let text = format!("Your prediction was shared ({}).", text::clip(&findings, 4000));
        self.record(Entry::Told { by: Speaker::Runtime, text });
        // They are delivered like all mail. This copy is for whoever approves.
        for objection in mail.iter().filter(|mail| matches!(mail.by, Speaker::Agent(_) | Speaker::Seat(_))) {
            let _ = write!(findings, "\n{}", objection.text);
        }
        Ok(Some(findings))
    }

    /// Returns the peers at work, with their steps so far. The phase's start and the letters are
    /// one transaction, so that they are sent once.
    async fn announce(&mut self, is_new: bool) -> Result<Vec<(Id, u32)>> {
        let (agent, council) = (self.agent.clone(), self.council());
        let words = format!("I expect to change this. If you object, `send` me why.\n{}", self.prediction());
        self.commit_with(move |commit| {
            let mut audience = peers_of(commit, &agent)?;
            audience.retain(|peer| !peer.status.has_ended());
            match council {
                _ if !is_new => {}
                Some(council) => {
                    crate::council::write_note(commit, &council, &crate::council::seat_of(&agent), &words)?;
                }
                None => {
                    // As a notice, so that a sibling that was about to end pays no request for it.
                    let notice =
                        Letter { by: Speaker::Runtime, ..letter(&agent, "sibling", Some("request"), &words) };
                    for peer in &audience {
                        if commit.unread_bytes(peer.id)? < MAX_UNREAD_BYTES {
                            commit.post(peer.id, &notice)?;
                        }
                    }
                }
            }
            Ok(audience.iter().map(|peer| (peer.id, peer.steps)).collect())
        })
        .await
    }

    fn overlaps(&self, peers: &[Agent]) -> String {
        let (prediction, project) = (self.prediction(), &self.contract.project);
        let own = paths_in(&prediction, project);
        let overlap = |peer: &Agent| {
            let flow = self.contract.team.flow;
            let predicted = flow.and_then(|flow| flow.output(&peer.standing.phases, PhaseUse::Prediction));
            let mut theirs = paths_in(predicted.unwrap_or_default(), project);
            theirs.extend(peer.standing.work.changes.iter().map(Path::new));
            let within = |paths: &BTreeSet<&Path>, path: &Path| path.ancestors().any(|up| paths.contains(up));
            let shared = own.union(&theirs).filter(|path| within(&own, path) && within(&theirs, path));
            let shared = Vec::from_iter(shared.map(|path| path.display()));
            (!shared.is_empty()).then(|| format!("overlap with {} in {}", peer.id, text::list(&shared, 20)))
        };
        let matters = |peer: &&Agent| !peer.status.has_ended() || peer.standing.work.is_pending();
        let overlaps = Vec::from_iter(peers.iter().filter(matters).filter_map(overlap));
        if overlaps.is_empty() { "no overlap".into() } else { overlaps.join("; ") }
    }
}

/// Returns when the peer has had its chance to object, or is held up by something else.
async fn until_heard(store: &Store, peer: Id, steps: u32) -> Result<()> {
    let is_heard = move |tx: &Tx| {
        let peer = tx.agent(peer)?;
        let is_waking = peer.reason == Some(Reason::Message) && peer.awaits.is_some();
        let is_busy = matches!(peer.status, Status::Queued | Status::Running)
            || is_waking && tx.unread_bytes(peer.id)? > 0;
        Ok((!is_busy || peer.steps >= steps).then_some(()))
    };
    tokio::select! {
        heard = store.first(Topic::Status, peer, is_heard) => heard,
        heard = store.first(Topic::Journal, peer, is_heard) => heard,
    }
}

/// The words of a text that look like paths, from the project's root.
fn paths_in<'a>(text: &'a str, project: &Path) -> BTreeSet<&'a Path> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'`,;:()[]{}".contains(letter));
    let words = words.map(|word| word.trim_end_matches('.').trim_matches('*').trim_start_matches("./"));
    let is_path =
        |word: &&str| word.len() > 2 && word.contains(['/', '.']) && !["e.g", "i.e", "and/or"].contains(word);
    let paths = words.filter(is_path).map(Path::new).map(|path| path.strip_prefix(project).unwrap_or(path));
    paths.filter(|path| !path.as_os_str().is_empty()).collect()
}
