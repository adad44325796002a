//! A wake-up signal with no data.
//!
//! The word is `generation << 2 | STORED | QUEUED`. `generation` counts the calls of
//! `notify_waiters`, so that a future notices one that came before its first poll. `STORED` is a
//! `notify_one` that found no waiter. `QUEUED` is set exactly while the list has a waiter, and only
//! under the list's lock. While it is set `STORED` is not, and only the lock's holder changes the
//! word.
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

use crate::wait_list::{ListGuard, WaitKind, WaitList, Waitable, Waiter};

const QUEUED: usize = 1;
const STORED: usize = 2;
const GENERATION: usize = 4;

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
pub struct Notify(NotifyState);

struct NotifyState {
    word: AtomicUsize,
    list: WaitList<(), NotifyRequest>,
}

/// Whether a single notification goes to the oldest waiter or the newest.
#[derive(Clone, Copy)]
enum WakeOrder {
    Fifo,
    Lifo,
}

struct NotifyRequest {
    /// The generation in which the future was made.
    generation: usize,
    /// The single notification that the waiter was given, and must pass on if it is dropped.
    single: Option<WakeOrder>,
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
            Self(NotifyState { word: AtomicUsize::new(0), list: WaitList::new(()) })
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
        Notified { wait: NotifyWait::new(&self.0) }
    }

    /// [`notified`](Self::notified), as a future that borrows nothing. Cancel-safe in the same way.
    #[inline]
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        OwnedNotified { wait: NotifyWait::new(OwnedNotifyState(self)) }
    }

    /// Wakes the task that has waited longest, or keeps the notification if none waits.
    #[inline]
    pub fn notify_one(&self) {
        self.0.notify(WakeOrder::Fifo);
    }

    /// Wakes the task that began to wait last, or keeps the notification if none waits.
    #[inline]
    pub fn notify_last(&self) {
        self.0.notify(WakeOrder::Lifo);
    }

    /// Completes every [`Notified`] that exists now, polled or not, and none that is made later.
    #[inline]
    pub fn notify_waiters(&self) {
        if !self.0.change_if_unqueued(|word| word.wrapping_add(GENERATION)) {
            self.0.serve_all();
        }
    }
}

impl NotifyState {
    /// Changes the word, unless somebody waits.
    #[inline]
    fn change_if_unqueued(&self, change: impl Fn(usize) -> usize) -> bool {
        let update = |word| (word & QUEUED == 0).then(|| change(word));
        self.word.fetch_update(Release, Relaxed, update).is_ok()
    }

    #[inline]
    fn notify(&self, order: WakeOrder) {
        if !self.change_if_unqueued(|word| word | STORED) {
            self.notify_contended(order);
        }
    }

    #[inline(never)]
    fn notify_contended(&self, order: WakeOrder) {
        self.serve_one(&mut self.list.lock(), order);
    }

    fn serve_one(&self, list: &mut ListGuard<'_, (), NotifyRequest>, order: WakeOrder) {
        let request = match order {
            WakeOrder::Fifo => list.front(),
            WakeOrder::Lifo => list.back(),
        };
        let Some(request) = request else {
            self.change_if_unqueued(|word| word | STORED);
            return;
        };
        request.single = Some(order);
        match order {
            WakeOrder::Fifo => list.serve_front(),
            WakeOrder::Lifo => list.serve_back(),
        }
        self.clear_queued_if_empty(list);
    }

    fn serve_all(&self) {
        let mut list = self.list.lock();
        _ = self
            .word
            .fetch_update(Release, Relaxed, |word| Some((word & !QUEUED).wrapping_add(GENERATION)));
        list.serve_all();
    }

    /// Clears `QUEUED` if the last waiter has just left.
    fn clear_queued_if_empty(&self, list: &ListGuard<'_, (), NotifyRequest>) {
        let word = self.word.load(Relaxed);
        if list.is_empty() && word & QUEUED != 0 {
            self.word.store(word & !QUEUED, Release);
        }
    }

    /// Ends a wait if the generation has changed or a notification is kept. Otherwise sets `QUEUED`
    /// if `queue` is true, for which the caller holds the lock.
    #[inline]
    fn try_complete(&self, request: &mut NotifyRequest, queue: bool) -> bool {
        let passed = |word| word / GENERATION != request.generation;
        let update = |word| match word & (STORED | QUEUED) {
            _ if passed(word) => None,
            STORED => Some(word & !STORED),
            0 if queue => Some(word | QUEUED),
            _ => None,
        };
        match self.word.fetch_update(Acquire, Acquire, update) {
            Ok(word) if word & STORED != 0 => {
                request.single = Some(WakeOrder::Fifo);
                true
            }
            Ok(word) | Err(word) => passed(word),
        }
    }
}

impl WaitKind for NotifyRequest {}

impl Waitable for NotifyState {
    type State = ();
    type Request = NotifyRequest;

    #[inline]
    fn wait_list(&self) -> &WaitList<(), NotifyRequest> {
        &self.list
    }

    #[inline]
    fn try_serve(&self, request: &mut NotifyRequest) -> bool {
        self.try_complete(request, false)
    }

    #[inline]
    fn try_serve_locked(
        &self,
        _: &mut ListGuard<'_, (), NotifyRequest>,
        request: &mut NotifyRequest,
    ) -> bool {
        self.try_complete(request, true)
    }

    fn cancel_wait(
        &self,
        list: &mut ListGuard<'_, (), NotifyRequest>,
        request: &mut NotifyRequest,
    ) {
        match request.single {
            Some(order) => self.serve_one(list, order),
            None => self.clear_queued_if_empty(list),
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

struct OwnedNotifyState(Arc<Notify>);

impl Deref for OwnedNotifyState {
    type Target = NotifyState;

    #[inline]
    fn deref(&self) -> &NotifyState {
        &self.0.0
    }
}

pin_project! {
    /// One wait, which stays complete once it has completed.
    struct NotifyWait<S> where S: Deref<Target = NotifyState> {
        #[pin]
        waiter: Waiter<NotifyState, S>,
        done: bool,
    }
}

impl<S: Deref<Target = NotifyState>> NotifyWait<S> {
    #[inline]
    fn new(state: S) -> Self {
        let request =
            NotifyRequest { generation: state.word.load(Acquire) / GENERATION, single: None };
        Self { waiter: Waiter::new(state, request), done: false }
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
        wait: NotifyWait<&'a NotifyState>,
    }
}

pin_project! {
    /// The future of [`Notify::notified_owned`]. Once complete, it is ready at every poll.
    #[must_use = "futures do nothing unless they are polled"]
    pub struct OwnedNotified {
        #[pin]
        wait: NotifyWait<OwnedNotifyState>,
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
                self.project().wait.enable()
            }
        }

        impl Future for $name $(<$lifetime>)? {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.project().wait.poll(cx)
            }
        }

        impl fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("done", &self.wait.done).finish()
            }
        }
    };
}

notified_methods!(Notified<'_>);
notified_methods!(OwnedNotified);
