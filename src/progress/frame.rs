//! One picture of a tree, in columns: name, progress, tokens, cost, and what is going on.

use std::collections::HashMap;
use std::time::Duration;

use subcontract_core::{Id, Kind, Status};
use subcontract_runtime::{CallProgress, CallState, Progress, Summary};

use super::Watched;
use crate::render;

const LAST_LOG_LINES: usize = 3;

pub(super) struct Frame<'a> {
    top: &'a Summary,
    children: HashMap<Id, Vec<&'a Summary>>,
    watched: &'a HashMap<Id, Watched>,
    name_width: usize,
}

/// A line that is always shown, and those below it, of which as many are shown as fit.
type Section = (String, Vec<String>);

pub(super) fn is_at_work(agent: &Summary) -> bool {
    matches!(agent.status, Status::Running | Status::Waiting)
}

impl<'a> Frame<'a> {
    pub fn new(tree: &'a [Summary], watched: &'a HashMap<Id, Watched>, columns: usize) -> Self {
        let mut children = HashMap::<_, Vec<_>>::new();
        for (parent, agent) in tree[1..].iter().filter_map(|agent| agent.parent.zip(Some(agent))) {
            children.entry(parent).or_default().push(agent);
        }
        Self { top: &tree[0], children, watched, name_width: (columns * 3 / 8).clamp(16, 56) }
    }

    pub fn draw(&self, rows: usize, elapsed: Duration) -> Vec<String> {
        let time = humantime::format_duration(Duration::from_secs(elapsed.as_secs()));
        let Summary { id, title, usage, .. } = self.top;
        let heading =
            format!("{id} {}: {time}, {}", render::brief(title, self.name_width), render::spend(usage));
        let sections = match self.watched.get(id).filter(|_| self.top.kind == Kind::Run) {
            Some(run) => self.run(heading, run.log.progress()),
            None => {
                let step = format!("  step {}: {}", self.step(self.top), self.activity(self.top));
                vec![(heading, Vec::new()), (step, self.below(self.top, 1))]
            }
        };
        fit(sections, rows)
    }

    fn run(&self, heading: String, progress: &Progress) -> Vec<Section> {
        // A spawn key is the call's key and the number of the attempt.
        let call_of = |key: &str| key.rsplit_once('-').map(|(call, _)| call.to_owned());
        let mut attempts = HashMap::<_, Vec<_>>::new();
        for agent in self.children_of(self.top) {
            attempts.entry(agent.origin.as_deref().and_then(call_of)).or_default().push(*agent);
        }
        let mut sections = vec![(heading, Vec::new())];
        for phase in [None].into_iter().chain(progress.phases.iter().map(Some)) {
            let calls = progress.calls.iter().filter(|call| call.phase.as_ref() == phase);
            let calls =
                calls.map(|call| (call, attempts.get(&call_of(&call.key)).map_or(&[][..], Vec::as_slice)));
            let calls = Vec::from_iter(calls);
            if phase.is_some() || !calls.is_empty() {
                sections.push(self.phase(phase.map_or("Calls", String::as_str), &calls));
            }
        }
        let logs = &progress.logs[progress.logs.len().saturating_sub(LAST_LOG_LINES)..];
        sections.extend(logs.iter().map(|line| (format!("> {}", render::brief(line, 300)), Vec::new())));
        sections
    }

    /// Each call comes with the agents of its attempts.
    fn phase(&self, title: &str, calls: &[(&CallProgress, &[&Summary])]) -> Section {
        if calls.is_empty() {
            return (format!("· {}", render::brief(title, self.name_width)), Vec::new());
        }
        let (mut lines, mut failures, mut done, mut queued) = (Vec::new(), Vec::new(), 0, 0);
        for (call, attempts) in calls {
            let agent = attempts.iter().find(|agent| agent.origin.as_ref() == Some(&call.key));
            match (call.standing.state, agent) {
                (CallState::Completed, _) => done += 1,
                (CallState::Failed, _) => {
                    let error = call.standing.error.as_ref().map_or("", |error| &error.message);
                    failures.push(self.row(1, &format!("✗ {}", call.label), "failed", attempts, error));
                }
                (_, None) if call.kind.name() != "agent" => {
                    lines.push(self.row(1, &call.label, "", &[], call.kind.name()));
                }
                (_, Some(agent)) if agent.status != Status::Queued => lines.extend(self.agent(agent, 1)),
                _ => queued += 1,
            }
        }
        let is_open = done + failures.len() < calls.len();
        let mark = if is_open {
            '▸'
        } else if failures.is_empty() {
            '✓'
        } else {
            '✗'
        };
        let notes =
            [(queued, "queued"), (failures.len(), "failed")].into_iter().filter(|(count, _)| *count > 0);
        let notes = Vec::from_iter(notes.map(|(count, word)| format!("{count} {word}"))).join(", ");
        let agents = Vec::from_iter(calls.iter().flat_map(|(_, attempts)| attempts.iter().copied()));
        lines.append(&mut failures);
        (self.row(0, &format!("{mark} {title}"), &format!("{done}/{}", calls.len()), &agents, &notes), lines)
    }

    fn agent(&self, agent: &Summary, depth: usize) -> Vec<String> {
        let (name, step) = (format!("{} {}", agent.id, agent.title), format!("step {}", self.step(agent)));
        let mut lines = vec![self.row(depth, &name, &step, &[agent], &self.activity(agent))];
        lines.extend(self.below(agent, depth + 1));
        lines
    }

    fn below(&self, parent: &Summary, depth: usize) -> Vec<String> {
        let at_work = self.children_of(parent).iter().filter(|child| is_at_work(child));
        at_work.flat_map(|child| self.agent(child, depth)).collect()
    }

    fn children_of(&self, parent: &Summary) -> &[&'a Summary] {
        self.children.get(&parent.id).map_or(&[], Vec::as_slice)
    }

    fn step(&self, agent: &Summary) -> u32 {
        self.watched.get(&agent.id).map_or(agent.steps + 1, |watched| watched.step)
    }

    fn activity(&self, agent: &Summary) -> String {
        let watched = self.watched.get(&agent.id).filter(|_| agent.status == Status::Running);
        watched.map_or_else(|| render::status(agent), |watched| watched.activity.clone())
    }

    /// Tokens and cost are those of `agents` together, and `?` if any is unknown.
    fn row(&self, depth: usize, name: &str, progress: &str, agents: &[&Summary], note: &str) -> String {
        let (indent, width) = (2 * depth, self.name_width.saturating_sub(2 * depth).max(2));
        let tokens: Option<u64> = agents.iter().map(|agent| agent.usage.tokens()).sum();
        let cost: Option<f64> = agents.iter().map(|agent| agent.usage.cost_usd).sum();
        let about = if agents.iter().any(|agent| agent.usage.estimated) { "~" } else { "" };
        let [tokens, cost] = [tokens.map(short), cost.map(|usd| format!("{about}${usd:.2}"))]
            .map(|cell| if agents.is_empty() { String::new() } else { cell.unwrap_or("?".into()) });
        let (name, note) = (render::brief(name, width), render::brief(note, 300));
        format!("{:indent$}{name:width$} {progress:>8} {tokens:>6} {cost:>7}  {note}", "")
            .trim_end()
            .to_owned()
    }
}

fn short(tokens: u64) -> String {
    match tokens {
        0..1000 => tokens.to_string(),
        1000..999_950 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// The sections share the rows evenly, and what a short one leaves goes to the others.
fn fit(sections: Vec<Section>, rows: usize) -> Vec<String> {
    let room = rows.saturating_sub(sections.len());
    let taken = |share: usize| sections.iter().map(|(_, lines)| lines.len().min(share)).sum::<usize>();
    let share = (0..=room).rfind(|share| taken(*share) <= room).unwrap_or(0);
    let shown = sections.into_iter().flat_map(|(heading, mut lines)| {
        if lines.len() > share {
            let hidden = lines.drain(share.saturating_sub(1)..).count();
            lines.extend((share > 0).then(|| format!("  … and {hidden} more")));
        }
        [heading].into_iter().chain(lines)
    });
    shown.collect()
}
