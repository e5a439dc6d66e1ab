//! One piece of work, and the faults that it meets on the way to the user's files.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rusqlite::{Connection, OpenFlags};
use rustix::process::{Pid, kill_process};
use subcontract_testkit::{Api, Cli, Running, ScriptedModel, Signal, eventually};

use super::Tally;
use super::disk::{self, Filler};
use super::plan::{LAST_LINE, Plan, prompt};

pub struct World {
    pub cli: Cli,
    pub model: ScriptedModel,
    pub plan: Plan,
    pub tally: Tally,
    /// After each kill: how many requests the model had had, and each agent's stored steps.
    pub stored: Vec<(usize, BTreeMap<String, usize>)>,
    /// What each process printed.
    pub diary: Vec<String>,
    random: Rng,
    terms: Vec<String>,
}

impl World {
    /// Even seeds are trees, and odd ones runs.
    pub fn new(seed: u64, has_sandbox: bool) -> Self {
        let (mut random, cli) = (Rng::with_seed(seed), crate::bare());
        let outside = cli.scratch.folder("outside");
        let tally = outside.write("tally", "").join("tally").display().to_string();
        let plan = if seed.is_multiple_of(2) {
            Plan::tree(&mut random, tally)
        } else {
            Plan::run(&mut random, tally)
        };
        let known = plan.clone();
        let model = ScriptedModel::new(move |request| known.answer(request));
        let cli = cli.model(&model).api(random.choice(Api::ALL).unwrap());
        plan.edits.iter().for_each(|edit| _ = cli.project.write(&edit.file, format!("{LAST_LINE}\n")));
        cli.project.commit("Files");
        plan.script.iter().for_each(|script| _ = cli.scratch.write("flow.js", script));
        // A lost request is charged at its worst case.
        let mut terms =
            Vec::from_iter("--key k --max-cost 1000 --approvals deny".split(' ').map(String::from));
        terms.extend(["--allow-write".into(), outside.path.display().to_string()]);
        terms.extend((!has_sandbox || random.u8(..4) == 0).then(|| "--no-sandbox".into()));
        Self { cli, model, plan, tally: Tally::new(), stored: Vec::new(), diary: Vec::new(), random, terms }
    }

    /// Empty while the store is being made or recovered. Read-only, so that the log stays as a kill left it.
    pub fn rows<T>(&self, sql: &str) -> Vec<T>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        let read = || {
            let store = Connection::open_with_flags(
                self.cli.state.join("store.db"),
                OpenFlags::SQLITE_OPEN_READ_ONLY,
            )?;
            // A suspended process may hold a lock.
            store.busy_timeout(Duration::from_millis(100))?;
            store.prepare(sql)?.query_map([], |row| T::try_from(row))?.collect::<rusqlite::Result<_>>()
        };
        read().unwrap_or_default()
    }

    pub fn root(&self) -> Option<String> {
        self.rows("SELECT id FROM agents WHERE parent IS NULL").pop().map(|(id,)| id)
    }

    fn has_ended(&self) -> bool {
        !self.rows::<(String,)>("SELECT id FROM agents WHERE parent IS NULL AND worker IS NULL").is_empty()
    }

    /// One of the ways in which a user starts the work, or has it go on.
    fn start(&mut self) -> Running {
        let (is_detached, root_prompt) = (self.random.u8(..3) == 0, prompt(Plan::ROOT));
        let start = match (self.plan.script.is_some(), is_detached) {
            (false, false) => vec!["run", &root_prompt],
            (false, true) => vec!["spawn", &root_prompt],
            (true, false) => vec!["workflow", "run", "../flow.js", "--allow-failures"],
            (true, true) => vec!["workflow", "run", "../flow.js", "--allow-failures", "--detach"],
        };
        match (self.root(), self.random.u8(..4)) {
            (Some(root), 0) => self.cli.start(["resume", &root]),
            (Some(root), 1) => self.cli.start(["wait", &root]),
            _ => self.cli.start(start.into_iter().chain(self.terms.iter().map(String::as_str))),
        }
    }

    /// Returns once the work has ended. It meets up to `most` kills.
    pub fn work(&mut self, most: usize) {
        for life in 0.. {
            if self.has_ended() {
                return;
            }
            assert!(life < most + 3, "it does not end, though it is left alone");
            let running = self.start();
            if life < most {
                self.disturb(&running, life);
            } else {
                self.until(&running, |_| false);
            }
            self.kill(running);
            let steps = self.rows::<(String, i64)>("SELECT id, steps FROM agents").into_iter();
            self.stored
                .push((self.model.request_count(), steps.map(|(id, steps)| (id, steps as usize)).collect()));
        }
    }

    fn disturb(&mut self, running: &Running, life: usize) {
        self.let_work(running);
        match life % 8 {
            1 => self.suspend(running),
            3 | 6 if disk::is_small() => {
                // It may cost a death of its own, and another when `wait` restarts the work.
                self.until_crashes_are_at_most(running, 2);
                let _filler = self.fill_disk();
                self.pause(400);
            }
            _ => return,
        }
        if self.random.bool() {
            self.let_work(running);
        }
    }

    /// Up to a random moment at which one more death would get no agent blamed for its crashes.
    fn let_work(&mut self, running: &Running) {
        let more = self.random.usize(..3);
        let wanted = self.model.request_count() + more;
        self.until(running, |world| world.model.request_count() >= wanted);
        self.pause(if more == 0 { 150 } else { 60 });
        self.until_crashes_are_at_most(running, 3);
    }

    fn until_crashes_are_at_most(&self, running: &Running, most: u32) {
        let suspects = format!("SELECT id FROM agents WHERE worker IS NOT NULL AND crashes > {most}");
        self.until(running, |world| world.rows::<(String,)>(&suspects).is_empty());
    }

    /// Or until nothing more will happen.
    fn until(&self, running: &Running, is_met: impl Fn(&Self) -> bool) {
        let mut looks = 0_u32;
        eventually("the work gets on", || {
            looks += 1;
            let is_over = || self.has_ended() || running.has_exited() && self.cli.workers().is_empty();
            is_met(self) || looks.is_multiple_of(10) && is_over()
        });
    }

    /// This picks the moment of a fault. Nothing depends on its length.
    fn pause(&mut self, most_milliseconds: u64) {
        sleep(Duration::from_micros(self.random.u64(..most_milliseconds * 1000)));
    }

    fn fill_disk(&mut self) -> Filler {
        self.count("full disks", 1);
        Filler::leaving(self.random.choice([0, 4, 12, 32, 64, 128]).unwrap() << 10)
    }

    /// A stopped worker keeps its agents, also from a rival that wants to take them up.
    fn suspend(&mut self, running: &Running) {
        let pids = Vec::from_iter(self.cli.workers().iter().map(|worker| worker.pid).chain([running.pid()]));
        let signal = |signal| {
            pids.iter().for_each(|pid| _ = kill_process(Pid::from_raw(*pid as i32).unwrap(), signal))
        };
        signal(Signal::STOP);
        let rival = self.root().map(|root| self.cli.start(["wait", &root]));
        self.pause(400);
        drop(rival);
        signal(Signal::CONT);
        self.count("suspensions", 1);
    }

    fn kill(&mut self, running: Running) {
        let (is_at_work, has_workers) = (!self.has_ended(), !self.cli.workers().is_empty());
        let output = running.kill();
        self.cli.kill_workers();
        self.count("kills", usize::from(is_at_work && (has_workers || output.crashed())));
        self.diary.push(output.to_string());
        output.lacks("panicked");
    }

    pub fn integrate(&mut self) {
        let root = self.root().unwrap();
        for is_full in [false, disk::is_small(), false] {
            let filler = is_full.then(|| self.fill_disk());
            let running = self.cli.start(["integrate", &root]);
            self.pause(120);
            let output = running.kill();
            drop(filler);
            self.count("kills of integrate", usize::from(output.crashed()));
            self.diary.push(output.to_string());
        }
        self.cli.run(["integrate", &root]).success();
    }

    pub fn count(&mut self, what: &'static str, more: usize) {
        *self.tally.entry(what).or_default() += more;
    }
}
