//! What the ends of a broadcast share.
//!
//! One lock guards the log, the count of receivers and the list of those that wait. `end` moves only
//! under it, so a receiver that looks again before it joins the list misses no send.

use std::panic::RefUnwindSafe;

use rt_task::budget::Wait;
use rt_task::loom::atomic::{AtomicU64, Ordering};

use super::log::Log;
use crate::Notify;
use crate::handles::{Channel, Senders};
use crate::wait_list::{self, Host, WaitList};

pub(super) struct Chan<T> {
    /// Each waiter claims the position of the message that it needs.
    waiters: WaitList<State<T>, u64>,
    /// How many messages have been sent.
    end: AtomicU64,
    capacity: u64,
    pub(super) senders: Senders,
    pub(super) on_close: Notify,
}

impl<T> RefUnwindSafe for Chan<T> {}

pub(super) struct State<T> {
    pub(super) log: Log<T>,
    pub(super) receivers: usize,
}

type Locked<'a, T> = wait_list::Locked<'a, State<T>, u64>;

impl<T> Chan<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            waiters: WaitList::new(State { log: Log::new(), receivers: 0 }),
            end: AtomicU64::new(0),
            capacity: capacity as u64,
            senders: Senders::new(),
            on_close: Notify::new(),
        }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_, T> {
        self.waiters.lock()
    }

    /// The positions of the messages that have been sent and not evicted.
    #[inline]
    pub(super) fn window(&self) -> std::ops::Range<u64> {
        let end = self.end.load(Ordering::Acquire);
        end.saturating_sub(self.capacity)..end
    }

    /// Returns the number of receivers, or the message if there are none.
    #[inline]
    pub(super) fn send(&self, message: T) -> Result<usize, T> {
        // Declared first, so that it is dropped after the lock even if a waker panics.
        let _evicted;
        let mut locked = self.lock();
        let (receivers, end) = (locked.receivers, self.end.load(Ordering::Relaxed));
        if receivers == 0 {
            return Err(message);
        }
        locked.log.push(end, message, receivers);
        // Before the eviction, so that a receiver that finds its slot empty also finds that it lags.
        self.end.store(end + 1, Ordering::Release);
        _evicted = end.checked_sub(self.capacity).and_then(|oldest| locked.log.evict(oldest));
        locked.serve_all();
        Ok(receivers)
    }
}

impl<T> Host for Chan<T> {
    type State = State<T>;
    type Claim = u64;

    const WAIT: Wait = Wait::Channel;

    #[inline]
    fn wait_list(&self) -> &WaitList<State<T>, u64> {
        &self.waiters
    }

    #[inline]
    fn try_serve(&self, next: &mut u64) -> bool {
        self.window().end > *next || self.senders.are_gone()
    }

    #[inline]
    fn admit(&self, _: &mut Locked<'_, T>, next: &mut u64) -> bool {
        self.try_serve(next)
    }
}

impl<T> Channel for Chan<T> {
    fn senders(&self) -> &Senders {
        &self.senders
    }

    fn disconnect(&self) {
        self.lock().serve_all();
    }
}
