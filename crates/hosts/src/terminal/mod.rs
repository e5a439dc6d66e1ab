//! Drives a program that has no protocol, by typing at it and reading its screen.

mod keys;
mod line;
mod program;
mod screen;
mod tmux;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use regex::Regex;
use subcontract_core::{Error, Executor, Observation, Result, Stop, Usage, text};
use subcontract_runtime::executor::{Conversation, Launch, Launcher, Link, Patterns, TurnEnd, Update};
use subcontract_sandbox::{Exit, Tier};
use tokio::time::{Instant, sleep, timeout};

use self::keys::{Reading, keys};
use self::program::{Look, Program};
use self::screen::{Screen, has_printed};
use self::tmux::SCROLLBACK;
use crate::confine::{confine, executor_of};
use crate::home::PrivateHome;

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// A program that shows no prompt counts as ready once its greeting, or its empty screen, has stood this long.
const AFTER_GREETING: Duration = Duration::from_secs(2);
const AFTER_NOTHING: Duration = Duration::from_secs(5);
/// A prompt that is gone again within this time was only passing.
const SETTLED: Duration = Duration::from_millis(100);
/// For a screen that never settles.
const AFTER_PATTERN: Duration = Duration::from_secs(1);
/// A program may echo nothing.
const ECHO_WAIT: Duration = Duration::from_secs(2);
/// Where nothing says how a turn ends, and the program shows no prompt.
const DEFAULT_STILLNESS: Duration = Duration::from_secs(10);
const MAX_REPORT_BYTES: usize = 40_000;
const LINES_IN_ERROR: usize = 20;

pub struct Terminal;

struct Session {
    executor: Executor,
    program: Program,
    home: Arc<PrivateHome>,
    patterns: Patterns,
    stillness: Option<Duration>,
    /// The screen as the turn's first Enter was pressed. What follows is the program's.
    echoed: Screen,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Pattern,
    Prompt,
    Stillness,
    Exit { had_all: bool },
}

impl Launcher for Terminal {
    fn launch(&self, launch: Launch) -> BoxFuture<'static, Result<Box<dyn Conversation>>> {
        async move {
            let executor = executor_of(&launch);
            let command = [&executor.terminal.prefix[..], &executor.command].concat();
            let confined = confine(&launch, &command[0]).await?;
            let mut session = Session {
                executor: executor.clone(),
                patterns: Patterns::of(executor)?,
                stillness: executor.terminal.stillness,
                program: Program::start(&launch, &confined, &command[1..]).await?,
                home: confined.home,
                echoed: Screen::default(),
            };
            match session.begin(confined.shell.tier()).await {
                Ok(()) => Ok(Box::new(session) as Box<dyn Conversation>),
                Err(error) => Box::new(session).close().await.and(Err(error)),
            }
        }
        .boxed()
    }

    fn recover(&self, launch: &Launch) -> Result<()> {
        PrivateHome::recover(launch)
    }
}

impl Session {
    /// Waits until the program is ready for input, and settles how its turns end.
    async fn begin(&mut self, tier: Tier) -> Result<()> {
        let Patterns { prompt, finish } = &mut self.patterns;
        let is_ready = |Look { screen, still, .. }: Look| match &prompt {
            Some(prompt) => screen.shows_prompt(prompt) && still >= SETTLED,
            None if screen.guess_prompt().is_some() => still >= SETTLED,
            None => still >= if screen.text.is_empty() { AFTER_NOTHING } else { AFTER_GREETING },
        };
        let (name, limit) = (&self.executor.name, START_TIMEOUT.min(self.executor.terminal.timeout));
        let ready = timeout(limit, self.program.until(|look| is_ready(look).then_some(()))).await;
        let (problem, hint) = match (ready.ok().transpose()?, self.program.exit) {
            (Some(Some(())), _) => {
                if prompt.is_none() && finish.is_none() && self.stillness.is_none() {
                    *prompt = self.program.screen.guess_prompt();
                    self.stillness = prompt.is_none().then_some(DEFAULT_STILLNESS);
                }
                return Ok(());
            }
            (_, Some(exit)) => (
                format!("ended before anything was typed ({exit})"),
                match tier == Tier::None || self.executor.terminal.prefix.is_empty() {
                    true => "`command` must start a program that waits for input",
                    false => {
                        "the prefix runs in the sandbox too: one that needs a socket of this machine, as \
                         `docker exec` does, needs --no-sandbox, or --allow-write for that socket"
                    }
                },
            ),
            _ => (
                format!("was not ready for input within {limit:?}, so nothing was typed"),
                "set `prompt` to a pattern for the end of the line on which it waits",
            ),
        };
        // Whole lines, since a part of a key would not be hidden.
        let lines = Vec::from_iter(self.program.screen.text.lines());
        let screen = lines[lines.len().saturating_sub(LINES_IN_ERROR)..].join("\n");
        Err(Error::system(format!("{name} {problem}; {hint}. Its screen:\n{screen}")))
    }

    /// Types the text, and waits for the end of the turn.
    async fn converse(&mut self, text: &str) -> Result<End> {
        let (before, reading) = (self.program.screen.clone(), self.program.line.reading());
        keys(text, reading)?;
        let needs_editor = reading == Reading::Pastes && self.executor.terminal.prompt.is_none();
        // Typed ahead, later lines would be running when the prompt after the first is shown.
        let is_by_line = reading != Reading::Pastes && self.patterns.prompt.is_some();
        let parts = if is_by_line { text.split('\n').collect() } else { vec![text] };
        for (number, part) in parts.iter().enumerate() {
            let is_last = number + 1 == parts.len();
            let Some(entered) = self.enter(part, number == 0).await? else {
                return Ok(End::Exit { had_all: false });
            };
            let (Patterns { prompt, finish }, stillness, echoed) =
                (&self.patterns, self.stillness, &self.echoed);
            let judge = |Look { screen, heard, still, takes_pastes }: Look| {
                // A line editor stops taking pastes while a command runs, whatever that prints.
                let is_waiting = heard > entered && still >= SETTLED && (takes_pastes || !needs_editor);
                // Between the lines of a block a program has other prompts.
                let is_at_prompt =
                    |prompt| screen.shows_prompt(prompt) || !is_last && screen.shows_continuation();
                let is_finished = |finish: &Regex| {
                    finish.is_match(&screen.since(echoed))
                        && has_printed(finish, &screen.since(&before), text)
                };
                if is_last && finish.as_ref().is_some_and(is_finished) {
                    Some(End::Pattern)
                } else if is_waiting && prompt.as_ref().is_some_and(is_at_prompt) {
                    Some(End::Prompt)
                } else {
                    stillness.filter(|stillness| still >= *stillness).map(|_| End::Stillness)
                }
            };
            match self.program.until(judge).await? {
                None => return Ok(End::Exit { had_all: is_last }),
                Some(End::Pattern) => {
                    // The pattern may be only the start of the answer.
                    let matched = Instant::now();
                    let is_over = |look: Look| look.still >= SETTLED || matched.elapsed() >= AFTER_PATTERN;
                    self.program.until(|look| is_over(look).then_some(())).await?;
                    return Ok(End::Pattern);
                }
                Some(end) if is_last => return Ok(end),
                Some(_) => {}
            }
        }
        unreachable!("the last part returns")
    }

    /// Returns how much had been heard when Enter was pressed. `None` if the program exits first.
    async fn enter(&mut self, text: &str, is_first: bool) -> Result<Option<u64>> {
        let (heard_before, program) = (self.program.heard(), &mut self.program);
        // A program that has let go of its terminal is about to exit, which the waits find.
        program.line.press(&keys(text, program.line.reading())?).await.ok();
        // An echo that came after Enter would pass for the program's answer.
        let (typed, delay) = (Instant::now(), self.executor.terminal.enter_delay);
        let has_echoed = |Look { heard, still, .. }: Look| {
            let has_echoed = (heard > heard_before || text.is_empty()) && still >= SETTLED;
            (has_echoed || typed.elapsed() >= ECHO_WAIT).then_some(())
        };
        if program.until(has_echoed).await?.is_none() {
            return Ok(None);
        }
        sleep(delay.saturating_sub(typed.elapsed())).await;
        if is_first {
            self.echoed = program.screen.clone();
        }
        let heard = program.heard();
        program.line.press(b"\r").await.ok();
        Ok(Some(heard))
    }

    /// What the program has printed in this turn.
    fn output(&self, end: Option<End>) -> String {
        let screen = &self.program.screen;
        let shown = if screen.is_full_screen { screen.text.clone() } else { screen.since(&self.echoed) };
        let mut output = shown.as_str();
        // Output that lacks a last line end shares its line with the prompt.
        let is_only_prompt = |before: &str| before.is_empty() || before.ends_with('\n');
        if end == Some(End::Prompt)
            && self.echoed.text.lines().any(|line| line.starts_with(&screen.cursor_row))
        {
            output =
                output.strip_suffix(&screen.cursor_row).filter(|it| is_only_prompt(it)).unwrap_or(output);
        }
        text::clip(output.trim_matches('\n'), MAX_REPORT_BYTES).into_owned()
    }

    async fn take_turn(&mut self, text: String, mut link: Link) -> Result<TurnEnd> {
        let updates = &link.updates;
        let (name, limit) = (self.executor.name.clone(), self.executor.terminal.timeout);
        let attach = self.program.tmux.attach_command();
        updates.send(Update::Observed(Observation::Shown { attach })).await.ok();
        self.echoed = self.program.screen.clone();
        let text = text.replace("\r\n", "\n");
        let end = tokio::select! {
            biased;
            _ = link.stop.wait_for(|is_set| *is_set).map(drop) => Ok(None),
            end = self.converse(text.strip_suffix('\n').unwrap_or(&text)) => end.map(Some),
            () = sleep(limit) => Err(Error::system(format!("{name} did not finish within {limit:?}"))
                .hint(format!("raise `timeout`, or mend `prompt` or `finish`, under [executors.{name}]"))),
        };
        if !matches!(end, Ok(Some(_))) {
            self.program.look_again().await;
        }
        self.home.share_tokens()?;
        let end = end.and_then(|end| match (self.program.exit, end) {
            (Some(exit), _) if exit != Exit::Code(0) => Err(Error::system(format!("{name} ended: {exit}"))),
            (_, Some(End::Exit { had_all: false })) => {
                Err(Error::system(format!("{name} ended before all of the text was typed")))
            }
            _ => Ok(end),
        });
        if self.program.screen.may_be_cut {
            let warning =
                format!("the start of what {name} printed may be missing: {SCROLLBACK} rows are kept");
            updates.send(Update::Warning(warning)).await.ok();
        }
        let Ok(Some(end)) = end else {
            updates.send(Update::Observed(Observation::Said { text: self.output(None) })).await.ok();
            return end.map(|_| TurnEnd { stop: None, text: String::new(), usage: Usage::default() });
        };
        if let (End::Stillness, Some(stillness)) = (end, self.stillness) {
            let warning = format!(
                "finished by stillness: the screen of {name} did not change for {stillness:?}, so it may not have been done"
            );
            updates.send(Update::Warning(warning)).await.ok();
        }
        let output = Some(self.output(Some(end))).filter(|output| !output.trim().is_empty());
        let text = output.unwrap_or_else(|| format!("[{name} printed nothing]"));
        Ok(TurnEnd { stop: Some(Stop::End), text, usage: Usage::default() })
    }
}

impl Conversation for Session {
    fn session(&self) -> Option<String> {
        None
    }

    fn remembers(&self) -> bool {
        false
    }

    /// Its own `timeout` ends a turn.
    fn longest_turn(&self) -> Option<Duration> {
        None
    }

    fn prompt(&mut self, text: String, link: Link) -> BoxFuture<'_, Result<TurnEnd>> {
        self.take_turn(text, link).boxed()
    }

    fn close(mut self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        async move {
            self.program.tmux.end().await;
            self.home.close()
        }
        .boxed()
    }
}
