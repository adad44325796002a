//! A box and a counted pointer that allocate from the thread's cache of memory, which costs a
//! fraction of what `malloc` does.

use std::alloc::Layout;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Deref;
use std::pin::Pin;
use std::ptr::NonNull;

use rt_task::cache;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// Allocates a block, and has `make` build the value in it. Moving the value there would read, as
/// words, fields that were just written as bytes, and that stalls the processor for longer than all
/// the rest takes.
#[inline(always)]
pub(crate) fn create<T>(make: impl FnOnce() -> T) -> NonNull<T> {
    let block = cache::allocate(Layout::new::<T>()).cast::<T>();
    // SAFETY: the block is fresh and fits a `T`.
    unsafe { block.write(make()) };
    block
}

/// # Safety
/// `block` came from [`create`], and is not used again.
#[inline(always)]
pub(crate) unsafe fn destroy<T: ?Sized>(block: NonNull<T>) {
    // SAFETY: the caller's promise.
    unsafe {
        let layout = Layout::for_value(block.as_ref());
        block.drop_in_place();
        cache::free(block.cast(), layout);
    }
}

type AnyFuture<T> = dyn Future<Output = T> + Send;

/// A `Pin<Box<dyn Future + Send>>`.
pub(crate) struct BoxedFuture<T>(NonNull<AnyFuture<T>>);

// SAFETY: it owns the future, which is `Send`.
unsafe impl<T> Send for BoxedFuture<T> {}

impl<T> BoxedFuture<T> {
    #[inline(always)]
    pub(crate) fn new<F: Future<Output = T> + Send + 'static>(make: impl FnOnce() -> F) -> Self {
        Self(create(make))
    }

    #[inline(always)]
    pub(crate) fn as_mut(&mut self) -> Pin<&mut AnyFuture<T>> {
        // SAFETY: the future is ours, and is dropped where it lies.
        unsafe { Pin::new_unchecked(self.0.as_mut()) }
    }
}

impl<T> Drop for BoxedFuture<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: we own the block.
        unsafe { destroy(self.0) };
    }
}

/// An `Arc` in the thread's cache of blocks, whose only reference is dropped with no atomic write.
pub(crate) struct CachedArc<T>(NonNull<ArcInner<T>>);

struct ArcInner<T> {
    count: RefCount,
    value: T,
}

struct RefCount(AtomicUsize);

/// Has loom check that every other reference was given up before the block is freed.
#[cfg(rt_loom)]
impl Drop for RefCount {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

/// A host that leaks clones can get here on a 32-bit machine. The process aborts, short of wrapping.
const MAX_COUNT: usize = isize::MAX as usize;

// SAFETY: as for `Arc`.
unsafe impl<T: Send + Sync> Send for CachedArc<T> {}
// SAFETY: as for `Arc`.
unsafe impl<T: Send + Sync> Sync for CachedArc<T> {}

impl<T> CachedArc<T> {
    #[inline(always)]
    pub(crate) fn new(make: impl FnOnce() -> T) -> Self {
        Self(create(|| ArcInner { count: RefCount(AtomicUsize::new(1)), value: make() }))
    }

    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.0.as_ptr().wrapping_byte_add(offset_of!(ArcInner<T>, value)).cast()
    }

    #[inline(always)]
    pub(crate) fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).as_ptr()
    }

    /// # Safety
    /// `value` came from `into_raw`, and the result is dropped only in place of that reference.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(value: NonNull<T>) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { value.byte_sub(offset_of!(ArcInner<T>, value)) }.cast())
    }

    #[inline(always)]
    fn block(&self) -> &ArcInner<T> {
        // SAFETY: we count a reference.
        unsafe { self.0.as_ref() }
    }

    /// Whether there is certain to be no other reference.
    #[inline(always)]
    fn is_only(&self) -> bool {
        self.block().count.0.load(Acquire) == 1
    }

    /// The value, if this is the only reference.
    #[inline]
    pub(crate) fn try_unwrap(self) -> Result<T, Self> {
        if !self.is_only() {
            return Err(self);
        }
        let block = ManuallyDrop::new(self).0;
        // SAFETY: the block is ours alone, and is freed as plain memory once it has been read.
        unsafe {
            let ArcInner { value, .. } = block.read();
            destroy(block.cast::<ManuallyDrop<ArcInner<T>>>());
            Ok(value)
        }
    }
}

impl<T> Deref for CachedArc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.block().value
    }
}

impl<T> Clone for CachedArc<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        if self.block().count.0.fetch_add(1, Relaxed) > MAX_COUNT {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl<T> Drop for CachedArc<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_only() || self.block().count.0.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: nobody else has a reference.
            unsafe { destroy(self.0) };
        }
    }
}
