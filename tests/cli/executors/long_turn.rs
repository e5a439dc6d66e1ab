//! The limit on one turn. It is an hour for real programs, so the test brings a program with a shorter one.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use subcontract_core::{ExecutorKind, Usage};
use subcontract_runtime::executor::{Conversation, Launch, Launcher, Link, TurnEnd};
use subcontract_runtime::{Brief, Caller, Environment, Limits, Place, Reason, Result, Runtime, Status};

use super::scripted::agent;

/// Its turns end only when they are stopped.
struct Endless;

impl Launcher for Endless {
    fn launch(&self, _: Launch) -> BoxFuture<'static, Result<Box<dyn Conversation>>> {
        ready(Ok(Box::new(Self) as _)).boxed()
    }

    fn recover(&self, _: &Launch) -> Result<()> {
        Ok(())
    }
}

impl Conversation for Endless {
    fn session(&self) -> Option<String> {
        None
    }

    fn remembers(&self) -> bool {
        true
    }

    fn longest_turn(&self) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn prompt(&mut self, _: String, mut link: Link) -> BoxFuture<'_, Result<TurnEnd>> {
        let stopped = || Ok(TurnEnd { stop: None, text: String::new(), usage: Usage::default() });
        async move { link.stop.changed().map(|_| stopped()).await }.boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        ready(Ok(())).boxed()
    }
}

#[tokio::test]
async fn a_long_turn_is_paused_unless_a_time_limit_allows_more() {
    let cli = agent(":");
    let runtime = Runtime::open(Environment::new(cli.variables(), cli.binary.clone()).unwrap()).unwrap();
    runtime.add_launcher(ExecutorKind::Acp, Endless);
    let caller = Caller::new(&cli.project.join("."), None).unwrap();
    for max_time in [None, Some(Duration::from_millis(500))] {
        let brief = Brief { limits: Limits { max_time, ..Limits::default() }, ..Brief::new("Go") };
        let paused = runtime.join(runtime.spawn(&caller, brief, Place::Here).await.unwrap()).await.unwrap();
        assert_eq!((paused.status, paused.reason), (Status::Paused, Some(Reason::Time)));
        assert_eq!(paused.error.is_some_and(|error| error.contains("a turn took")), max_time.is_none());
    }
}
