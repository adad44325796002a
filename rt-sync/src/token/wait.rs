//! The futures that wait for a cancellation.

use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use rt_task::budget::{self, Wait};

use super::CancellationToken;
use super::tree::TokenNode;
use crate::wait_list::Waiter;

pub(super) struct OwnedNode(pub(super) CancellationToken);

impl Deref for OwnedNode {
    type Target = TokenNode;

    #[inline]
    fn deref(&self) -> &TokenNode {
        &self.0.0
    }
}

#[inline]
fn poll_cancelled<R: Deref<Target = TokenNode>>(
    mut waiter: Pin<&mut Waiter<TokenNode, R>>,
    cx: &Context<'_>,
) -> Poll<()> {
    let served = waiter.as_mut().poll_served(Some(cx.waker()));
    if served.is_pending() {
        budget::note_side_wait(Wait::Channel);
    }
    served.map(|()| *waiter.accept())
}

macro_rules! cancellation_future {
    ($(#[$doc:meta])* $name:ident $(<$lifetime:lifetime>)?, $node:ty) => {
        pin_project! {
            $(#[$doc])*
            #[must_use = "futures do nothing unless they are polled"]
            pub struct $name $(<$lifetime>)? {
                #[pin]
                waiter: Waiter<TokenNode, $node>,
            }
        }

        impl $(<$lifetime>)? $name $(<$lifetime>)? {
            #[inline]
            pub(super) fn new(node: $node) -> Self {
                Self { waiter: Waiter::new(node, ()) }
            }
        }

        impl $(<$lifetime>)? Future for $name $(<$lifetime>)? {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                poll_cancelled(self.project().waiter, cx)
            }
        }

        impl $(<$lifetime>)? fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let is_cancelled = self.waiter.primitive().is_cancelled();
                f.debug_struct(stringify!($name)).field("is_cancelled", &is_cancelled).finish()
            }
        }
    };
}

cancellation_future! {
    /// The future of [`CancellationToken::cancelled`].
    WaitForCancellationFuture<'a>, &'a TokenNode
}

cancellation_future! {
    /// The future of [`CancellationToken::cancelled_owned`].
    WaitForCancellationFutureOwned, OwnedNode
}

pin_project! {
    /// Written by hand, since an `async fn` would hold `F` twice.
    struct UntilCancelled<R, F> where R: Deref<Target = TokenNode> {
        // Dropped as soon as there is a result.
        #[pin]
        race: Option<Race<R, F>>,
    }
}

pin_project! {
    struct Race<R, F> where R: Deref<Target = TokenNode> {
        #[pin]
        future: F,
        #[pin]
        waiter: Waiter<TokenNode, R>,
    }
}

#[inline]
pub(super) fn until_cancelled<R: Deref<Target = TokenNode>, F: Future>(
    node: R,
    future: F,
) -> impl Future<Output = Option<F::Output>> {
    UntilCancelled { race: Some(Race { future, waiter: Waiter::new(node, ()) }) }
}

impl<R: Deref<Target = TokenNode>, F: Future> Future for UntilCancelled<R, F> {
    type Output = Option<F::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut race = self.project().race;
        let this = race
            .as_mut()
            .as_pin_mut()
            .expect("`run_until_cancelled` polled after completion")
            .project();
        let output = if this.waiter.is_idle() && this.waiter.primitive().is_cancelled() {
            None
        } else if let Poll::Ready(output) = this.future.poll(cx) {
            Some(output)
        } else {
            ready!(poll_cancelled(this.waiter, cx));
            None
        };
        race.set(None);
        Poll::Ready(output)
    }
}
