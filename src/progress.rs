//! The live tree on a terminal.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use subcontract_core::{Id, Kind, Result, Status};
use subcontract_runtime::{CallState, Happening, Log, Progress, Runtime, Summary};

use crate::output::printable;
use crate::render;

const REFRESH: Duration = Duration::from_millis(120);
const MAX_LINES: usize = 18;

pub struct Live {
    screen: MultiProgress,
}

/// While this lives, nothing is drawn.
pub struct Hidden<'a>(&'a Live);

/// An agent's journal, and the last thing that it shows the agent doing.
struct Watched {
    log: Log,
    activity: String,
}

impl Live {
    pub fn new() -> Self {
        Self { screen: MultiProgress::new() }
    }

    pub fn hide(&self) -> Hidden<'_> {
        self.screen.clear().ok();
        self.screen.set_draw_target(ProgressDrawTarget::hidden());
        Hidden(self)
    }

    /// Draws until it is dropped. Without a terminal it returns at once.
    pub async fn show(&self, runtime: &Runtime, ids: &[Id]) -> Result<()> {
        if !std::io::stderr().is_terminal() {
            return Ok(());
        }
        let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
        let (mut watched, mut bars) = (HashMap::new(), Vec::new());
        loop {
            let (began, mut lines) = (Instant::now(), Vec::new());
            for id in ids {
                lines.extend(tree_lines(runtime, *id, &mut watched).await?);
            }
            if lines.len() > MAX_LINES {
                let more = format!("… and {} more", lines.drain(MAX_LINES..).count());
                lines.push(more);
            }
            let new_bar = || self.screen.add(ProgressBar::no_length().with_style(style.clone()));
            bars.resize_with(lines.len(), new_bar);
            bars.iter().zip(lines).for_each(|(bar, line)| bar.set_message(printable(&line).into_owned()));
            // A large tree is drawn less often, so that drawing never slows the work.
            tokio::time::sleep(REFRESH.max(began.elapsed() * 10)).await;
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.screen.clear().ok();
    }
}

impl Drop for Hidden<'_> {
    fn drop(&mut self) {
        self.0.screen.set_draw_target(ProgressDrawTarget::stderr());
    }
}

async fn tree_lines(runtime: &Runtime, top: Id, watched: &mut HashMap<Id, Watched>) -> Result<Vec<String>> {
    let tree = runtime.tree(top).await?;
    let is_active =
        |agent: &&Summary| agent.id == top || matches!(agent.status, Status::Running | Status::Waiting);
    let active = Vec::from_iter(tree.iter().filter(is_active));
    watched.retain(|id, _| !tree.iter().any(|agent| agent.id == *id && agent.status.is_at_rest()));
    for agent in active.iter().take(MAX_LINES) {
        let watched = match watched.entry(agent.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Watched { log: runtime.log(agent.id).await?, activity: String::new() })
            }
        };
        watched.catch_up().await?;
    }
    let mut lines = Vec::new();
    let no_phases = Progress::default();
    let progress = watched.get(&top).map_or(&no_phases, |run| run.log.progress());
    draw(&tree[0], &active, watched, 0, &mut lines);
    if tree[0].kind == Kind::Run {
        lines.truncate(1);
        for phase in progress.phases.iter().map(Some).chain([None]) {
            let calls = Vec::from_iter(progress.calls.iter().filter(|call| call.phase.as_ref() == phase));
            let in_state = |state| calls.iter().filter(|call| call.standing.state == state).count();
            if phase.is_some() || !calls.is_empty() {
                let (done, failed) = (in_state(CallState::Completed), in_state(CallState::Failed));
                let failed = if failed > 0 { format!(", {failed} failed") } else { String::new() };
                let title = render::brief(phase.map_or("Calls", String::as_str), 40);
                lines.push(format!("  {title}: {done} of {} done{failed}", calls.len()));
            }
            let is_of_phase =
                |agent: &&&Summary| calls.iter().any(|call| agent.origin.as_ref() == Some(&call.key));
            active
                .iter()
                .take(MAX_LINES)
                .filter(is_of_phase)
                .for_each(|call| draw(call, &active, watched, 2, &mut lines));
        }
        lines.extend(progress.logs.last().map(|line| format!("  {}", render::brief(line, 200))));
    }
    Ok(lines)
}

fn draw(
    agent: &Summary,
    active: &[&Summary],
    watched: &HashMap<Id, Watched>,
    depth: usize,
    lines: &mut Vec<String>,
) {
    let activity = match watched.get(&agent.id) {
        Some(watched) if agent.status == Status::Running && agent.kind == Kind::Agent => {
            watched.activity.clone()
        }
        _ => render::status(agent),
    };
    let step = if agent.kind == Kind::Agent { format!("step {}, ", agent.steps + 1) } else { String::new() };
    let (indent, title) = ("  ".repeat(depth), render::brief(&agent.title, 18));
    lines.push(format!("{indent}{} {title}: {step}{} | {activity}", agent.id, render::spend(&agent.usage)));
    for child in active.iter().filter(|child| child.parent == Some(agent.id)) {
        draw(child, active, watched, depth + 1, lines);
    }
}

impl Watched {
    async fn catch_up(&mut self) -> Result<()> {
        while let Some(events) = self.log.read().await? {
            for event in events {
                let activity = match event.what {
                    Happening::Reply { calls, .. } if !calls.is_empty() => {
                        Vec::from_iter(calls.iter().map(|call| render::call(&call.tool, &call.arguments)))
                            .join("; ")
                    }
                    Happening::Reply { .. } => "finishing".into(),
                    Happening::RequestFailed { error } => format!("retrying: {error}"),
                    Happening::Result { tool, .. } => format!("thinking after {tool}"),
                    Happening::Prompt { .. } | Happening::Resumed => "thinking".into(),
                    _ => continue,
                };
                self.activity = render::brief(&activity, 200);
            }
        }
        Ok(())
    }
}
