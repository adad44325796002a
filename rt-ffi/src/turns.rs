//! Lets any number of ops wait, first come, first served, on something that wakes only one.
//!
//! Only the op at the front polls the subject. Whichever way it leaves, it wakes the next. The lock
//! is never held across the host's code: every waker that C can reach is the library's.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use rt_task::budget::{self, Wait};
use rt_task::spin::{SpinGuard, SpinLock};

pub(crate) struct Turns<T>(SpinLock<Line<T>>);

type Ticket = u64;

struct Line<T> {
    subject: T,
    front: Option<(Ticket, Waker)>,
    behind: BTreeMap<Ticket, Waker>,
    issued: Ticket,
    /// What those in line wait for.
    wait: Wait,
}

impl<T> Turns<T> {
    #[inline]
    pub(crate) fn new(subject: T) -> Self {
        Self(SpinLock::new(Line {
            subject,
            front: None,
            behind: BTreeMap::new(),
            issued: 0,
            wait: Wait::Other,
        }))
    }

    /// Uses the subject out of turn.
    #[inline]
    pub(crate) fn with<R>(&self, run: impl FnOnce(&mut T) -> R) -> R {
        run(&mut self.0.lock().subject)
    }

    /// Has the op at the front poll again, after a change that the subject does not report.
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
        Take { place: Place { turns: self, ticket: None }, wait, poll }
    }
}

struct Take<'a, T, P> {
    place: Place<'a, T>,
    wait: Wait,
    poll: P,
}

impl<T, R, P: Fn(&mut T, &mut Context<'_>) -> Poll<R> + Unpin> Future for Take<'_, T, P> {
    type Output = R;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        let Self { place, wait, poll } = self.get_mut();
        let mut line = place.turns.0.lock();
        let is_ours = line.front.as_ref().is_none_or(|&(front, _)| Some(front) == place.ticket);
        if is_ours && let Poll::Ready(output) = poll(&mut line.subject, cx) {
            if let Some(ticket) = place.ticket.take() {
                leave(line, ticket);
            }
            return Poll::Ready(output);
        }
        budget::note_side_wait(*wait);
        line.wait = *wait;
        place.stand(&mut line, is_ours, cx.waker());
        Poll::Pending
    }
}

struct Place<'a, T> {
    turns: &'a Turns<T>,
    /// `None` unless the op is in line.
    ticket: Option<Ticket>,
}

impl<T> Place<'_, T> {
    fn stand(&mut self, line: &mut Line<T>, in_front: bool, waker: &Waker) {
        let ticket = *self.ticket.get_or_insert_with(|| {
            line.issued += 1;
            line.issued
        });
        if in_front {
            line.front = Some((ticket, waker.clone()));
        } else {
            line.behind.insert(ticket, waker.clone());
        }
    }
}

impl<T> Drop for Place<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            leave(self.turns.0.lock(), ticket);
        }
    }
}

#[inline(always)]
fn leave<T>(mut line: SpinGuard<'_, Line<T>>, ticket: Ticket) {
    if line.behind.is_empty() {
        line.front = None;
    } else {
        leave_others(line, ticket);
    }
}

fn leave_others<T>(mut line: SpinGuard<'_, Line<T>>, ticket: Ticket) {
    if line.behind.remove(&ticket).is_none() {
        line.front = line.behind.pop_first();
        wake_front(line);
    }
}

fn wake_front<T>(line: SpinGuard<'_, Line<T>>) {
    let (front, wait) = (line.front.as_ref().map(|(_, waker)| waker.clone()), line.wait);
    drop(line);
    budget::waking_as(wait, || front.into_iter().for_each(Waker::wake));
}
