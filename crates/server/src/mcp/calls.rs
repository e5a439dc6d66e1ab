//! Each tool, as calls of the runtime.

use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult};
use serde_json::{Value, json};
use subcontract_core::{Error, Id, Result, Status, text};
use subcontract_runtime::{Bounded, Brief, Integration, Listing, Plan, WORKFLOW_DECLARATIONS};
use tokio::time::Instant;

use super::arguments::{self, CouncilAction, parse};
use super::attend::{Attended, Awaited, MOST_AWAITED};
use super::pages::Source;
use super::results::{self, LEAST_SHARE, RESULT_BYTES, structured};
use super::{Context, Server, tasks};

/// Each long text of a transcript, such as a file that was read, is cut to this.
const EVENT_TEXT_BYTES: usize = 2000;

/// One request.
struct Call<'a> {
    server: &'a Server,
    bounded: &'a Bounded,
    context: &'a Context,
    deadline: Instant,
    /// Equal for a call that is made again.
    digest: String,
    /// What it was waiting for, if this is the retry that brings the person's answers.
    retried: Option<Awaited>,
}

pub fn digest(request: &CallToolRequestParams) -> String {
    let mut named = json!([request.name, request.arguments.iter().find(|given| !given.is_empty())]);
    named.sort_all_objects();
    text::digest(named.to_string())
}

impl Server {
    /// `None` if there is no such tool.
    pub(super) async fn call(
        &self,
        request: CallToolRequestParams,
        digest: String,
        retried: Option<Awaited>,
        context: &Context,
    ) -> Result<Option<CallToolResponse>> {
        let (deadline, given) = (Instant::now() + self.max_wait, request.arguments.unwrap_or_default());
        if let Some(Awaited { ids, .. }) = &retried {
            for id in ids {
                self.bounded.runtime.id(&self.bounded.caller, id.as_str()).await?;
            }
            self.take_responses(ids, request.input_responses.unwrap_or_default()).await?;
        }
        let call = Call { server: self, bounded: &self.bounded, context, deadline, digest, retried };
        Ok(Some(match &*request.name {
            "task" => call.task(parse(given)?).await?,
            "resume" => call.resume(parse(given)?).await?,
            "workflow" => call.workflow(parse(given)?).await?,
            "wait" => call.wait(parse(given)?).await?,
            "list" => call.list(parse(given)?).await?.into(),
            "log" => call.log(parse(given)?).await?.into(),
            "diff" => call.diff(parse(given)?).await?.into(),
            "send" => call.send(parse(given)?).await?.into(),
            "answer" => call.answer(parse(given)?).await?.into(),
            "cancel" => call.cancel(parse(given)?).await?.into(),
            "integrate" => call.integrate(parse(given)?).await?.into(),
            "discard" => call.discard(parse(given)?).await?.into(),
            "council" => structured(call.council(parse(given)?).await?).into(),
            _ => return Ok(None),
        }))
    }
}

/// Starting work, and waiting for it.
impl Call<'_> {
    async fn task(self, task: arguments::Task) -> Result<CallToolResponse> {
        let (source, forks, background) = (task.continue_from.clone(), task.fork, task.background);
        let is_offline = task.network == Some(false) && source.is_none();
        let bounded = if is_offline { self.bounded.without_network() } else { self.bounded.clone() };
        let brief = task.brief();
        let start = async move {
            match (source, forks) {
                (None, false) => bounded.spawn(brief).await,
                (None, true) => Err(Error::usage("`fork` needs `continue_from`, the agent to start from")
                    .hint("your own conversation cannot be forked: put what matters into the prompt")),
                (Some(source), true) => bounded.fork(&source, None, brief).await,
                (Some(_), false) if brief.key.is_some() => {
                    Err(Error::usage("an agent keeps its key").hint("leave out `key`, or give `fork`"))
                }
                (Some(source), false) => bounded.continue_agent(&source, brief).await,
            }
        };
        self.start(background, start).await
    }

    async fn resume(self, resume: arguments::Resume) -> Result<CallToolResponse> {
        let (bounded, limits, background) = (self.bounded.clone(), resume.limits()?, resume.background);
        self.start(
            background,
            async move { bounded.resume(&resume.id, limits, resume.script.as_deref()).await },
        )
        .await
    }

    async fn workflow(self, asked: arguments::Workflow) -> Result<CallToolResponse> {
        let arguments::Workflow { script, args, key, dry_run, allow_failures, background } = asked;
        let Some(script) = script else {
            let mut saved = self.bounded.runtime.workflows(&self.bounded.caller).await?;
            let (all, room) =
                (saved.len(), RESULT_BYTES.saturating_sub(json!(WORKFLOW_DECLARATIONS).to_string().len()));
            saved.truncate(results::fitting(saved.iter(), room));
            let listing =
                json!({"workflows": saved, "left_out": all - saved.len(), "api": WORKFLOW_DECLARATIONS});
            return Ok(structured(listing).into());
        };
        let workflow = subcontract_runtime::Workflow { script, args, allow_failures };
        let (bounded, brief) = (self.bounded.clone(), Brief { key, ..Brief::default() });
        if !dry_run {
            return self.start(background, async move { bounded.run_workflow(workflow, brief).await }).await;
        }
        let dry = tokio::time::timeout_at(self.deadline, bounded.dry_run(workflow, brief)).await;
        let plan =
            json!(Plan::from(&dry.map_err(|_| Error::usage("the dry run takes too long for one call"))??));
        Ok(match plan.to_string() {
            text if text.len() <= RESULT_BYTES => structured(plan),
            text => results::plain(text::clip(&text, RESULT_BYTES).into_owned()),
        }
        .into())
    }

    async fn start(
        mut self,
        background: bool,
        start: impl Future<Output = Result<Id>> + Send + 'static,
    ) -> Result<CallToolResponse> {
        let awaited = match self.retried.take() {
            Some(awaited) => awaited,
            None => {
                let start = async { Ok(vec![start.await?]) };
                match self.server.slow.run(&self.digest, self.deadline, start).await? {
                    Some(ids) => Awaited::all(ids, &self.digest),
                    None => return Ok(still_going_on().into()),
                }
            }
        };
        let &[id] = &awaited.ids[..] else { return Err(Error::usage("the requestState is another call's")) };
        if background {
            return Ok(results::outcome(&self.server.see(vec![id]).await?[0]).into());
        }
        if tasks::are_declared(self.context) {
            return self.server.new_task(id).await.map(Into::into);
        }
        Ok(match self.server.attend(awaited, self.deadline, self.context).await? {
            Attended::Seen(seen) => results::outcome(&seen[0]).into(),
            Attended::Asking(request) => request.into(),
        })
    }

    async fn wait(mut self, wait: arguments::Wait) -> Result<CallToolResponse> {
        let longest = self.server.max_wait;
        let timeout = wait.timeout_s.map_or(Ok(longest), |seconds| arguments::timeout(seconds, longest))?;
        let deadline = self.deadline - longest + timeout;
        let awaited = match self.retried.take() {
            Some(awaited) => awaited,
            None => {
                let ids = match wait.ids.ids()? {
                    none if none.is_empty() => self.bounded.at_work(MOST_AWAITED as u64).await?,
                    prefixes => self.find(prefixes).await?,
                };
                Awaited { any: wait.any, ..Awaited::all(ids, &self.digest) }
            }
        };
        let is_paged = wait.field.is_some() || wait.offset.is_some_and(|offset| offset > 0);
        if is_paged && awaited.ids.len() != 1 {
            return Err(Error::usage("`field` and `offset` need exactly one id"));
        }
        let result = match self.server.attend(awaited, deadline, self.context).await? {
            Attended::Asking(request) => return Ok(request.into()),
            Attended::Seen(seen) if is_paged => {
                json!({"agents": [seen[0].paged(wait.field.as_deref().unwrap_or("report"), wait.offset.unwrap_or(0))?]})
            }
            Attended::Seen(seen) if seen.is_empty() => {
                json!({"agents": [], "next": "nothing is at work: `list` shows what has finished"})
            }
            Attended::Seen(seen) => results::agents(seen),
        };
        Ok(structured(result).into())
    }

    async fn find(&self, prefixes: Vec<String>) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        for prefix in prefixes {
            ids.push(self.bounded.runtime.id(&self.bounded.caller, &prefix).await?);
        }
        Ok(ids)
    }
}

/// Looking.
impl Call<'_> {
    async fn list(
        self,
        arguments::List { status, parent, before }: arguments::List,
    ) -> Result<CallToolResult> {
        let most = RESULT_BYTES / LEAST_SHARE;
        let listing = Listing { status, parent, before, limit: Some(most as u64 + 1), ..Listing::default() };
        let mut seen =
            self.server.with_items(self.bounded.runtime.list(&self.bounded.caller, listing).await?).await?;
        let has_more = seen.len() > most;
        seen.truncate(most);
        let mut result = json!({"agents": Vec::from_iter(seen.iter().map(|seen| seen.fitted(LEAST_SHARE)))});
        if has_more {
            result["next"] =
                format!("`list` with before {} gives older ones", seen[most - 1].summary.id).into();
        }
        Ok(structured(result))
    }

    /// One event a line. A journal only grows, so an offset into it stays good.
    async fn log(self, page: arguments::Page) -> Result<CallToolResult> {
        let source = self.source("log", &page.id).await?;
        let mut log = self.bounded.runtime.log(source.agent).await?;
        let lines = async {
            let mut lines = String::new();
            while let Some(events) = log.read().await? {
                for event in events {
                    let mut event = json!(event);
                    clip_texts(&mut event);
                    lines += &format!("{event}\n");
                }
            }
            Ok(lines)
        };
        self.server.pages.page(source, page.offset.unwrap_or(0), lines).await.map(results::plain)
    }

    async fn diff(self, page: arguments::Page) -> Result<CallToolResult> {
        let source = self.source("diff", &page.id).await?;
        let mut is_empty = false;
        let patch = async {
            let patch = self.bounded.runtime.diff(&self.bounded.caller, &page.id).await?;
            is_empty = patch.is_empty();
            Ok(String::from_utf8_lossy(&patch).into_owned())
        };
        let page = self.server.pages.page(source, page.offset.unwrap_or(0), patch).await?;
        Ok(results::plain(if is_empty { "It has changed nothing.".into() } else { page }))
    }

    async fn source(&self, tool: &'static str, id: &str) -> Result<Source> {
        let Bounded { runtime, caller, .. } = self.bounded;
        let agent = runtime.id(caller, id).await?;
        Ok(Source { tool, agent, revision: runtime.revision(agent).await? })
    }
}

/// Steering, stopping and landing.
impl Call<'_> {
    async fn send(self, message: arguments::Send) -> Result<CallToolResult> {
        self.show(vec![self.bounded.send(&message.to, &message.text).await?]).await
    }

    async fn answer(self, answer: arguments::Answer) -> Result<CallToolResult> {
        self.show(vec![self.bounded.answer(&answer.item, &answer.text).await?.agent]).await
    }

    async fn cancel(self, asked: arguments::Ids) -> Result<CallToolResult> {
        let (bounded, ids) = (self.bounded.clone(), asked.ids.ids()?);
        self.change(async move { bounded.runtime.cancel(&bounded.caller, &ids).await }).await
    }

    async fn discard(self, asked: arguments::Ids) -> Result<CallToolResult> {
        let (bounded, ids) = (self.bounded.clone(), self.find(asked.ids.ids()?).await?);
        let discard = async move {
            for id in &ids {
                bounded.discard(id.as_str()).await?;
            }
            Ok(ids)
        };
        self.change(discard).await
    }

    async fn integrate(self, asked: arguments::Integrate) -> Result<CallToolResult> {
        let (bounded, ids) = (self.bounded.clone(), asked.ids.ids()?);
        let integration = Integration { check: asked.check, ..Integration::default() };
        let integrate = async move {
            let landed = bounded.integrate_all(&ids, &integration, asked.resolve).await?;
            Ok(landed.iter().map(|summary| summary.id).collect())
        };
        self.change(integrate).await
    }

    async fn council(self, asked: arguments::Council) -> Result<Value> {
        let (Bounded { runtime, caller, .. }, name) = (self.bounded, &asked.name);
        let seat =
            || asked.seat.as_deref().ok_or_else(|| Error::usage("this action needs `seat`, your name"));
        let after = asked.after.unwrap_or(0);
        let mut notes = match asked.action {
            CouncilAction::Join => return Ok(json!(runtime.join_council(caller, name, seat()?).await?)),
            CouncilAction::Leave => return Ok(json!(runtime.leave_council(caller, name, seat()?).await?)),
            CouncilAction::Note => {
                let note = runtime
                    .write_note(caller, name, seat()?, asked.text.as_deref().unwrap_or_default())
                    .await?;
                return Ok(json!({"number": note.number, "seat": note.seat, "at": note.at}));
            }
            CouncilAction::Notes => runtime.notes(caller, name, after).await?,
        };
        if let Some(seconds) = asked.timeout_s.filter(|_| notes.is_empty()) {
            let timeout = arguments::timeout(seconds, self.server.max_wait)?;
            let next = tokio::time::timeout(timeout, runtime.next_notes(caller, name, after));
            notes = next.await.unwrap_or(Ok(Vec::new()))?;
        }
        // A note is bounded itself, and is never cut.
        let shown = results::fitting(notes.iter(), RESULT_BYTES).max(1);
        let next = notes
            .get(shown)
            .map(|_| format!("`council` with after {} gives the rest", notes[shown - 1].number));
        notes.truncate(shown);
        Ok(json!({"notes": notes, "next": next}))
    }

    async fn change(
        &self,
        work: impl Future<Output = Result<Vec<Id>>> + Send + 'static,
    ) -> Result<CallToolResult> {
        match self.server.slow.run_afresh(&self.digest, self.deadline, work).await? {
            Some(ids) => self.show(ids).await,
            None => Ok(still_going_on()),
        }
    }

    async fn show(&self, ids: Vec<Id>) -> Result<CallToolResult> {
        let seen = self.server.see(ids).await?;
        Ok(structured(if let [one] = &seen[..] { one.fitted(RESULT_BYTES) } else { results::agents(seen) }))
    }
}

fn still_going_on() -> CallToolResult {
    let next = "this is still going on: make the very same call again for its result";
    structured(json!({"status": Status::Running, "next": next}))
}

fn clip_texts(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > EVENT_TEXT_BYTES => {
            *text = text::clip(text, EVENT_TEXT_BYTES).into_owned()
        }
        Value::Array(items) => items.iter_mut().for_each(clip_texts),
        Value::Object(fields) => fields.values_mut().for_each(clip_texts),
        _ => {}
    }
}
