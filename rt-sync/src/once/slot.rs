//! The storage of a value that is written once.
//!
//! 1. Until `full` is set, only the one caller of [`OnceSlot::fill`] touches the value.
//! 2. Once `full` is set, the value is `Some`, and nothing writes it through a shared reference.

use std::cell::UnsafeCell;

use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::{Acquire, Release};
use rt_task::loom::const_fn;

pub(super) struct OnceSlot<T> {
    full: AtomicBool,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: one thread sends the value in (rule 1), and all may then share it (rule 2).
unsafe impl<T: Send + Sync> Sync for OnceSlot<T> {}

impl<T> OnceSlot<T> {
    const_fn! {
        pub(super) fn new(value: Option<T>) -> Self {
            Self { full: AtomicBool::new(value.is_some()), value: UnsafeCell::new(value) }
        }
    }

    #[inline]
    pub(super) fn get(&self) -> Option<&T> {
        // SAFETY: rule 2.
        self.full.load(Acquire).then(|| unsafe { (*self.value.get()).as_ref().unwrap_unchecked() })
    }

    /// # Safety
    /// This is the only call on this slot, which was made empty.
    #[inline]
    pub(super) unsafe fn fill(&self, value: T) -> &T {
        // SAFETY: rule 1. The old value is `None`, and needs no drop.
        unsafe { self.value.get().write(Some(value)) };
        self.full.store(true, Release);
        // SAFETY: rule 2.
        unsafe { (*self.value.get()).as_ref().unwrap_unchecked() }
    }

    pub(super) fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut().as_mut()
    }

    pub(super) fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }
}
