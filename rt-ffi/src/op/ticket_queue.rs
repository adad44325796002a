//! Lets any number of ops wait, first come, first served, on a resource that stores only one waker:
//! a channel's receiver, or a `JoinSet`.
//!
//! Only the op at the front polls the resource. Whichever way it leaves, it wakes the next. The
//! lock is never held across the host's code: every waker that C can reach is the library's.
//!
//! rt-sync's list of waiters hands a waiter what it asked for and unlinks it. Here nothing is
//! handed over: the front op stays queued, and polls the resource under the queue's own spin lock,
//! so an op that waits alone takes one lock for each poll. A poll that makes a system call belongs
//! in [`super::closable_queue`].

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use rt_task::budget::{self, Wait};
use rt_task::spin::{SpinGuard, SpinLock};

pub(crate) struct TicketQueue<T>(SpinLock<Tickets<T>>);

type Ticket = u64;

struct Tickets<T> {
    resource: T,
    front: Option<(Ticket, Waker)>,
    behind: BTreeMap<Ticket, Waker>,
    issued: Ticket,
    /// What the queued ops wait for, as reports name it.
    wait: Wait,
}

impl<T> TicketQueue<T> {
    #[inline]
    pub(crate) fn new(resource: T) -> Self {
        Self(SpinLock::new(Tickets {
            resource,
            front: None,
            behind: BTreeMap::new(),
            issued: 0,
            wait: Wait::Other,
        }))
    }

    /// Uses the resource without queueing.
    #[inline]
    pub(crate) fn with<R>(&self, run: impl FnOnce(&mut T) -> R) -> R {
        run(&mut self.0.lock().resource)
    }

    /// Has the op at the front poll again, after a change for which the resource wakes nobody.
    pub(crate) fn wake_front(&self) {
        wake_front(self.0.lock());
    }

    /// Waits for its turn, and then until `poll` is ready. It is cancel-safe if `poll` is.
    #[inline(always)]
    pub(crate) fn take<R>(
        &self,
        wait: Wait,
        poll: impl Fn(&mut T, &mut Context<'_>) -> Poll<R> + Unpin,
    ) -> impl Future<Output = R> {
        TakeTurn { held: HeldTicket { queue: self, ticket: None }, wait, poll }
    }
}

struct TakeTurn<'a, T, P> {
    held: HeldTicket<'a, T>,
    wait: Wait,
    poll: P,
}

impl<T, R, P: Fn(&mut T, &mut Context<'_>) -> Poll<R> + Unpin> Future for TakeTurn<'_, T, P> {
    type Output = R;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        let Self { held, wait, poll } = self.get_mut();
        let mut tickets = held.queue.0.lock();
        let is_ours = tickets.front.as_ref().is_none_or(|&(front, _)| Some(front) == held.ticket);
        if is_ours && let Poll::Ready(output) = poll(&mut tickets.resource, cx) {
            if let Some(ticket) = held.ticket.take() {
                leave(tickets, ticket);
            }
            return Poll::Ready(output);
        }
        budget::note_side_wait(*wait);
        tickets.wait = *wait;
        held.register(&mut tickets, is_ours, cx.waker());
        Poll::Pending
    }
}

struct HeldTicket<'a, T> {
    queue: &'a TicketQueue<T>,
    /// `None` unless the op is queued.
    ticket: Option<Ticket>,
}

impl<T> HeldTicket<'_, T> {
    fn register(&mut self, tickets: &mut Tickets<T>, in_front: bool, waker: &Waker) {
        let ticket = *self.ticket.get_or_insert_with(|| {
            tickets.issued += 1;
            tickets.issued
        });
        if in_front {
            tickets.front = Some((ticket, waker.clone()));
        } else {
            tickets.behind.insert(ticket, waker.clone());
        }
    }
}

impl<T> Drop for HeldTicket<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            leave(self.queue.0.lock(), ticket);
        }
    }
}

#[inline(always)]
fn leave<T>(mut tickets: SpinGuard<'_, Tickets<T>>, ticket: Ticket) {
    if tickets.behind.is_empty() {
        tickets.front = None;
    } else {
        leave_others(tickets, ticket);
    }
}

fn leave_others<T>(mut tickets: SpinGuard<'_, Tickets<T>>, ticket: Ticket) {
    if tickets.behind.remove(&ticket).is_none() {
        tickets.front = tickets.behind.pop_first();
        wake_front(tickets);
    }
}

fn wake_front<T>(tickets: SpinGuard<'_, Tickets<T>>) {
    let (front, wait) = (tickets.front.as_ref().map(|(_, waker)| waker.clone()), tickets.wait);
    drop(tickets);
    budget::waking_as(wait, || front.into_iter().for_each(Waker::wake));
}
