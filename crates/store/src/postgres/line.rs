//! A process's second connection, which hears the bells of others and shows that its worker lives.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock, Weak};

use subcontract_core::{Context, Id, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_postgres::AsyncMessage;

use super::{Address, RECONNECT_PAUSE, executor};
use crate::bells::{Band, Bells};

pub(crate) struct Line {
    address: Arc<Address>,
    /// Statements that each connection has to run. The thread starts with the first.
    orders: OnceLock<Result<UnboundedSender<String>>>,
}

/// A message is its sender's name, and then packets.
pub(super) fn channel(address: &Address, band: Band) -> String {
    format!("{}_{}", address.schema, band as u8)
}

/// The advisory lock that a worker holds while it lives.
pub(super) fn presence_lock(worker: Id) -> u64 {
    u64::from_be_bytes(worker.as_str().as_bytes().try_into().expect("an id has eight bytes"))
}

impl Line {
    pub fn new(address: Arc<Address>) -> Self {
        Self { address, orders: OnceLock::new() }
    }

    pub fn listen(&self, band: Band, bells: Weak<Bells>) -> Result<()> {
        self.order(format!("LISTEN \"{}\"", channel(&self.address, band)), bells)
    }

    pub fn announce(&self, worker: Id, bells: Weak<Bells>) -> Result<()> {
        self.order(format!("SELECT pg_advisory_lock({})", presence_lock(worker)), bells)
    }

    fn order(&self, statement: String, bells: Weak<Bells>) -> Result<()> {
        let start = || {
            let ((sender, orders), address) = (unbounded_channel(), Arc::clone(&self.address));
            let keep = move || executor().map(|executor| executor.block_on(keep(&address, orders, &bells)));
            let thread = std::thread::Builder::new().name("bells".into()).spawn(keep);
            thread.map(|_| sender).or_system(|| "cannot start a thread")
        };
        let orders = self.orders.get_or_init(start).as_ref().map_err(Clone::clone)?;
        orders.send(statement).or_system(|| "cannot listen to the store")
    }
}

async fn keep(address: &Address, mut orders: UnboundedReceiver<String>, bells: &Weak<Bells>) {
    let mut standing = Vec::<String>::new();
    while !orders.is_closed() {
        if let Ok((client, mut connection)) = address.connect().await {
            let hear = async {
                while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                    if let (AsyncMessage::Notification(message), Some(bells)) = (message, bells.upgrade())
                        && let Some((sender, packets)) = message.payload().split_at_checked(Id::LENGTH)
                        && sender != bells.name.as_str()
                    {
                        bells.wake(packets.as_bytes().as_chunks().0);
                    }
                }
            };
            let obey = async {
                for next in 0.. {
                    if next == standing.len() {
                        standing.push(orders.recv().await?);
                    }
                    client.batch_execute(&standing[next]).await.ok()?;
                    // What was committed until now has rung for nobody.
                    bells.upgrade()?.wake_all();
                }
                Some(())
            };
            tokio::select! {
                () = hear => {}
                _ = obey => {}
            }
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
