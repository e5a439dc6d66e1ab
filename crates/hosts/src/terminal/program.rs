//! A program on a terminal in its sandbox, and waiting for what it shows.

use std::time::Duration;

use subcontract_core::{Context, Id, Result};
use subcontract_runtime::executor::Launch;
use subcontract_sandbox::{Command, Exit, Process};
use tokio::time::{Instant, sleep, timeout};

use super::line::Line;
use super::screen::Screen;
use super::tmux::{SIZE, Tmux};
use crate::confine::{Confined, executor_of};

const LOOKS: Duration = Duration::from_millis(50);
/// A capture takes a process, so a program that keeps printing is looked at less often.
const BUSY_LOOKS: Duration = Duration::from_millis(250);
/// For a program's last words, if a job that it left keeps its terminal open.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(super) struct Program {
    pub tmux: Tmux,
    pub line: Line,
    /// As it was last seen.
    pub screen: Screen,
    pub exit: Option<Exit>,
    process: Process,
}

/// What a wait is judged by.
pub(super) struct Look<'a> {
    pub screen: &'a Screen,
    /// How many bytes the program had printed, at least, when the screen was captured.
    pub heard: u64,
    /// How long, within this wait, the screen has been the same.
    pub still: Duration,
    pub takes_pastes: bool,
}

impl Program {
    pub async fn start(launch: &Launch, confined: &Confined, arguments: &[String]) -> Result<Self> {
        let executor = executor_of(launch);
        let folder = launch.workspace.private_folder().join("tmux");
        let (tmux, pane) = Tmux::start(folder, &launch.environment, executor).await?;
        let mut command = Command { terminal: Some(SIZE), ..Command::new(&confined.program, arguments) };
        // A pager would wait for a key, and the user's shell history is no place for what we type.
        let fixed = [("TERM", "screen-256color"), ("PAGER", "cat"), ("GIT_PAGER", "cat"), ("HISTFILE", "")];
        // In another encoding, a line editor takes the bytes of a letter such as `é` for commands.
        let locale =
            ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(|name| launch.environment.variable(name));
        let is_utf8 = locale.is_some_and(|locale| locale.to_lowercase().replace('-', "").contains("utf8"));
        let variables = fixed.into_iter().chain((!is_utf8).then_some(("LC_ALL", "C.UTF-8")));
        command.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
        let cannot = || format!("cannot start {}", executor.name);
        let mut process = confined.shell.spawn(command).await.or_system(cannot)?;
        let line =
            Line::connect(process.terminal.take().expect("it was asked for"), &pane).or_system(cannot)?;
        Ok(Self { tmux, line, screen: Screen::default(), exit: None, process })
    }

    pub fn heard(&self) -> u64 {
        self.line.heard.borrow().bytes
    }

    /// For a turn that is cut short between two looks. If tmux is gone, the last screen stands.
    pub async fn look_again(&mut self) {
        if let Ok(screen) = self.tmux.screen().await {
            self.screen = screen;
        }
    }

    /// Waits until `judge` has a verdict. `None` if the program exits first.
    pub async fn until<T>(&mut self, mut judge: impl FnMut(Look) -> Option<T>) -> Result<Option<T>> {
        let (mut changed, mut heard, mut is_settled, mut changes) = (Instant::now(), 0, false, 0);
        while self.exit.is_none() {
            // tmux draws a moment after we hear, so a screen counts as settled when it is seen twice.
            if !is_settled || heard != self.heard() {
                let (heard_now, screen) = (self.heard(), self.tmux.screen().await?);
                let is_same =
                    (&screen.text, &screen.cursor_row) == (&self.screen.text, &self.screen.cursor_row);
                is_settled = is_same && heard == heard_now;
                (heard, self.screen) = (heard_now, screen);
                if !is_same {
                    changed = Instant::now();
                }
            }
            changes = if is_settled { 0 } else { changes + 1 };
            let takes_pastes = self.line.reading() == super::Reading::Pastes;
            if let Some(verdict) =
                judge(Look { screen: &self.screen, heard, still: changed.elapsed(), takes_pastes })
            {
                return Ok(Some(verdict));
            }
            if let Ok(exit) = timeout(if changes > 5 { BUSY_LOOKS } else { LOOKS }, self.process.wait()).await
            {
                self.exit = Some(exit);
                self.take_last_screen().await?;
            }
        }
        Ok(None)
    }

    async fn take_last_screen(&mut self) -> Result<()> {
        timeout(LAST_WORDS, &mut self.line.output).await.ok();
        self.line.output.abort();
        let mark = Id::random().to_string();
        self.line.set_title(&mark).await.or_system(|| "cannot reach tmux")?;
        loop {
            self.screen = self.tmux.screen().await?;
            if self.screen.title == mark {
                return Ok(());
            }
            sleep(LOOKS).await;
        }
    }
}
