//! Where a task comes from.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::panic::Location;
use std::ptr::NonNull;

use crate::frame;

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
    /// That of a task which is spawned now: the [lent](SiteGuard) one, or else the caller's line.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn of_spawn() -> Self {
        frame::with(|frame| frame.lent_site.get()).unwrap_or(Location::caller().into())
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

/// Until it is dropped, what this thread spawns has a function as its [`SpawnSite`]. It is for a binding
/// to another language, all of whose tasks come from the same few lines of Rust.
#[derive(Debug)]
#[must_use = "the site holds only while the guard lives"]
pub struct SiteGuard(Option<SpawnSite>, PhantomData<*const ()>);

impl SiteGuard {
    /// `function` is the address of one.
    #[inline(always)]
    pub fn new(function: usize) -> Self {
        let site = SpawnSite(NonNull::dangling().with_addr(NonZeroUsize::MIN | function));
        Self(frame::with(|frame| frame.lent_site.replace(Some(site))), PhantomData)
    }
}

impl Drop for SiteGuard {
    #[inline(always)]
    fn drop(&mut self) {
        frame::with(|frame| frame.lent_site.set(self.0));
    }
}
