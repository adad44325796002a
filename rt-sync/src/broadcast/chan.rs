//! What the ends of a broadcast share.
//!
//! One lock guards the log, the count of receivers and the list of those that wait. `end` moves only
//! under it, so a receiver that looks again before it joins the list misses no send.
//!
//! Neither a send nor a receiver's drop waits for a slot in which a message is being cloned. Each
//! leaves a [`Debt`] and tries it once more under the lock. Whoever held the slot then settles it:
//! it looks at `in_debt` after each read, and under the lock when it leaves. That first look has no
//! fence, which every read would pay for. If it just misses a debt, the message stays until the next
//! send or read, or until that receiver is dropped.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::task::Poll;

use rt_task::loom::atomic::{AtomicBool, AtomicU64, Ordering};

use super::log::{Block, Log};
use super::slot::Patience;
use crate::Notify;
use crate::handles::{Channel, Senders};
use crate::wait_list::{self, Host, WaitList};

/// As a number of receivers that will not read a message.
const ALL: usize = usize::MAX;

pub(super) struct Chan<T> {
    /// Each waiter claims the position of the message that it needs.
    waiters: WaitList<State<T>, u64>,
    /// How many messages have been sent.
    end: AtomicU64,
    /// Whether `State::debts` has any.
    in_debt: AtomicBool,
    capacity: u64,
    pub(super) senders: Senders,
    pub(super) on_close: Notify,
}

impl<T> RefUnwindSafe for Chan<T> {}

pub(super) struct State<T> {
    pub(super) log: Log<T>,
    pub(super) receivers: usize,
    debts: Vec<Debt<T>>,
}

/// That many receivers will not read the message at `position`, whose slot has yet to be told.
struct Debt<T> {
    block: Block<T>,
    position: u64,
    receivers: usize,
}

type Locked<'a, T> = wait_list::Locked<'a, State<T>, u64>;

impl<T> Chan<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            waiters: WaitList::new(State { log: Log::new(), receivers: 0, debts: Vec::new() }),
            end: AtomicU64::new(0),
            in_debt: AtomicBool::new(false),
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
    pub(super) fn window(&self) -> Range<u64> {
        self.window_to(self.end.load(Ordering::Acquire))
    }

    #[inline]
    fn window_to(&self, end: u64) -> Range<u64> {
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
        locked.log.push(self.window_to(end), message, receivers);
        // Before the eviction, so that a receiver that finds its slot empty also finds that it lags.
        self.end.store(end + 1, Ordering::Release);
        _evicted = end.checked_sub(self.capacity).and_then(|at| self.evict(&mut locked, at));
        locked.serve_all();
        drop(locked);
        self.settle_any_debts();
        Ok(receivers)
    }

    #[inline]
    fn evict(&self, locked: &mut Locked<'_, T>, position: u64) -> Option<T> {
        let block = locked.log.block(position).filter(|block| !block.slot(position).is_empty())?;
        if let Poll::Ready(message) = block.slot(position).release(ALL, Patience::None) {
            return message;
        }
        let debt = Debt { block: block.clone(), position, receivers: ALL };
        self.incur(locked, debt);
        None
    }

    /// Keeps one debt for each slot, so that there are no more of them than threads.
    #[cold]
    fn incur(&self, locked: &mut Locked<'_, T>, debt: Debt<T>) {
        match locked.debts.iter_mut().find(|earlier| earlier.position == debt.position) {
            Some(earlier) => earlier.receivers = earlier.receivers.saturating_add(debt.receivers),
            None => locked.debts.push(debt),
        }
        self.in_debt.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn settle_any_debts(&self) {
        if self.in_debt.load(Ordering::Relaxed) {
            self.settle([]);
        }
    }

    /// Counts a read of a slot that the reader's own thread holds.
    pub(super) fn owe_read(&self, block: Block<T>, position: u64) {
        self.incur(&mut self.lock(), Debt { block, position, receivers: 1 });
    }

    /// Adds `debts`, settles all whose slots are free, and lets go of the blocks that are done with.
    #[cold]
    fn settle(&self, debts: impl IntoIterator<Item = Debt<T>>) {
        // Declared first, so that they are dropped after the lock.
        let mut messages = Vec::new();
        let mut locked = self.lock();
        debts.into_iter().for_each(|debt| self.incur(&mut locked, debt));
        locked.debts.retain(|debt| {
            let released = debt.block.slot(debt.position).release(debt.receivers, Patience::None);
            released.map(|message| messages.extend(message)).is_pending()
        });
        self.in_debt.store(!locked.debts.is_empty(), Ordering::Relaxed);
        locked.log.trim(self.window());
    }

    /// Counts a receiver out, and drops what only it had yet to read, from position `next` on.
    pub(super) fn unsubscribe(&self, next: u64) {
        let mut locked = self.lock();
        locked.receivers -= 1;
        let was_last = locked.receivers == 0;
        let window = self.window();
        let unread = window.start.max(next)..window.end;
        // Later messages do not count this receiver, so the log may let these blocks go.
        let len = Block::<T>::LEN;
        let mut skipped: Vec<_> = (unread.start / len..unread.end.div_ceil(len))
            .map(|number| unread.start.max(number * len)..unread.end.min((number + 1) * len))
            .filter(|part| !part.is_empty())
            .map(|part| Skipped(self, locked.log.block(part.start).cloned().zip(Some(part))))
            .collect();
        if !locked.debts.is_empty() {
            skipped.push(Skipped(self, None));
        }
        drop(locked);
        if was_last {
            self.on_close.notify_waiters();
        }
    }
}

/// Positions in one block that a departing receiver will not read. Dropping this counts them as read
/// and settles debts, even after a waker or another message's destructor has panicked.
struct Skipped<'a, T>(&'a Chan<T>, Option<(Block<T>, Range<u64>)>);

impl<T> Drop for Skipped<'_, T> {
    fn drop(&mut self) {
        let (mut messages, mut debts) = (Vec::new(), Vec::new());
        if let Some((block, positions)) = self.1.take() {
            for position in positions {
                match block.slot(position).release(1, Patience::Brief) {
                    Poll::Ready(message) => messages.extend(message),
                    Poll::Pending => {
                        debts.push(Debt { block: block.clone(), position, receivers: 1 })
                    }
                }
            }
        }
        self.0.settle(debts);
    }
}

impl<T> Host for Chan<T> {
    type State = State<T>;
    type Claim = u64;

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
