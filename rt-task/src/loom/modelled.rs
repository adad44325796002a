//! Loom's primitives, behind the interfaces of the real ones.

#![allow(missing_docs, missing_debug_implementations)]

use std::collections::VecDeque;

pub use loom::cell::UnsafeCell;
pub use loom::hint::spin_loop;
pub use loom::sync::{Arc, RwLock, RwLockReadGuard};
#[doc(hidden)]
pub use loom::thread_local as __loom_thread_local;
pub use loom::{alloc, sync as std_sync, thread};

#[path = "weaken.rs"]
pub mod atomic;

pub fn spawn_thread(
    builder: thread::Builder,
    run: impl FnOnce() + Send + 'static,
) -> std::io::Result<thread::JoinHandle<()>> {
    builder.spawn(run)
}

/// Explores every execution of `run` with up to `LOOM_MAX_PREEMPTIONS` (default 2) preemptions.
/// There is no cap on time or permutations, since loom passes in silence when it reaches one.
pub fn model(run: impl Fn() + Send + Sync + 'static) {
    explore(0, run);
}

/// Like [`model`] with one preemption fewer, for a model that would otherwise take minutes.
pub fn shallow_model(run: impl Fn() + Send + Sync + 'static) {
    explore(1, run);
}

fn explore(fewer_preemptions: usize, run: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    let bound = builder.preemption_bound.unwrap_or(2);
    builder.preemption_bound = Some(bound.saturating_sub(fewer_preemptions));
    (builder.max_duration, builder.max_permutations) = (None, None);
    builder.max_branches = 20_000;
    builder.check(run);
}

/// A count in plain memory, so that loom reports any access that a protocol leaves unordered. Its
/// clones share it through std's `Arc`, which loom cannot see, and which so orders nothing.
#[derive(Clone, Default)]
pub struct Plain(std::sync::Arc<UnsafeCell<u32>>);

// SAFETY: loom runs one thread at a time, and checks every access.
unsafe impl Send for Plain {}
// SAFETY: as for `Send`.
unsafe impl Sync for Plain {}

impl Plain {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one, and returns the new count.
    #[track_caller]
    pub fn bump(&self) -> u32 {
        // SAFETY: loom checks every access.
        self.0.with_mut(|count| unsafe { count.replace(*count + 1) + 1 })
    }

    #[track_caller]
    pub fn get(&self) -> u32 {
        // SAFETY: loom checks every access.
        self.0.with(|count| unsafe { *count })
    }
}

/// For a value that only one thread at a time may be making.
pub struct OnceLock<T>(std::sync::OnceLock<T>, loom::sync::atomic::AtomicBool);

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self(std::sync::OnceLock::new(), false.into())
    }
}

impl<T> OnceLock<T> {
    pub fn get(&self) -> Option<&T> {
        // A value that does not exist costs the model no branch.
        self.0.get().filter(|_| self.1.load(atomic::Ordering::Acquire))
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            assert!(self.0.set(make()).is_ok());
            self.1.store(true, atomic::Ordering::Release);
            self.0.get().unwrap()
        })
    }
}

/// A queue for the models' own executors, with the one ordering that any queue gives: a push happens
/// before its pop.
/// The items are behind a lock that loom cannot see, so that the lock adds no ordering.
#[derive(Debug)]
pub struct Queue<T> {
    pushed: loom::sync::atomic::AtomicUsize,
    popped: loom::sync::atomic::AtomicUsize,
    items: std::sync::Mutex<VecDeque<T>>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { pushed: 0.into(), popped: 0.into(), items: std::sync::Mutex::default() }
    }
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&self, item: T) {
        // Loom switches threads only before an atomic access, so these two steps are one.
        self.pushed.fetch_add(1, atomic::Ordering::Release);
        self.items.lock().unwrap().push_back(item);
    }

    pub fn pop(&self) -> Option<T> {
        use atomic::Ordering::{Acquire, Relaxed};
        let next = |popped| (popped < self.pushed.load(Acquire)).then_some(popped + 1);
        self.popped.fetch_update(Relaxed, Relaxed, next).ok()?;
        self.items.lock().unwrap().pop_front()
    }

    pub fn len(&self) -> usize {
        use atomic::Ordering::Relaxed;
        self.pushed.load(Relaxed).saturating_sub(self.popped.load(Relaxed))
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __const_fn {
    ($($function:tt)*) => { $($function)* };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __thread_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty = const $value:block;)*) => {
        $crate::loom::__loom_thread_local! {
            $($(#[$attribute])* $visibility static $name: $type = $value;)*
        }
    };
}
