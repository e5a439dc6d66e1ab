//! Our end of a socket to the holder.

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

use crate::wire;

/// The holder answers in milliseconds; this only keeps a stopped one from hanging us.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Channel(Lines<BufReader<UnixStream>>);

/// Our end, and the holder's, which blocks.
pub fn socket_pair() -> io::Result<(UnixStream, std::os::fd::OwnedFd)> {
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    near.set_nonblocking(true)?;
    Ok((UnixStream::from_std(near)?, far.into()))
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::with_capacity(256, socket).lines())
    }

    pub async fn ask<Answer: DeserializeOwned>(&mut self, question: &impl Serialize) -> io::Result<Answer> {
        let question = wire::encode(question)?;
        tokio::time::timeout(PATIENCE, async {
            self.0.get_mut().write_all(&question).await?;
            self.receive().await
        })
        .await?
    }

    /// Cancel-safe.
    pub async fn receive<Message: DeserializeOwned>(&mut self) -> io::Result<Message> {
        let line = self.0.next_line().await?.ok_or_else(|| io::Error::other("the helper has ended"))?;
        Ok(serde_json::from_str(&line)?)
    }

    /// Says the last word, and waits until every process that holds the other end is gone.
    pub async fn close(&mut self, last_word: &[u8]) {
        let socket = self.0.get_mut();
        // A failure means that they are gone already.
        let _ = tokio::time::timeout(PATIENCE, async {
            socket.write_all(last_word).await?;
            socket.shutdown().await?;
            tokio::io::copy(socket, &mut tokio::io::sink()).await
        })
        .await;
    }
}
