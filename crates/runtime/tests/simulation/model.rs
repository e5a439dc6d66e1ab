//! A model that delegates, talks, writes and fails at random.
//!
//! Each prompt is `job N`, each letter `letter N` and each reply `reply N`, all unique, so that
//! requests and journal entries can be matched up afterwards.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use subcontract_testkit::{Answer, Request, Value, json};
use tokio::sync::watch;

pub const FOLDERS: [&str; 2] = ["left", "right"];

/// What was taken from an agent's authority when it was started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Narrowing {
    pub cannot_write: bool,
    pub folder: Option<&'static str>,
}

pub struct Script {
    seed: u64,
    numbers: AtomicU64,
    /// By prompt.
    pub narrowings: Mutex<HashMap<String, Narrowing>>,
    pub arrivals: watch::Sender<usize>,
}

/// The prompt of the assignment that the request belongs to.
pub fn job_of(request: &Request) -> &str {
    let mut last_lines = request.user_texts.iter().rev().filter_map(|text| text.lines().last());
    last_lines.find(|line| line.starts_with("job ")).expect("each conversation has a prompt")
}

/// The last one: a partial report may quote a grandchild's, and new work for that would look like a
/// request after a cancel.
fn footer(result: &str) -> Option<&str> {
    result.rsplit_once("[agent ").map(|(_, footer)| footer)
}

fn children(request: &Request) -> Vec<&str> {
    let texts = request.results.iter().map(|result| &result.text);
    texts.filter_map(|text| text.strip_prefix("Agent ").or(footer(text))?.get(..8)).collect()
}

impl Script {
    pub fn new(seed: u64) -> Self {
        Self { seed, numbers: AtomicU64::new(0), narrowings: Mutex::default(), arrivals: Default::default() }
    }

    fn unique(&self, noun: &str) -> String {
        format!("{noun} {}", self.numbers.fetch_add(1, Ordering::Relaxed))
    }

    pub fn letter(&self) -> String {
        self.unique("letter")
    }

    pub fn job(&self, narrowing: Narrowing) -> String {
        let job = self.unique("job");
        self.narrowings.lock().unwrap().insert(job.clone(), narrowing);
        job
    }

    pub fn answer(&self, request: &Request) -> Answer {
        self.arrivals.send_modify(|arrivals| *arrivals += 1);
        let mut dice = Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ request.number as u64).fork();
        let mut reply = Answer::text(format!("reply {}", request.number)).output_tokens(dice.u64(50..2000));
        if dice.usize(..8) >= request.step.clamp(1, 5) + usize::from(request.step > 0) {
            for _ in 0..dice.usize(1..=3) {
                let (tool, arguments) = self.call(request, &mut dice);
                reply = reply.and_call(tool, arguments);
            }
        }
        match dice.u32(..200) {
            0..6 => Answer::error(500, "broken").header("retry-after", "0"),
            6..12 => Answer::rate_limited(Duration::ZERO),
            12..14 => Answer::error(401, "wrong key"),
            14..16 => Answer::quota(),
            16..20 => reply.cut_off(),
            20 => reply.drops(),
            21 => reply.ends_early(),
            22 => Answer::hang_up(),
            _ => reply,
        }
    }

    fn call(&self, request: &Request, dice: &mut Rng) -> (&'static str, Value) {
        let child = dice.choice(children(request));
        let is_child = request.prompt.contains("your parent's task");
        match (dice.u32(..20), child) {
            (0..2, Some(child)) => {
                let prompt = self.job(Narrowing::default());
                ("task", json!({"prompt": prompt, "continue_from": child, "background": dice.bool()}))
            }
            (2..4, Some(child)) => ("cancel", json!({"id": child})),
            (4..7, Some(child)) => ("send", json!({"to": child, "text": self.letter()})),
            (7..9, _) => ("wait", json!({"mail": dice.bool()})),
            (9..11, _) => {
                let path = format!("{}/{}", dice.choice(FOLDERS).unwrap(), job_of(request));
                ("write", json!({"path": path, "content": ""}))
            }
            (11, _) if is_child => ("ask", json!({"question": "Which?"})),
            (12..18, _) if is_child => {
                ("send", json!({"to": dice.choice(["parent", "siblings"]), "text": self.letter()}))
            }
            _ => {
                let narrowing = Narrowing {
                    cannot_write: dice.u8(..6) == 0,
                    folder: dice.choice(FOLDERS).filter(|_| dice.u8(..4) == 0),
                };
                let task = json!({
                    "prompt": self.job(narrowing),
                    "role": narrowing.cannot_write.then_some("explore"),
                    "scope": narrowing.folder,
                    "background": dice.bool(),
                    "fork": dice.u8(..5) == 0,
                });
                ("task", task)
            }
        }
    }
}
