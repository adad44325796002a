//! A wake-up signal with no data.
//!
//! The word is `round << 2 | STORED | QUEUED`. `round` counts the calls of `notify_waiters`, so
//! that a future notices one that came before its first poll. `STORED` is the kept notification.
//! `QUEUED` is set exactly while the list has a waiter, and only under the list's lock. While it is
//! set `STORED` is not, and only the lock's holder changes the word.
#![forbid(unsafe_code)]

use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::const_fn;

use crate::wait_list::{Awaited, Host, Locked, WaitList, Waiter};

const QUEUED: usize = 1;
const STORED: usize = 2;
const ROUND: usize = 4;

/// Wakes one waiting task, or all of them.
///
/// [`notify_one`](Self::notify_one) with nobody waiting is kept for the next task that waits, so it
/// cannot be missed; several are kept as one. [`notify_waiters`](Self::notify_waiters) is not kept.
///
/// ```
/// # futures::executor::block_on(async {
/// let work_arrived = rt_sync::Notify::new();
/// work_arrived.notify_one();
/// work_arrived.notified().await;
///
/// let reloaded = rt_sync::Notify::new();
/// let next_reload = reloaded.notified();
/// reloaded.notify_waiters();
/// next_reload.await;
/// # });
/// ```
pub struct Notify(Signal);

struct Signal {
    word: AtomicUsize,
    list: WaitList<(), Ticket>,
}

/// The end of the line that a single notification goes to.
#[derive(Clone, Copy)]
enum End {
    Front,
    Back,
}

struct Ticket {
    /// The round in which the future was made.
    round: usize,
    /// The single notification that the waiter was given, and must pass on if it is dropped.
    single: Option<End>,
}

impl Notify {
    /// Makes a `Notify` with no notification kept.
    #[inline]
    pub fn new() -> Self {
        Self::const_new()
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`.
        #[inline]
        pub fn const_new() -> Self {
            Self(Signal { word: AtomicUsize::new(0), list: WaitList::new(()) })
        }
    }

    /// Waits for a notification.
    ///
    /// The future hears [`notify_waiters`](Self::notify_waiters) from now on. It joins the line for
    /// [`notify_one`](Self::notify_one) when first polled or [enabled](Notified::enable).
    ///
    /// # Cancel safety
    /// Cancel-safe: a dropped future loses its place in line, and passes on a `notify_one` or
    /// `notify_last` that it had not yet reported.
    #[inline]
    pub fn notified(&self) -> Notified<'_> {
        Notified { listen: Listen::new(&self.0) }
    }

    /// [`notified`](Self::notified), as a future that borrows nothing. Cancel-safe in the same way.
    #[inline]
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        OwnedNotified { listen: Listen::new(OwnedSignal(self)) }
    }

    /// Wakes the task that has waited longest, or keeps the notification if none waits.
    #[inline]
    pub fn notify_one(&self) {
        self.0.notify(End::Front);
    }

    /// Wakes the task that began to wait last, or keeps the notification if none waits.
    #[inline]
    pub fn notify_last(&self) {
        self.0.notify(End::Back);
    }

    /// Completes every [`Notified`] that exists now, polled or not, and none that is made later.
    #[inline]
    pub fn notify_waiters(&self) {
        if !self.0.change_if_unqueued(|word| word.wrapping_add(ROUND)) {
            self.0.serve_all();
        }
    }
}

impl Signal {
    /// Changes the word, unless somebody waits.
    #[inline]
    fn change_if_unqueued(&self, change: impl Fn(usize) -> usize) -> bool {
        let update = |word| (word & QUEUED == 0).then(|| change(word));
        self.word.fetch_update(Release, Relaxed, update).is_ok()
    }

    #[inline]
    fn notify(&self, end: End) {
        if !self.change_if_unqueued(|word| word | STORED) {
            self.notify_contended(end);
        }
    }

    #[inline(never)]
    fn notify_contended(&self, end: End) {
        self.serve_one(&mut self.list.lock(), end);
    }

    fn serve_one(&self, list: &mut Locked<'_, (), Ticket>, end: End) {
        let ticket = match end {
            End::Front => list.front(),
            End::Back => list.back(),
        };
        let Some(ticket) = ticket else {
            self.change_if_unqueued(|word| word | STORED);
            return;
        };
        ticket.single = Some(end);
        match end {
            End::Front => list.serve_front(),
            End::Back => list.serve_back(),
        }
        self.note_departure(list);
    }

    fn serve_all(&self) {
        let mut list = self.list.lock();
        _ = self
            .word
            .fetch_update(Release, Relaxed, |word| Some((word & !QUEUED).wrapping_add(ROUND)));
        list.serve_all();
    }

    /// Clears `QUEUED` if the last waiter has just left.
    fn note_departure(&self, list: &Locked<'_, (), Ticket>) {
        let word = self.word.load(Relaxed);
        if list.is_empty() && word & QUEUED != 0 {
            self.word.store(word & !QUEUED, Release);
        }
    }

    /// Ends a wait if a round has passed or a notification is kept. Otherwise sets `QUEUED` if
    /// `queue` is true, for which the caller holds the lock.
    #[inline]
    fn redeem(&self, ticket: &mut Ticket, queue: bool) -> bool {
        let passed = |word| word / ROUND != ticket.round;
        let update = |word| match word & (STORED | QUEUED) {
            _ if passed(word) => None,
            STORED => Some(word & !STORED),
            0 if queue => Some(word | QUEUED),
            _ => None,
        };
        match self.word.fetch_update(Acquire, Acquire, update) {
            Ok(word) if word & STORED != 0 => {
                ticket.single = Some(End::Front);
                true
            }
            Ok(word) | Err(word) => passed(word),
        }
    }
}

impl Awaited for Ticket {}

impl Host for Signal {
    type State = ();
    type Claim = Ticket;

    #[inline]
    fn wait_list(&self) -> &WaitList<(), Ticket> {
        &self.list
    }

    #[inline]
    fn try_serve(&self, ticket: &mut Ticket) -> bool {
        self.redeem(ticket, false)
    }

    #[inline]
    fn admit(&self, _: &mut Locked<'_, (), Ticket>, ticket: &mut Ticket) -> bool {
        self.redeem(ticket, true)
    }

    fn abandon(&self, list: &mut Locked<'_, (), Ticket>, ticket: &mut Ticket) {
        match ticket.single {
            Some(end) => self.serve_one(list, end),
            None => self.note_departure(list),
        }
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = self.0.word.load(Relaxed);
        f.debug_struct("Notify")
            .field("notified", &(word & STORED != 0))
            .field("has_waiters", &(word & QUEUED != 0))
            .finish()
    }
}

struct OwnedSignal(Arc<Notify>);

impl Deref for OwnedSignal {
    type Target = Signal;

    #[inline]
    fn deref(&self) -> &Signal {
        &self.0.0
    }
}

pin_project! {
    /// One wait, which stays complete once it has completed.
    struct Listen<S> where S: Deref<Target = Signal> {
        #[pin]
        waiter: Waiter<Signal, S>,
        done: bool,
    }
}

impl<S: Deref<Target = Signal>> Listen<S> {
    #[inline]
    fn new(signal: S) -> Self {
        let ticket = Ticket { round: signal.word.load(Acquire) / ROUND, single: None };
        Self { waiter: Waiter::new(signal, ticket), done: false }
    }

    #[inline]
    fn enable(self: Pin<&mut Self>) -> bool {
        let mut this = self.project();
        if !*this.done && this.waiter.as_mut().poll_served(None).is_ready() {
            this.waiter.accept();
            *this.done = true;
        }
        *this.done
    }

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        if !*this.done {
            ready!(this.waiter.poll(cx));
            *this.done = true;
        }
        Poll::Ready(())
    }
}

pin_project! {
    /// The future of [`Notify::notified`]. Once complete, it is ready at every poll.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Notified<'a> {
        #[pin]
        listen: Listen<&'a Signal>,
    }
}

pin_project! {
    /// The future of [`Notify::notified_owned`]. Once complete, it is ready at every poll.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct OwnedNotified {
        #[pin]
        listen: Listen<OwnedSignal>,
    }
}

macro_rules! notified_methods {
    ($name:ident $(<$lifetime:lifetime>)?) => {
        impl $name $(<$lifetime>)? {
            /// Joins the line for [`Notify::notify_one`] without waiting, and tells whether the
            /// future is complete.
            ///
            /// Where several tasks wait for one condition, each calls this before it checks the
            /// condition. Otherwise two notifications could be kept as one, and wake one task only.
            #[inline]
            pub fn enable(self: Pin<&mut Self>) -> bool {
                self.project().listen.enable()
            }
        }

        impl Future for $name $(<$lifetime>)? {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.project().listen.poll(cx)
            }
        }

        impl fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("done", &self.listen.done).finish()
            }
        }
    };
}

notified_methods!(Notified<'_>);
notified_methods!(OwnedNotified);
