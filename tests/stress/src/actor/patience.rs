//! Waits that are cancelled and begun again.

use std::pin::{Pin, pin};
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::Actor;
use crate::plan::Ingredient;

/// Awaits a cancel-safe future, which it may drop and make again a few times first.
///
/// At least half of all attempts wait for as long as it takes, so giving up hides no lost wake-up.
macro_rules! wait {
    ($actor:expr, $future:expr) => {
        loop {
            let patience = $actor.patience();
            if let Some(output) = patience.attempt($future).await {
                break output;
            }
        }
    };
}
pub(crate) use wait;

pub enum Patience {
    Endless,
    /// Endless, after a first poll with some other waker.
    NewWaker,
    /// Polls once, and drops the future after this many yields, with whatever it has been granted.
    Abandon(u8),
    Timeout(Duration),
    Select(Duration),
}

impl Actor {
    pub fn patience(&mut self) -> Patience {
        self.stage.step();
        if !self.has(Ingredient::Impatience) {
            return Patience::Endless;
        }
        match self.whim.u32(..8 + self.haste / 4) {
            0 => Patience::NewWaker,
            1 | 2 => Patience::Abandon(self.whim.u8(..4)),
            3 => Patience::Timeout(self.moment()),
            4 => Patience::Select(self.moment()),
            _ => Patience::Endless,
        }
    }
}

impl Patience {
    pub async fn attempt<T: Send>(self, future: impl Future<Output = T> + Send) -> Option<T> {
        let mut output = None;
        self.drive(pin!(async { output = Some(future.await) })).await;
        output
    }

    async fn drive(self, mut future: Pin<&mut (dyn Future<Output = ()> + Send + '_)>) {
        match self {
            Self::Endless => future.await,
            Self::NewWaker => {
                if future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                    future.await;
                }
            }
            Self::Abandon(yields) => {
                if futures::future::poll_immediate(future).await.is_none() {
                    for _ in 0..yields {
                        yield_now().await;
                    }
                }
            }
            Self::Timeout(limit) => _ = timeout(limit, future).await,
            Self::Select(limit) => tokio::select! {
                () = future => {}
                () = sleep(limit) => {}
            },
        }
    }
}
