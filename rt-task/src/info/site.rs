//! Where a task comes from.

use std::fmt;
use std::num::NonZeroUsize;
use std::panic::Location;
use std::ptr::NonNull;

/// Where a task comes from: the line of Rust that spawned it, or the function of another language that
/// it runs. Reports group tasks by it, and the scheduler predicts their polls by it.
// One word. A `Location` is aligned, so a set lowest bit marks an address in a function.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct SpawnSite(NonNull<Location<'static>>);

// SAFETY: it is a `&'static Location` or a plain number.
unsafe impl Send for SpawnSite {}
// SAFETY: as above.
unsafe impl Sync for SpawnSite {}

impl SpawnSite {
    /// The site that stands for the function at this address.
    #[inline(always)]
    pub(crate) fn of_function(address: usize) -> Self {
        Self(NonNull::dangling().with_addr(NonZeroUsize::MIN | address))
    }

    /// An address in the first two bytes of its function, if it is one.
    #[inline]
    pub fn function(self) -> Option<usize> {
        Some(self.addr()).filter(|address| address & 1 != 0)
    }

    /// Its line. All functions have the same, which is one of this file.
    pub fn location(self) -> &'static Location<'static> {
        match self.function() {
            Some(_) => Location::caller(),
            // SAFETY: it was made from such a reference.
            None => unsafe { self.0.as_ref() },
        }
    }

    #[inline(always)]
    pub(crate) fn addr(self) -> usize {
        self.0.addr().get()
    }
}

impl From<&'static Location<'static>> for SpawnSite {
    #[inline(always)]
    fn from(location: &'static Location<'static>) -> Self {
        Self(location.into())
    }
}

impl fmt::Debug for SpawnSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function() {
            Some(address) => write!(f, "{address:#x}"),
            None => self.location().fmt(f),
        }
    }
}
