//! Carries connections from a sandbox's own loopback to the same port on the host's.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Each connection costs this process two handles, which commands must not be able to use up.
const MAX_CONNECTIONS: usize = 256;

/// A task that serves `listener`. Dropping it closes its connections.
pub fn forwarder(listener: OwnedFd) -> io::Result<impl Future<Output = ()>> {
    let listener = std::net::TcpListener::from(listener);
    listener.set_nonblocking(true)?;
    let port = listener.local_addr()?.port();
    let listener = TcpListener::from_std(listener)?;
    Ok(async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((inside, _)) => drop(connections.spawn(carry(inside, port))),
                    // Out of handles: trying again at once would spin.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
            }
        }
    })
}

async fn carry(mut inside: TcpStream, port: u16) -> io::Result<(u64, u64)> {
    let loopbacks: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let mut outside = TcpStream::connect(&loopbacks[..]).await?;
    inside.set_nodelay(true)?;
    outside.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut inside, &mut outside).await
}
