//! The kinds of thing that a task can wait for, and which of them ended its wait.
//!
//! A primitive [says its kind](waking_as) in a thread-local while it calls a waker, and an observer reads
//! that as the task is queued. So it works through a combinator's own wakers, and for a wait that began
//! before anyone was observing.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// What a task is waiting for.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Wait {
    /// Something that is not one of our primitives.
    Other,
    /// Another task.
    Join,
    /// A message, room for one, or a notification.
    Channel,
    /// A lock or a permit.
    Lock,
    /// A deadline.
    Timer,
    /// A descriptor.
    Io,
    /// The blocking pool.
    Blocking,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["other", "join", "channel", "lock", "timer", "io", "blocking"][*self as usize])
    }
}

impl Wait {
    /// Every kind, in the order of their discriminants.
    pub const ALL: [Self; 7] =
        [Self::Other, Self::Join, Self::Channel, Self::Lock, Self::Timer, Self::Io, Self::Blocking];

    /// Every kind, from that which is most likely to be a task's real work. A server's task watches its
    /// socket and a channel for shutdown all the time, whatever else it waits for.
    const BY_WEIGHT: [Self; 7] =
        [Self::Lock, Self::Blocking, Self::Join, Self::Io, Self::Channel, Self::Timer, Self::Other];
}

/// The kinds of wait that one poll ended in. With `select!` or `join!` there are several.
///
/// A *side wait* stands beside the real work, as a timeout or a cancellation token does.
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
pub struct Waits(pub(crate) u16);

impl Waits {
    pub(crate) const NONE: Self = Self(0);
    const SIDE: u32 = 8;

    #[inline]
    pub(crate) fn of_side(wait: Wait) -> Self {
        Self(Self::from(wait).0 << Self::SIDE)
    }

    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether there is a wait of this kind, other than a side wait.
    #[inline]
    pub fn has(self, wait: Wait) -> bool {
        self.0 & Self::from(wait).0 != 0
    }

    /// Every kind, side waits last. It is empty if none of our primitives returned `Pending`.
    pub fn iter(self) -> impl Iterator<Item = Wait> {
        let (kinds, side) = (Wait::BY_WEIGHT.into_iter(), Self(self.0 >> Self::SIDE));
        let beside = kinds.clone().filter(move |&wait| side.has(wait) && !self.has(wait));
        kinds.filter(move |&wait| self.has(wait)).chain(beside)
    }

    /// The best guess at the one that matters. A timeout is around something, so alone it means
    /// [`Wait::Other`].
    pub fn main(self) -> Wait {
        self.iter().find(|&wait| wait != Wait::Timer || self.has(wait)).unwrap_or(Wait::Other)
    }

    /// What these waits come to, given that the wake which this thread is making ends them.
    pub(crate) fn ended_now(self) -> Wait {
        WAKING.get().map_or(Wait::Other, |waker| self.ended_by(waker))
    }

    /// `waker` need not be among these: a `FuturesUnordered` polls only the members that were woken.
    fn ended_by(self, waker: Wait) -> Wait {
        let is_side = !self.has(waker) && Self(self.0 >> Self::SIDE).has(waker);
        let real_waits = (self.0 % (1 << Self::SIDE)).count_ones();
        if is_side && real_waits <= 1 { self.main() } else { waker }
    }
}

thread_local! {
    static WAKING: Cell<Option<Wait>> = const { Cell::new(None) };
}

static OBSERVERS: AtomicUsize = AtomicUsize::new(0);

/// Counts one more or one fewer of those that ask what [a task waited for](crate::Task::waited_for).
pub fn count_observer(is_added: bool) {
    OBSERVERS.fetch_add(if is_added { 1 } else { usize::MAX }, Relaxed);
}

/// Whether anyone in the process asks. If not, a hot path may leave out [`waking_as`]. A wake that does so
/// just as an observer starts is miscounted, for the moment that it was observed.
#[inline(always)]
pub fn is_observed() -> bool {
    OBSERVERS.load(Relaxed) != 0
}

/// Runs `wake`, and has the waits that it ends count as of this kind. Those that other wakes end count as
/// [`Wait::Other`].
///
/// The outermost call decides, as one primitive may be built on another.
#[inline(always)]
pub fn waking_as(wait: Wait, wake: impl FnOnce()) {
    struct Restore(Option<Wait>);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            WAKING.set(self.0);
        }
    }
    let outer = Restore(WAKING.get());
    WAKING.set(outer.0.or(Some(wait)));
    wake();
}

impl From<Wait> for Waits {
    #[inline]
    fn from(wait: Wait) -> Self {
        Self(1 << wait as u32)
    }
}

impl fmt::Debug for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
