//! A user who gives commands at random moments, and whose process crashes.

use std::collections::BTreeMap;
use std::future::pending;

use fastrand::Rng;
use subcontract_core::Entry;
use subcontract_runtime::{Brief, ErrorKind, Id, Limits, Money, Place, Result, Runtime, Terms};
use subcontract_store::{Agent, Filter, Tx};
use subcontract_testkit::TIMEOUT;

use crate::model::{FOLDERS, Narrowing};
use crate::world::World;

/// After a third crash an agent would be moved to a process of its own.
const MOST_CRASHES: usize = 2;

pub struct User<'a> {
    world: &'a World,
    dice: Rng,
    pub diary: Vec<(&'static str, String)>,
    pub letters: Vec<Sent>,
    /// By root, oldest first, each with the number of requests that the model had seen when it was given.
    pub budgets: BTreeMap<Id, Vec<(usize, Limits)>>,
    halts: Vec<Halt>,
}

pub struct Sent {
    pub to: Id,
    pub text: String,
    /// The length of the recipient's journal once `send` had returned.
    pub length: u64,
}

/// A subtree that `pause` or `cancel` has reported quiet.
struct Halt {
    top: Agent,
    requests: usize,
}

/// How many requests the subtree has begun, unless the parent of `top` has given it new work.
fn requests_below(tx: &Tx, top: &Agent) -> Result<Option<usize>> {
    let mut requests = 0;
    for agent in tx.subtree(top.id)? {
        let records = tx.records(agent.id, agent.fork_position..agent.length)?;
        requests += records.iter().filter(|record| matches!(record.entry, Entry::Requested { .. })).count();
    }
    Ok((tx.agent(top.id)?.assignments == top.assignments).then_some(requests))
}

/// `None` if the runtime refused, as it must some of what is asked at random.
fn unless_refused<T>(result: Result<T>) -> Option<T> {
    let is_refusal = |kind| matches!(kind, ErrorKind::Conflict | ErrorKind::Usage);
    result.inspect_err(|error| assert!(is_refusal(error.kind), "a command broke down: {error}")).ok()
}

impl<'a> User<'a> {
    pub fn new(seed: u64, world: &'a World) -> Self {
        let (diary, letters, budgets, halts) = Default::default();
        Self { world, dice: Rng::with_seed(seed), diary, letters, budgets, halts }
    }

    pub fn live(&mut self) {
        let (world, crashes) = (self.world, self.dice.usize(..=MOST_CRASHES));
        for life in 0..=crashes {
            world.in_process(async |runtime| {
                let commands = self.give_commands(runtime, life == 0, life < crashes);
                tokio::time::timeout(TIMEOUT, commands).await.expect("the work never came to rest");
            });
        }
    }

    async fn give_commands(&mut self, runtime: &Runtime, is_first: bool, crashes: bool) {
        if is_first {
            self.spawn(runtime).await;
        } else {
            // Some commands meet agents that are still interrupted.
            let kind = self.dice.u32(..16);
            if kind < 8 {
                self.command(runtime, kind).await;
            }
            for id in runtime.interrupted(&self.world.caller).await.unwrap() {
                runtime
                    .resume(&self.world.caller, id.as_str(), Limits::default(), Place::Here)
                    .await
                    .unwrap();
            }
        }
        for _ in 0..self.dice.usize(1..=3) {
            self.let_time_pass(runtime).await;
            let kind = self.dice.u32(..14);
            self.command(runtime, kind).await;
        }
        if crashes {
            self.let_time_pass(runtime).await;
            if self.dice.u8(..4) == 0 {
                self.begin_to_halt(runtime).await;
            }
            self.diary.push(("crash", String::new()));
        } else {
            runtime.finish().await.unwrap();
            self.check_halts(|_| true).await;
        }
    }

    /// Time is counted in requests and in turns of the store, never on a clock.
    async fn let_time_pass(&mut self, runtime: &Runtime) {
        let mut arrivals = self.world.script.arrivals.subscribe();
        let enough = *arrivals.borrow() + self.dice.usize(..5);
        tokio::select! {
            _ = arrivals.wait_for(|arrivals| *arrivals >= enough) => {}
            finished = runtime.finish() => finished.unwrap(),
        }
        self.take_turns(runtime).await;
    }

    async fn take_turns(&mut self, runtime: &Runtime) {
        for _ in 0..self.dice.usize(..8) {
            runtime.summaries(Vec::new()).await.unwrap();
        }
    }

    /// Mostly one that is as `is_apt` wants it.
    async fn pick(&mut self, is_apt: fn(&Agent) -> bool) -> Agent {
        let mut agents = self.world.read(|tx| tx.list(&Filter::default())).await;
        if self.dice.u8(..5) > 0 && agents.iter().any(is_apt) {
            agents.retain(is_apt);
        }
        agents.swap_remove(self.dice.u32(..) as usize % agents.len())
    }

    async fn command(&mut self, runtime: &Runtime, kind: u32) {
        match kind {
            0..3 => self.send(runtime).await,
            3..5 => self.halt(runtime, "cancel").await,
            5..7 => self.halt(runtime, "pause").await,
            7 => self.fork(runtime).await,
            8 => self.spawn(runtime).await,
            9..11 => self.continue_agent(runtime).await,
            _ => self.resume(runtime).await,
        }
    }

    fn brief(&mut self) -> Brief {
        let dice = &mut self.dice;
        let (read_only, denies) = (dice.u8(..10) == 0, dice.u8(..10) == 0);
        let folder = dice.choice(FOLDERS).filter(|_| dice.u8(..4) == 0);
        let terms = Terms {
            read_only,
            deny_tools: Vec::from_iter(denies.then(|| "write".into())),
            scope: Vec::from_iter(folder.map(String::from)),
            ..Terms::default()
        };
        let limits = Limits {
            max_steps: Some(dice.u32(2..7)),
            max_tokens: Some(dice.u64(8000..80_000)),
            max_cost: Some(Money::from_usd(0.06 + dice.f64() * 0.8)),
            max_requests: Some(dice.u64(3..40)),
            max_agents: Some(5),
            concurrency: dice.choice([1, 2, 16]),
            ..Limits::default()
        };
        let prompt = self.world.script.job(Narrowing { cannot_write: read_only || denies, folder });
        Brief { terms, limits, unattended: true, ..Brief::new(prompt) }
    }

    async fn spawn(&mut self, runtime: &Runtime) {
        let mut brief = self.brief();
        brief.terms.in_place = true;
        brief.terms.deny_tools.extend(["read", "grep", "glob", "edit", "bash", "diff"].map(String::from));
        let limits = brief.limits;
        let id = runtime.spawn(&self.world.caller, brief, Place::Here).await.unwrap();
        self.budgets.insert(id, vec![(0, limits)]);
        self.diary.push(("spawn", id.into()));
    }

    async fn fork(&mut self, runtime: &Runtime) {
        let (source, mut brief) = (self.pick(|agent| agent.steps > 0).await, self.brief());
        brief.terms.network = self.dice.u8(..8) == 0;
        let (limits, step) = (brief.limits, self.dice.bool().then(|| self.dice.u32(..3)));
        let forked = runtime.fork(&self.world.caller, source.id.as_str(), step, brief, Place::Here).await;
        if let Some(id) = unless_refused(forked) {
            self.budgets.insert(id, vec![(0, limits)]);
            self.diary.push(("fork", format!("{} as {id}", source.id)));
        }
    }

    async fn send(&mut self, runtime: &Runtime) {
        let to = self.pick(|agent| !agent.status.has_ended()).await.id;
        for _ in 0..self.dice.usize(1..=2) {
            let text = self.world.script.letter();
            if unless_refused(runtime.send(&self.world.caller, to.as_str(), &text).await).is_some() {
                self.diary.push(("send", format!("{text} to {to}")));
                let length = self.world.read(move |tx| tx.agent(to)).await.length;
                self.letters.push(Sent { to, text, length });
            }
        }
    }

    async fn continue_agent(&mut self, runtime: &Runtime) {
        let agent = self.pick(|agent| agent.status.is_at_rest()).await;
        self.check_halts(|halt| halt.top.root == agent.root).await;
        let brief = Brief::new(self.world.script.job(Narrowing::default()));
        let continued = runtime.continue_agent(&self.world.caller, agent.id.as_str(), brief, Place::Here);
        self.diary.extend(unless_refused(continued.await).map(|id| ("continue", id.into())));
    }

    async fn resume(&mut self, runtime: &Runtime) {
        let is_unfinished = |agent: &Agent| {
            agent.status.is_at_rest() && agent.status != subcontract_runtime::Status::Completed
        };
        let agent = self.pick(is_unfinished).await;
        self.check_halts(|halt| halt.top.root == agent.root).await;
        let budgets = self.budgets.get_mut(&agent.id).filter(|_| is_unfinished(&agent) && self.dice.bool());
        let limits = budgets.as_ref().and_then(|budgets| budgets.last()).map(|(_, last)| Limits {
            max_tokens: last.max_tokens.map(|tokens| tokens + 10_000),
            max_cost: last.max_cost.map(|cost| cost + Money::from_usd(0.1)),
            max_requests: last.max_requests.map(|requests| requests + 4),
            ..Limits::default()
        });
        let seen = self.world.server.request_count();
        let resumed =
            runtime.resume(&self.world.caller, agent.id.as_str(), limits.unwrap_or_default(), Place::Here);
        if unless_refused(resumed.await).is_some() {
            budgets.into_iter().for_each(|budgets| budgets.extend(limits.map(|limits| (seen, limits))));
            self.diary.push(("resume", agent.id.into()));
        }
    }

    async fn halt(&mut self, runtime: &Runtime, how: &'static str) {
        let top = self.pick(|agent| !agent.status.is_at_rest()).await;
        let (caller, ids, before) = (&self.world.caller, [top.id.to_string()], top.clone());
        self.diary.push((how, top.id.into()));
        let halted = if how == "cancel" {
            runtime.cancel(caller, &ids).await
        } else {
            runtime.pause(caller, &ids).await
        };
        halted.unwrap();
        let look = move |tx: &Tx| Ok((requests_below(tx, &before)?, tx.subtree(before.id)?));
        if let (Some(requests), subtree) = self.world.read(look).await {
            for agent in subtree {
                let is_quiet =
                    if how == "cancel" { agent.status.has_ended() } else { agent.status.is_at_rest() };
                // Its parent may cancel one that is paused, which is queued while it obeys.
                let is_ending = agent.halt.as_ref().is_some_and(|halt| halt.status.has_ended());
                let is_quiet = is_quiet || how == "pause" && is_ending;
                assert!(is_quiet, "{how} returned while {} was {}", agent.id, agent.status);
            }
            self.halts.push(Halt { top, requests });
        }
    }

    /// A cancel that the crash will cut short.
    async fn begin_to_halt(&mut self, runtime: &Runtime) {
        let ids = [self.pick(|agent| !agent.status.is_at_rest()).await.id.to_string()];
        let caller = &self.world.caller;
        self.diary.push(("cancel, cut short", ids[0].clone()));
        tokio::select! {
            () = async { runtime.cancel(caller, &ids).await.unwrap(); pending().await } => {}
            () = self.take_turns(runtime) => {}
        }
    }

    /// For the end, and for a tree that the user is about to set going again.
    async fn check_halts(&mut self, is_due: impl Fn(&Halt) -> bool) {
        for Halt { top, requests } in Vec::from_iter(self.halts.extract_if(.., |halt| is_due(halt))) {
            let id = top.id;
            let now = self.world.read(move |tx| requests_below(tx, &top)).await;
            assert!(now.is_none_or(|now| now == requests), "a request began below {id} after it was halted");
        }
    }
}
