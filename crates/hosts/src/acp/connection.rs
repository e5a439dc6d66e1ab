//! The program's process, and JSON-RPC over its pipes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    RequestPermissionRequest, RequestPermissionResponse, SessionNotification, SessionUpdate,
};
use agent_client_protocol::{
    Agent, Client, ErrorCode, JsonRpcRequest, Lines, Responder, V1, on_receive_notification,
    on_receive_request,
};
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use subcontract_core::{Context, Error, Executor, Result, text};
use subcontract_sandbox::{Command, Process, Tier};
use tokio::io::AsyncReadExt;
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::task::AbortOnDropHandle;

use super::quirks::Quirks;
use crate::confine::Confined;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const STDERR_BYTES: usize = 1500;
/// A program that has closed its pipes is about to exit, with its last words.
const EXIT_WAIT: Duration = Duration::from_millis(500);

pub(super) enum Incoming {
    Update(Box<SessionUpdate>),
    Permission(Box<RequestPermissionRequest>, Box<Responder<RequestPermissionResponse, V1>>),
}

impl Incoming {
    /// Of a message or a thought. These come by the thousand, and none is passed on by itself.
    pub fn is_chunk(&self) -> bool {
        use SessionUpdate::{AgentMessageChunk, AgentThoughtChunk};
        matches!(self, Self::Update(update) if matches!(**update, AgentMessageChunk(_) | AgentThoughtChunk(_)))
    }
}

pub(super) struct Connection {
    pub peer: ConnectionTo<Agent>,
    pub incoming: mpsc::Receiver<Incoming>,
    pub quirks: Quirks,
    name: String,
    process: Process,
    stderr: Arc<Mutex<String>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Connection {
    pub async fn start(executor: &Executor, confined: Confined) -> Result<Self> {
        let mut command = Command { stdin: true, ..Command::new(&confined.program, &executor.command[1..]) };
        let quirks = Quirks::of(&confined.program);
        let variable = quirks.variable(confined.shell.tier() != Tier::None);
        command.variables.extend(variable.map(|(name, value)| (name.into(), value.into())));
        let mut process =
            confined.shell.spawn(command).await.or_system(|| format!("cannot start {}", executor.name))?;
        let pipes = process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take());
        let ((stdin, stdout), stderr) = pipes.expect("all three were asked for");
        let codec = || LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES);
        let lines = Lines::new(
            SinkExt::<String>::sink_map_err(FramedWrite::new(stdin, codec()), std::io::Error::other),
            FramedRead::new(stdout, codec()).map_err(std::io::Error::other).boxed(),
        );
        let ((updates, incoming), (connected, peer)) = (mpsc::channel(256), oneshot::channel());
        let requests = updates.clone();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    updates.send(Incoming::Update(Box::new(notification.update))).await.ok();
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    requests.send(Incoming::Permission(Box::new(request), Box::new(responder))).await.ok();
                    Ok(())
                },
                on_receive_request!(),
            )
            .connect_with(lines, async move |peer: ConnectionTo<Agent>| {
                connected.send(peer).ok();
                std::future::pending::<agent_client_protocol::Result<()>>().await
            });
        let last_words = Arc::default();
        let tasks = [
            tokio::spawn(async { drop(client.await) }),
            tokio::spawn(keep_tail(stderr, Arc::clone(&last_words))),
        ];
        let _tasks = tasks.map(AbortOnDropHandle::new);
        let peer = peer.await.or_system(|| format!("cannot connect to {}", executor.name))?;
        Ok(Self { peer, incoming, quirks, name: executor.name.clone(), process, stderr: last_words, _tasks })
    }

    /// Outside a turn. What comes meanwhile is history that the journal has already.
    pub async fn ask<R: JsonRpcRequest>(&mut self, request: R) -> Result<R::Response> {
        let mut answer = std::pin::pin!(self.peer.send_request(request).block_task());
        let answer = loop {
            tokio::select! {
                biased;
                Some(_) = self.incoming.recv() => {}
                answer = &mut answer => break answer,
            }
        };
        while self.incoming.try_recv().is_ok() {}
        match answer {
            Ok(response) => Ok(response),
            Err(error) => Err(self.explain(&error).await),
        }
    }

    pub async fn explain(&mut self, error: &agent_client_protocol::Error) -> Error {
        let name = &self.name;
        if error.code == ErrorCode::AUTH_REQUIRED {
            return Error::usage(format!("{name} is not logged in: {}", text::head(&error.message, 300)))
                .hint("log in with that program itself, or set its key, and then resume");
        }
        let Ok(exit) = tokio::time::timeout(EXIT_WAIT, self.process.wait()).await else {
            let details = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
            return Error::system(format!(
                "{name} failed: {}",
                text::clip(&(error.message.clone() + &details), 2000)
            ));
        };
        let last_words = self.stderr.lock().expect("nothing panics under this lock");
        Error::system(
            format!("{name} ended before it had answered ({exit}) {}", last_words.trim()).trim_end(),
        )
    }
}

async fn keep_tail(mut stderr: tokio::net::unix::pipe::Receiver, tail: Arc<Mutex<String>>) {
    let mut bytes = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut bytes).await {
        let mut tail = tail.lock().expect("nothing panics under this lock");
        *tail =
            text::tail(&(tail.clone() + &String::from_utf8_lossy(&bytes[..count])), STDERR_BYTES).to_owned();
    }
}
