//! A task that answers calls, and ends when its last handle is dropped.

use tokio::sync::{mpsc, oneshot};

use crate::context::Context;

#[derive(Clone)]
pub struct Actor(mpsc::Sender<(u64, oneshot::Sender<u64>)>);

impl Actor {
    /// Spawns an actor that does `cx`'s work for each call.
    pub fn spawn(cx: Context) -> Self {
        let (sender, mut calls) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(64);
        cx.spawn(async move {
            while let Some((question, reply)) = calls.recv().await {
                cx.work();
                reply.send(question + 1).unwrap();
            }
        });
        Self(sender)
    }

    /// Makes `calls` calls, one after another, and checks the answers.
    pub async fn call(&self, calls: u64) {
        for question in 0..calls {
            let (reply, answer) = oneshot::channel();
            self.0.send((question, reply)).await.unwrap();
            assert_eq!(answer.await.unwrap(), question + 1);
        }
    }
}
