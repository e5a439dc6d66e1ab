//! Drives an Agent Client Protocol agent. Only this folder knows the protocol.

mod connection;
mod quirks;
mod turn;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthenticateRequest, CancelNotification, ClientCapabilities,
    ClientSessionCapabilities, ContentBlock, Implementation, InitializeRequest, LoadSessionRequest,
    NewSessionRequest, NoticeCapabilities, PromptRequest, ResumeSessionRequest, SessionConfigKind,
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOptions, SessionId,
    SetSessionConfigOptionRequest, TextContent,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use subcontract_core::{Error, ErrorKind, Executor, Money, Result, text};
use subcontract_runtime::executor::{Conversation, Launch, Launcher, Link, TurnEnd, Update};

use self::connection::{Connection, Incoming};
use self::turn::Turn;
use crate::confine::{confine, executor_of};
use crate::home::PrivateHome;

/// A first start may download parts of the program.
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// Programs report their spend as a turn ends, if at all, so only time can stop one that runs away.
const LONGEST_TURN: Duration = Duration::from_secs(3600);

pub struct Acp;

struct Session {
    connection: Connection,
    home: Arc<PrivateHome>,
    id: SessionId,
    remembers: bool,
    /// What the program last said that the session has cost.
    cost: Money,
    warnings: Vec<String>,
}

impl Launcher for Acp {
    fn launch(&self, launch: Launch) -> BoxFuture<'static, Result<Box<dyn Conversation>>> {
        async move {
            let executor = executor_of(&launch);
            let confined = confine(&launch, &executor.command[0]).await?;
            let (home, folder) =
                (Arc::clone(&confined.home), confined.shell.tree().join(&launch.contract.folder));
            let begin =
                async { begin(Connection::start(executor, confined).await?, &launch, &home, folder).await };
            let begun = tokio::time::timeout(START_TIMEOUT, begin).await.unwrap_or_else(|_| {
                Err(Error::system(format!(
                    "{} did not answer within {} seconds",
                    executor.name,
                    START_TIMEOUT.as_secs()
                ))
                .hint(format!(
                    "check that `{}` speaks the Agent Client Protocol",
                    executor.command.join(" ")
                )))
            });
            Ok(Box::new(begun?) as Box<dyn Conversation>)
        }
        .boxed()
    }

    fn recover(&self, launch: &Launch) -> Result<()> {
        PrivateHome::recover(launch)
    }
}

async fn begin(
    mut connection: Connection,
    launch: &Launch,
    home: &Arc<PrivateHome>,
    folder: PathBuf,
) -> Result<Session> {
    let folder = PathBuf::from_iter(folder.components());
    let ourselves = Implementation::new("subcontract", env!("CARGO_PKG_VERSION"));
    let notices = ClientSessionCapabilities::new().notices(NoticeCapabilities::new());
    let we_can = ClientCapabilities::new().session(notices).meta(connection.quirks.client_meta());
    let hello =
        InitializeRequest::new(ProtocolVersion::V1).client_info(ourselves).client_capabilities(we_can);
    let it = connection.ask(hello).await?;
    let mut opened = open(&mut connection, &it.agent_capabilities, launch, &folder).await;
    // Some read their key from the environment only when they are told to.
    let by_key = it.auth_methods.iter().map(|method| method.id()).find(|id| id.0.ends_with("api-key"));
    if let Some(method) =
        by_key.filter(|_| opened.as_ref().is_err_and(|error| error.kind == ErrorKind::Usage))
        && connection.ask(AuthenticateRequest::new(method.clone())).await.is_ok()
    {
        opened = open(&mut connection, &it.agent_capabilities, launch, &folder).await;
    }
    let Opened { id, options, remembers } = opened?;
    let cost =
        if remembers && !connection.quirks.counts_cost_anew() { launch.session_cost } else { Money(0) };
    let mut session =
        Session { connection, home: Arc::clone(home), id, remembers, cost, warnings: Vec::new() };
    session.choose_model(executor_of(launch), &options.unwrap_or_default()).await.map(|()| session)
}

struct Opened {
    id: SessionId,
    options: Option<Vec<SessionConfigOption>>,
    remembers: bool,
}

/// The earlier session if it can be had, else a new one.
async fn open(
    connection: &mut Connection,
    can: &AgentCapabilities,
    launch: &Launch,
    folder: &Path,
) -> Result<Opened> {
    if let Some(id) = launch.session.clone().map(SessionId::new) {
        if can.session_capabilities.resume.is_some()
            && let Ok(resumed) = connection.ask(ResumeSessionRequest::new(id.clone(), folder)).await
        {
            return Ok(Opened { id, options: resumed.config_options, remembers: true });
        }
        if can.load_session
            && let Ok(loaded) = connection.ask(LoadSessionRequest::new(id.clone(), folder)).await
        {
            return Ok(Opened { id, options: loaded.config_options, remembers: true });
        }
    }
    let new = connection.ask(NewSessionRequest::new(folder)).await?;
    Ok(Opened { id: new.session_id, options: new.config_options, remembers: false })
}

impl Session {
    async fn pass_on(&mut self, incoming: Incoming, turn: &mut Turn) -> Result<()> {
        if !incoming.is_chunk() {
            self.home.share_tokens()?;
        }
        turn.take(incoming, &mut self.cost).await;
        Ok(())
    }

    async fn choose_model(&mut self, executor: &Executor, options: &[SessionConfigOption]) -> Result<()> {
        let Some(wanted) = &executor.model else { return Ok(()) };
        let option =
            options.iter().find(|option| option.category == Some(SessionConfigOptionCategory::Model));
        let offered = match option.map(|option| &option.kind) {
            Some(SessionConfigKind::Select(select)) => match &select.options {
                SessionConfigSelectOptions::Ungrouped(models) => Vec::from_iter(models),
                SessionConfigSelectOptions::Grouped(groups) => {
                    groups.iter().flat_map(|group| &group.options).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        let chosen = offered.iter().find(|model| {
            [&*model.value.0, &model.name].iter().any(|name| name.eq_ignore_ascii_case(wanted))
        });
        if let Some((option, model)) = option.zip(chosen) {
            let request =
                SetSessionConfigOptionRequest::new(self.id.clone(), option.id.clone(), model.value.clone());
            return self.connection.ask(request).await.map(drop);
        }
        let lack = format!("{} does not offer the model `{wanted}`", executor.name);
        if executor.needs_model {
            let names = Vec::from_iter(offered.iter().map(|model| &model.value));
            let choices = if names.is_empty() {
                String::new()
            } else {
                format!(", or use one of: {}", text::list(&names, 30))
            };
            return Err(Error::usage(lack).hint(format!("leave the model out{choices}")));
        }
        self.warnings.push(format!("{lack}, so its own choice is used"));
        Ok(())
    }

    async fn take_turn(&mut self, text: String, mut link: Link) -> Result<TurnEnd> {
        self.home.share_tokens()?;
        for warning in std::mem::take(&mut self.warnings) {
            link.updates.send(Update::Warning(warning)).await.ok();
        }
        let (peer, mut turn) = (self.connection.peer.clone(), Turn::new(link.updates.clone()));
        let request = PromptRequest::new(self.id.clone(), vec![ContentBlock::Text(TextContent::new(text))]);
        let mut answer = std::pin::pin!(peer.send_request(request).block_task());
        let mut is_stopping = false;
        let answer = loop {
            tokio::select! {
                biased;
                _ = link.stop.changed(), if !is_stopping => {
                    is_stopping = true;
                    peer.send_notification(CancelNotification::new(self.id.clone())).ok();
                }
                Some(incoming) = self.connection.incoming.recv() => self.pass_on(incoming, &mut turn).await?,
                answer = &mut answer => break answer,
            }
        };
        while let Ok(incoming) = self.connection.incoming.try_recv() {
            self.pass_on(incoming, &mut turn).await?;
        }
        self.home.share_tokens()?;
        match answer {
            Ok(response) => turn.end(response).await,
            Err(error) => {
                turn.flush().await;
                Err(self.connection.explain(&error).await)
            }
        }
    }
}

impl Conversation for Session {
    fn session(&self) -> Option<String> {
        Some(self.id.to_string())
    }

    fn remembers(&self) -> bool {
        self.remembers
    }

    fn longest_turn(&self) -> Option<Duration> {
        Some(LONGEST_TURN)
    }

    fn prompt(&mut self, text: String, link: Link) -> BoxFuture<'_, Result<TurnEnd>> {
        self.take_turn(text, link).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        async move { self.home.close() }.boxed()
    }
}
