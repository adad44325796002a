//! What the ends of a broadcast share.
//!
//! One lock guards the log, the count of receivers and the list of those that wait. `end` moves
//! only under it, so a receiver that looks again before it joins the list misses no send.
//!
//! A send that evicts a message, and a receiver that is dropped without reading one, must *release*
//! it: lower its slot's count of readers. Neither waits for a slot that is locked because its
//! message is being cloned. Each records a [`DeferredRelease`] and tries it once more under the
//! channel's lock. If the slot is still locked, its holder does the release: it checks
//! `has_deferred` after each read, and the list itself when it is dropped. The first check has no
//! fence, which every read would pay for. If it just misses a new entry, the message stays until
//! the next send or read, or until that receiver is dropped.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::task::Poll;

use rt_task::loom::atomic::{AtomicBool, AtomicU64, Ordering};

use super::log::{LogBlock, MessageLog};
use super::slot::LockMode;
use crate::notify::Notify;
use crate::senders::{Channel, Senders};
use crate::wait_list::{self, WaitList, Waitable};

/// As a number of receivers that will not read a message.
const ALL: usize = usize::MAX;

pub(super) struct Chan<T> {
    /// Each waiter's request is the position of the message that it needs.
    waiters: WaitList<State<T>, u64>,
    /// How many messages have been sent.
    end: AtomicU64,
    /// Whether `State::deferred` has any.
    has_deferred: AtomicBool,
    capacity: u64,
    pub(super) senders: Senders,
    pub(super) on_close: Notify,
}

impl<T> RefUnwindSafe for Chan<T> {}

pub(super) struct State<T> {
    pub(super) log: MessageLog<T>,
    pub(super) receivers: usize,
    deferred: Vec<DeferredRelease<T>>,
}

/// That many receivers will not read the message at `position`, whose slot has yet to be told.
struct DeferredRelease<T> {
    block: LogBlock<T>,
    position: u64,
    receivers: usize,
}

type Locked<'a, T> = wait_list::ListGuard<'a, State<T>, u64>;

impl<T> Chan<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            waiters: WaitList::new(State {
                log: MessageLog::new(),
                receivers: 0,
                deferred: Vec::new(),
            }),
            end: AtomicU64::new(0),
            has_deferred: AtomicBool::new(false),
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
        // Before the eviction, so that a receiver that finds its slot empty also finds that it
        // lags.
        self.end.store(end + 1, Ordering::Release);
        _evicted = end.checked_sub(self.capacity).and_then(|at| self.evict(&mut locked, at));
        locked.serve_all();
        drop(locked);
        self.retry_any_deferred();
        Ok(receivers)
    }

    #[inline]
    fn evict(&self, locked: &mut Locked<'_, T>, position: u64) -> Option<T> {
        let block = locked.log.block(position).filter(|block| !block.slot(position).is_empty())?;
        if let Poll::Ready(message) = block.slot(position).release(ALL, LockMode::Try) {
            return message;
        }
        let release = DeferredRelease { block: block.clone(), position, receivers: ALL };
        self.defer(locked, release);
        None
    }

    /// Records a release for later. There is one entry for each slot, so no more than there are
    /// threads.
    #[cold]
    fn defer(&self, locked: &mut Locked<'_, T>, release: DeferredRelease<T>) {
        match locked.deferred.iter_mut().find(|earlier| earlier.position == release.position) {
            Some(earlier) => {
                earlier.receivers = earlier.receivers.saturating_add(release.receivers)
            }
            None => locked.deferred.push(release),
        }
        self.has_deferred.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn retry_any_deferred(&self) {
        if self.has_deferred.load(Ordering::Relaxed) {
            self.retry_deferred([]);
        }
    }

    /// Counts a read from inside the message's own `clone`, while this thread has its slot locked.
    pub(super) fn defer_read(&self, block: LogBlock<T>, position: u64) {
        self.defer(&mut self.lock(), DeferredRelease { block, position, receivers: 1 });
    }

    /// Adds `deferred` to the list, does every release whose slot is unlocked, and lets go of the
    /// blocks that are done with.
    #[cold]
    fn retry_deferred(&self, deferred: impl IntoIterator<Item = DeferredRelease<T>>) {
        // Declared first, so that they are dropped after the lock.
        let mut messages = Vec::new();
        let mut locked = self.lock();
        deferred.into_iter().for_each(|release| self.defer(&mut locked, release));
        locked.deferred.retain(|release| {
            let released =
                release.block.slot(release.position).release(release.receivers, LockMode::Try);
            released.map(|message| messages.extend(message)).is_pending()
        });
        self.has_deferred.store(!locked.deferred.is_empty(), Ordering::Relaxed);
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
        let len = LogBlock::<T>::LEN;
        let mut skipped: Vec<_> = (unread.start / len..unread.end.div_ceil(len))
            .map(|number| unread.start.max(number * len)..unread.end.min((number + 1) * len))
            .filter(|part| !part.is_empty())
            .map(|part| Skipped(self, locked.log.block(part.start).cloned().zip(Some(part))))
            .collect();
        if !locked.deferred.is_empty() {
            skipped.push(Skipped(self, None));
        }
        drop(locked);
        if was_last {
            self.on_close.notify_waiters();
        }
    }
}

/// Positions in one block that a departing receiver will not read. Dropping this counts them as
/// read and retries deferred releases, even after a waker or another message's destructor has
/// panicked.
struct Skipped<'a, T>(&'a Chan<T>, Option<(LogBlock<T>, Range<u64>)>);

impl<T> Drop for Skipped<'_, T> {
    fn drop(&mut self) {
        let (mut messages, mut deferred) = (Vec::new(), Vec::new());
        if let Some((block, positions)) = self.1.take() {
            for position in positions {
                match block.slot(position).release(1, LockMode::Spin) {
                    Poll::Ready(message) => messages.extend(message),
                    Poll::Pending => deferred.push(DeferredRelease {
                        block: block.clone(),
                        position,
                        receivers: 1,
                    }),
                }
            }
        }
        self.0.retry_deferred(deferred);
    }
}

impl<T> Waitable for Chan<T> {
    type State = State<T>;
    type Request = u64;

    #[inline]
    fn wait_list(&self) -> &WaitList<State<T>, u64> {
        &self.waiters
    }

    #[inline]
    fn try_serve(&self, next: &mut u64) -> bool {
        self.window().end > *next || self.senders.are_gone()
    }

    #[inline]
    fn try_serve_locked(&self, _: &mut Locked<'_, T>, next: &mut u64) -> bool {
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
