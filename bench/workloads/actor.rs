//! A task that answers calls, for the workloads that need something to call.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

/// A number, and where to send its answer.
pub type Call = (u64, oneshot::Sender<u64>);

/// Answers each number with itself, until the last clone is dropped.
#[derive(Clone)]
pub struct Actor(mpsc::Sender<Call>);

impl Actor {
    pub fn start() -> Self {
        Self::start_on(&Handle::current())
    }

    pub fn start_on(runtime: &Handle) -> Self {
        let (calls, mut inbox) = mpsc::channel::<Call>(64);
        runtime.spawn(async move {
            while let Some((number, reply)) = inbox.recv().await {
                reply.send(number).unwrap();
            }
        });
        Self(calls)
    }

    pub async fn call(&self, number: u64) -> u64 {
        let (reply, answer) = oneshot::channel();
        self.0.send((number, reply)).await.unwrap();
        timeout(Duration::from_secs(10), answer).await.unwrap().unwrap()
    }

    pub fn blocking_call(&self, number: u64) -> u64 {
        let (reply, answer) = oneshot::channel();
        self.0.blocking_send((number, reply)).unwrap();
        answer.blocking_recv().unwrap()
    }
}
