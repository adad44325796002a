//! The early end of an actor.

use std::fmt::Debug;
use std::panic;

use tokio::task::AbortHandle;

use super::Actor;
use crate::CancellationToken;
use crate::checks::ledger::Tracked;

/// The payload of a panic that is part of the program.
pub struct Planned(#[expect(dead_code, reason = "it is here to be dropped")] Tracked);

/// Panics without the hook, which would take it for a failure.
pub fn die() -> ! {
    panic::resume_unwind(Box::new(Planned(Tracked::new(0))))
}

impl Actor {
    /// Unwraps a result that only a death or a shutdown can spoil, and dies too if one has.
    #[track_caller]
    pub fn need<T, E: Debug>(&self, result: Result<T, E>) -> T {
        result.unwrap_or_else(|error| {
            assert!(self.stage.plan.is_deadly(), "{}: {error:?}", self.name);
            die()
        })
    }
}

pub struct AbortOnDrop(pub AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Actors that die together, for a primitive that cannot tell the rest that one has gone.
#[derive(Default)]
pub struct Pact(CancellationToken);

impl Pact {
    pub fn bind<F: Future>(&self, part: F) -> impl Future<Output = F::Output> + use<F> {
        let (token, guard) = (self.0.clone(), self.0.clone().drop_guard());
        async move {
            let output = token.run_until_cancelled(part).await.unwrap_or_else(|| die());
            guard.disarm();
            output
        }
    }
}
