//! The live tree on a terminal.

mod frame;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use subcontract_core::{Id, Result};
use subcontract_runtime::{Happening, Log, Runtime, Summary};

use self::frame::{Frame, is_at_work};
use crate::output::printable;
use crate::{render, screen};

const REFRESH: Duration = Duration::from_millis(120);
const MAX_LINES: usize = 30;

pub struct Live {
    screen: MultiProgress,
}

/// While this lives, nothing is drawn.
pub struct Hidden<'a>(&'a Live);

/// An agent's journal, and the last thing that it shows the agent doing.
struct Watched {
    log: Log,
    activity: String,
    /// The step that it is in. A step lasts until the results of its calls are in.
    step: u32,
    replies: u32,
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
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let canvas = self.screen.add(ProgressBar::no_length().with_style(style));
        let (start, mut watched) = (Instant::now(), HashMap::new());
        loop {
            let (began, (columns, rows), mut lines) = (Instant::now(), size(), Vec::new());
            for id in ids {
                let tree = runtime.tree(*id).await?;
                watch(runtime, &tree, &mut watched).await?;
                lines.extend(Frame::new(&tree, &watched, columns).draw(rows / ids.len(), start.elapsed()));
            }
            canvas.set_message(render::lines(lines.iter().take(rows), |line| {
                screen::cut(&printable(line), columns)
            }));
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

/// The columns and rows to draw in. What scrolls off the screen could not be erased.
fn size() -> (usize, usize) {
    let (columns, rows) = screen::size(std::io::stderr()).unwrap_or((80, 24));
    (columns, MAX_LINES.min(rows - 2))
}

/// Reads on in the journals of the top and of the first agents at work.
async fn watch(runtime: &Runtime, tree: &[Summary], watched: &mut HashMap<Id, Watched>) -> Result<()> {
    for agent in tree[1..].iter().filter(|agent| agent.status.is_at_rest()) {
        watched.remove(&agent.id);
    }
    for agent in tree[..1].iter().chain(tree[1..].iter().filter(|agent| is_at_work(agent))).take(MAX_LINES) {
        let watched = match watched.entry(agent.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Watched {
                log: runtime.log(agent.id).await?,
                activity: String::new(),
                step: 1,
                replies: 0,
            }),
        };
        watched.catch_up().await?;
    }
    Ok(())
}

impl Watched {
    async fn catch_up(&mut self) -> Result<()> {
        while let Some(events) = self.log.read().await? {
            for event in events {
                match event.what {
                    Happening::Reply { step, .. } => (self.step, self.replies) = (step, step),
                    Happening::Result { .. } | Happening::Prompt { .. } => self.step = self.replies + 1,
                    _ => {}
                }
                let activity = match event.what {
                    Happening::Reply { calls, .. } if !calls.is_empty() => {
                        Vec::from_iter(calls.iter().map(|call| render::call(&call.tool, &call.arguments)))
                            .join("; ")
                    }
                    Happening::Call(call) => render::call(&call.tool, &call.arguments),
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
