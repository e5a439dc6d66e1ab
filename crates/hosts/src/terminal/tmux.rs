//! The private tmux server, which draws the program's screen and shows it to whoever attaches.
//!
//! Whoever reaches a tmux server can make it run commands. So it stays outside the program's sandbox,
//! with its socket in a folder that the sandbox hides, and its pane runs nothing of the program's.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use subcontract_core::{Context, Environment, Error, Executor, Result};
use subcontract_runtime::executor::find_tmux;
use subcontract_sandbox::{Command, Policy, Process, Shell, TerminalSize, Tier};
use tokio::time::{Instant, sleep, timeout};

use super::screen::Screen;

pub(super) const SIZE: TerminalSize = TerminalSize { columns: 120, rows: 40 };
pub(super) const SCROLLBACK: usize = 5000;
/// Relative to the server's folder, whose whole path may be too long for a socket's.
const SOCKET: &str = "socket";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const END_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Tmux {
    /// It confines nothing, but ends the server even if this process is killed.
    shell: Shell,
    program: PathBuf,
    folder: PathBuf,
    server: Process,
}

impl Tmux {
    /// Also returns the terminal device of its one pane.
    pub async fn start(
        folder: PathBuf,
        environment: &Environment,
        executor: &Executor,
    ) -> Result<(Self, PathBuf)> {
        let program = find_tmux(environment, executor)?;
        // A crash leaves the socket's file behind.
        fs::remove_dir_all(&folder).ok();
        DirBuilder::new()
            .mode(0o700)
            .create(&folder)
            .or_system(|| format!("cannot make {}", folder.display()))?;
        let policy = Policy { tree: folder.clone(), temp: folder.clone(), ..Policy::default() };
        let shell =
            Shell::start(&environment.helper, Tier::None, policy).await.or_system(|| "cannot start tmux")?;
        let server = Command::new(&program, ["-f", "/dev/null", "-S", SOCKET, "-D"]);
        let mut server = shell.spawn(server).await.or_system(|| "cannot start tmux")?;
        let is_up = async {
            let deadline = Instant::now() + START_TIMEOUT;
            while ask(&shell, &program, "list-sessions").await.is_err() && Instant::now() < deadline {
                sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            () = is_up => {}
            exit = server.wait() => {
                return Err(Error::system(format!("{} ended as it started ({exit})", program.display()))
                    .hint("install tmux 3.2 or newer, and a UTF-8 locale"));
            }
        }
        let (tmux, TerminalSize { columns, rows }) = (Self { shell, program, folder, server }, SIZE);
        // What the program prints must not get through to the terminal or the clipboard of a person who watches.
        let set_up = format!(
            "set -g history-limit {SCROLLBACK} ; set -g status off ; set -s set-clipboard off ; \
             set -gq allow-passthrough off ; new-session -d /bin/sleep {} ; \
             resize-window -x {columns} -y {rows} ; display -p #{{pane_tty}}",
            i32::MAX
        );
        let device = tmux.ask(&set_up).await?.trim().into();
        Ok((tmux, device))
    }

    async fn ask(&self, words: &str) -> Result<String> {
        ask(&self.shell, &self.program, words).await
    }

    pub async fn screen(&self) -> Result<Screen> {
        let facts = "#{cursor_y},#{history_size},#{alternate_on},#{pane_title}";
        let answer =
            self.ask(&format!("display -p {facts} ; capture-pane -p ; capture-pane -p -J -S -")).await?;
        read_screen(&answer).ok_or_else(|| Error::system("tmux did not describe its screen"))
    }

    /// For a person's shell.
    pub fn attach_command(&self) -> String {
        format!("(cd {} && tmux -S {SOCKET} attach -r)", crate::hook::quoted(&self.folder.to_string_lossy()))
    }

    pub async fn end(&mut self) {
        // Asked to end, it puts the terminal of a person who watches back in order.
        self.ask("kill-server").await.ok();
        timeout(END_TIMEOUT, self.server.wait()).await.ok();
        self.shell.end().await;
        fs::remove_dir_all(&self.folder).ok();
    }
}

/// `words` are ours alone: nothing that is typed or printed ever goes into a tmux command.
async fn ask(shell: &Shell, program: &Path, words: &str) -> Result<String> {
    let arguments = ["-u", "-N", "-S", SOCKET].into_iter().chain(words.split_whitespace());
    let output = shell.output(Command::new(program, arguments), b"").await.or_system(|| "cannot run tmux")?;
    match output.exit.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => {
            Err(Error::system(format!("tmux failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
        }
    }
}

fn read_screen(answer: &str) -> Option<Screen> {
    let mut lines = answer.lines().map(str::trim_end);
    let mut facts = lines.next()?.splitn(4, ',');
    let (cursor, history): (usize, usize) = (facts.next()?.parse().ok()?, facts.next()?.parse().ok()?);
    let rows = Vec::from_iter(lines.by_ref().take(SIZE.rows.into()));
    Some(Screen {
        is_full_screen: facts.next()? == "1",
        title: facts.next()?.to_owned(),
        cursor_row: (*rows.get(cursor)?).to_owned(),
        is_cursor_last: rows[cursor + 1..].iter().all(|row| row.is_empty()),
        // At the limit tmux drops the oldest tenth.
        may_be_cut: history >= SCROLLBACK - SCROLLBACK / 10,
        text: Vec::from_iter(lines).join("\n").trim_end().to_owned(),
    })
}
