//! The allocation that a oneshot's two ends share.
//!
//! One word says who is left, whether there is a value and who waits. So a send, with its wake-up
//! and its release of the memory, is one atomic read-modify-write, and a receive is none.
//!
//! 1. An end that has set its `GONE` flag never touches the cell again. An end that finds the
//!    other's flag set cannot set its own: it frees the cell.
//! 2. The value is the sender's until `VALUE` is set, together with `SENDER_GONE`, and then the
//!    receiver's.
//! 3. Only an end itself writes its waker's words, and only while its `WAITS` flag is clear. The
//!    waker belongs to whoever clears that flag.
//! 4. By rule 1 a leaving end must read a waker *before* it clears the flag. An end that replaces
//!    its waker advances `EPOCH`, so a torn or stale reading fails the exchange and is discarded.

use std::alloc::Layout;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};
use std::task::{Poll, RawWakerVTable, Waker};

use rt_task::budget::Wait;
use rt_task::cache;
use rt_task::loom::UnsafeCell;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicPtr, AtomicU64};

use crate::wakes::wake;

const SENDER_WAITS: u64 = 1;
const RECEIVER_WAITS: u64 = 1 << 1;
const SENDER_GONE: u64 = 1 << 2;
const RECEIVER_GONE: u64 = 1 << 3;
const VALUE: u64 = 1 << 4;
/// The receiver accepts no value. Implied by `RECEIVER_GONE`.
const CLOSED: u64 = 1 << 5;
/// The unit of a count in the remaining bits.
const EPOCH: u64 = 1 << 6;

struct OneshotCell<T> {
    header: OneshotHeader,
    value: UnsafeCell<MaybeUninit<T>>,
}

struct OneshotHeader {
    state: AtomicU64,
    sender: WakerWords,
    receiver: WakerWords,
}

/// A waker as two words, which may be read while they are being written.
struct WakerWords {
    data: AtomicPtr<()>,
    vtable: AtomicPtr<RawWakerVTable>,
}

#[derive(Clone, Copy, PartialEq)]
struct RawParts(*const (), *const RawWakerVTable);

impl WakerWords {
    #[inline]
    fn new() -> Self {
        Self { data: AtomicPtr::new(ptr::null_mut()), vtable: AtomicPtr::new(ptr::null_mut()) }
    }

    #[inline]
    fn read(&self) -> RawParts {
        RawParts(self.data.load(Relaxed), self.vtable.load(Relaxed))
    }

    #[inline]
    fn write(&self, parts: RawParts) {
        self.data.store(parts.0.cast_mut(), Relaxed);
        self.vtable.store(parts.1.cast_mut(), Relaxed);
    }
}

impl RawParts {
    #[inline]
    fn of(waker: &Waker) -> Self {
        Self(waker.data(), waker.vtable())
    }

    /// # Safety
    /// These are the words of a waker that the caller owns.
    #[inline]
    unsafe fn into_waker(self) -> Waker {
        // SAFETY: the caller's promise.
        unsafe { Waker::new(self.0, &*self.1) }
    }
}

impl OneshotHeader {
    #[inline]
    fn waker(&self, waits: u64) -> &WakerWords {
        if waits == SENDER_WAITS { &self.sender } else { &self.receiver }
    }

    /// Leaves `waker` for the calling end, whose flag is `waits`, unless a flag of `until` is set.
    #[inline]
    fn wait(&self, waits: u64, until: u64, waker: &Waker) -> Poll<()> {
        let words = self.waker(waits);
        let change = |order, change: &dyn Fn(u64) -> u64| {
            let next = |state| (state & until == 0).then(|| change(state));
            self.state.fetch_update(order, Relaxed, next).is_ok()
        };
        if self.state.load(Relaxed) & waits != 0 {
            let old = words.read();
            if old == RawParts::of(waker) {
                return Poll::Pending;
            }
            if !change(Relaxed, &|state| (state & !waits).wrapping_add(EPOCH)) {
                return Poll::Ready(());
            }
            // SAFETY: we cleared the flag (rule 3). The other end does so only as it sets `until`.
            drop(unsafe { old.into_waker() });
        }
        let waker = waker.clone();
        words.write(RawParts::of(&waker));
        if !change(Release, &|state| state | waits) {
            return Poll::Ready(());
        }
        std::mem::forget(waker);
        Poll::Pending
    }
}

/// Sets the flags `set` and wakes the other end, whose flag is `other`. Also drops the caller's own
/// waker, if `own` is its flag. If a flag of `unless` is set, it only returns the state.
///
/// # Safety
/// The calling end has not left the cell, and does not use it again if this sets its `GONE` flag.
#[inline(always)]
unsafe fn transition<T>(
    cell: NonNull<OneshotCell<T>>,
    set: u64,
    unless: u64,
    [own, other]: [u64; 2],
) -> Result<(), u64> {
    // SAFETY: the cell lives until the exchange below succeeds, which is the last use of it.
    let header = unsafe { &cell.as_ref().header };
    loop {
        let state = header.state.load(Acquire);
        if state & unless != 0 {
            return Err(state);
        }
        let read = |waits| (state & waits != 0).then(|| header.waker(waits).read());
        let wakers = [read(own), read(other)];
        let next = (state | set) & !(own | other);
        if header.state.compare_exchange_weak(state, next, Release, Relaxed).is_ok() {
            // SAFETY: we cleared their flags (rule 3), and what we read is current (rule 4).
            let [_own, other] =
                wakers.map(|parts| parts.map(|parts| unsafe { parts.into_waker() }));
            other.into_iter().for_each(wake_other);
            return Ok(());
        }
    }
}

/// It is out of line so that [`transition`] stays small enough to inline.
#[inline(never)]
fn wake_other(waker: Waker) {
    wake(waker, Wait::Channel);
}

impl<T> OneshotCell<T> {
    const LAYOUT: Layout = Layout::new::<Self>();

    /// # Safety
    /// The other end is gone, and the caller does not use the cell again.
    #[inline]
    unsafe fn free(cell: NonNull<Self>) {
        // SAFETY: nobody else can reach it, and `pair` allocated it with this layout.
        unsafe {
            cell.drop_in_place();
            cache::free(cell.cast(), Self::LAYOUT);
        }
    }

    /// # Safety
    /// There is a value, and it is the caller's (rule 2).
    #[inline]
    unsafe fn take_value(&self) -> T {
        // SAFETY: the caller's promise.
        self.value.with_mut(|value| unsafe { (*value).assume_init_read() })
    }
}

pub(super) struct SendHalf<T>(NonNull<OneshotCell<T>>);
pub(super) struct RecvHalf<T>(NonNull<OneshotCell<T>>);

// SAFETY: the halves move one `T` between threads, and never lend it.
unsafe impl<T: Send> Send for SendHalf<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for SendHalf<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for RecvHalf<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for RecvHalf<T> {}

#[inline]
pub(super) fn pair<T>() -> (SendHalf<T>, RecvHalf<T>) {
    let cell = cache::allocate(OneshotCell::<T>::LAYOUT).cast::<OneshotCell<T>>();
    let header = OneshotHeader {
        state: AtomicU64::new(0),
        sender: WakerWords::new(),
        receiver: WakerWords::new(),
    };
    // SAFETY: the memory is fresh, and fits a cell. Field by field, or the compiler may join the
    // header's zeros with the whole of a large, absent value.
    unsafe {
        (&raw mut (*cell.as_ptr()).header).write(header);
        (&raw mut (*cell.as_ptr()).value).write(UnsafeCell::new(MaybeUninit::uninit()));
    }
    (SendHalf(cell), RecvHalf(cell))
}

impl<T> SendHalf<T> {
    const WAKERS: [u64; 2] = [SENDER_WAITS, RECEIVER_WAITS];

    #[inline]
    fn cell(&self) -> &OneshotCell<T> {
        // SAFETY: this end has not left, so the cell has not been freed (rule 1).
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn send(self, value: T) -> Result<(), T> {
        let this = ManuallyDrop::new(self);
        // SAFETY: the value's place is ours (rule 2).
        this.cell().value.with_mut(|place| unsafe { place.cast::<T>().write(value) });
        // SAFETY: on success `this` is neither used nor dropped.
        unsafe { transition(this.0, SENDER_GONE | VALUE, CLOSED, Self::WAKERS) }.map_err(|_| {
            // SAFETY: `VALUE` was not set, so the value is still ours.
            let value = unsafe { this.cell().take_value() };
            // Dropped explicitly: if a waker panicked as the closure returned, the value would
            // leak.
            drop(ManuallyDrop::into_inner(this));
            value
        })
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.cell().header.state.load(Acquire) & CLOSED != 0
    }

    pub(super) fn poll_closed(&mut self, waker: &Waker) -> Poll<()> {
        while !self.is_closed() {
            std::task::ready!(self.cell().header.wait(SENDER_WAITS, CLOSED, waker));
        }
        Poll::Ready(())
    }
}

impl<T> Drop for SendHalf<T> {
    fn drop(&mut self) {
        // SAFETY: this end leaves here, and frees the cell if it is the second to (rule 1).
        unsafe {
            if transition(self.0, SENDER_GONE, RECEIVER_GONE, Self::WAKERS).is_err() {
                OneshotCell::free(self.0);
            }
        }
    }
}

impl<T> RecvHalf<T> {
    const SETTLED: u64 = SENDER_GONE | CLOSED;

    #[inline]
    fn header(&self) -> &OneshotHeader {
        // SAFETY: this end has not left, so the cell has not been freed (rule 1).
        unsafe { &self.0.as_ref().header }
    }

    pub(super) fn has_value(&self) -> bool {
        self.header().state.load(Relaxed) & VALUE != 0
    }

    /// Whether the result is final: a value has been sent, or none can be.
    #[inline]
    pub(super) fn is_settled(&self) -> bool {
        self.header().state.load(Relaxed) & Self::SETTLED != 0
    }

    #[inline]
    pub(super) fn poll_settled(&mut self, waker: &Waker) -> Poll<()> {
        if self.is_settled() {
            return Poll::Ready(());
        }
        self.header().wait(RECEIVER_WAITS, Self::SETTLED, waker)
    }

    pub(super) fn close(&mut self) {
        // SAFETY: this end is still here, and stays. If it is settled there is nothing to do.
        let _ = unsafe { transition(self.0, CLOSED, Self::SETTLED, [0, SENDER_WAITS]) };
    }

    /// Leaves, with the value if one has been sent.
    #[inline]
    pub(super) fn finish(self) -> Option<T> {
        // SAFETY: `self` is neither used nor dropped after this.
        unsafe { ManuallyDrop::new(self).leave() }
    }

    /// # Safety
    /// `self` is not used again.
    #[inline]
    unsafe fn leave(&mut self) -> Option<T> {
        let wakers = [RECEIVER_WAITS, SENDER_WAITS];
        // SAFETY: this end leaves here. If it is the second to, the cell and any value are its own
        // (rules 1 and 2).
        unsafe {
            let state = transition(self.0, RECEIVER_GONE | CLOSED, SENDER_GONE, wakers).err()?;
            let value = (state & VALUE != 0).then(|| self.0.as_ref().take_value());
            OneshotCell::free(self.0);
            value
        }
    }
}

impl<T> Drop for RecvHalf<T> {
    fn drop(&mut self) {
        // SAFETY: this is the last use of `self`.
        drop(unsafe { self.leave() });
    }
}
