//! Putting inbox items to the person at the terminal, one at a time.

use std::io::BufRead;
use std::sync::OnceLock;

use futures_util::future::try_join_all;
use subcontract_core::{ErrorKind, Id, Result};
use subcontract_runtime::{InboxItem, ItemKind};
use tokio::sync::{Mutex, mpsc};

use crate::app::App;
use crate::foreground::has_person;
use crate::output;
use crate::progress::Live;

/// Returns only with an error.
pub async fn serve_inbox(app: &App, ids: &[Id], live: &Live) -> Result<Vec<()>> {
    try_join_all(ids.iter().map(|id| serve_tree(app, *id, live))).await
}

async fn serve_tree(app: &App, id: Id, live: &Live) -> Result<()> {
    let mut item = app.runtime.next_item(id, None).await?;
    loop {
        // It may be answered from elsewhere while we ask.
        let next = app.runtime.next_item(id, Some(item.id));
        tokio::pin!(next);
        item = tokio::select! {
            next = &mut next => next?,
            asked = put(app, &item, live) => match asked {
                Err(error) if !matches!(error.kind, ErrorKind::Conflict | ErrorKind::Usage) => return Err(error),
                _ => next.await?,
            },
        };
    }
}

async fn put(app: &App, item: &InboxItem, live: &Live) -> Result<()> {
    let (runtime, caller, id) = (&app.runtime, &app.caller, item.id.as_str());
    let question = format!("Agent {} ({}) asks: {}", item.agent, item.role, item.text);
    if !has_person() {
        output::note(&question);
        output::hint(&match item.kind {
            ItemKind::Approval => format!("run `subcontract approve {id}` or `subcontract deny {id}`"),
            ItemKind::Question => format!("run `subcontract answer {id} TEXT`"),
        });
        return Ok(());
    }
    let mut lines = typed_lines().lock().await;
    let _hidden = live.hide();
    // What was typed before the question was shown is no answer to it.
    rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
    while lines.try_recv().is_ok() {}
    output::note(&question);
    loop {
        output::note(match item.kind {
            ItemKind::Approval => "Allow it? y = yes, n = no, a = yes to all of this kind in this tree",
            ItemKind::Question => "Type your answer:",
        });
        let decided = match (item.kind, lines.recv().await.as_deref().map(str::trim)) {
            (_, Some("")) => continue,
            (ItemKind::Question, Some(text)) => runtime.answer(caller, id, text).await,
            (ItemKind::Approval, Some(word)) => match &*word.to_lowercase() {
                "y" | "yes" => runtime.approve(caller, id, false).await,
                "a" | "all" => runtime.approve(caller, id, true).await,
                "n" | "no" => runtime.deny(caller, id).await,
                _ => continue,
            },
            (_, None) => runtime.deny(caller, id).await,
        };
        return decided.map(drop);
    }
}

/// A read of the terminal cannot be cancelled, so one thread does them all.
fn typed_lines() -> &'static Mutex<mpsc::UnboundedReceiver<String>> {
    static LINES: OnceLock<Mutex<mpsc::UnboundedReceiver<String>>> = OnceLock::new();
    LINES.get_or_init(|| {
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            std::io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Mutex::new(lines)
    })
}
