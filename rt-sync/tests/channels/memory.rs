//! A channel's memory follows what it holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rt_sync::{broadcast, mpsc, oneshot, watch};

thread_local!(static IN_USE: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        IN_USE.set(IN_USE.get() + layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        IN_USE.set(IN_USE.get() - layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const BURST: u64 = 200_000;

#[test]
fn an_mpsc_allocates_for_its_messages_and_gives_a_burst_back() {
    let before = IN_USE.get();
    let (tx, mut rx) = mpsc::channel(usize::MAX >> 3);
    assert!(IN_USE.get() - before < 512);
    (0..BURST).for_each(|n| tx.try_send(n).unwrap());
    assert!(IN_USE.get() - before < 9 * BURST as isize);
    (0..BURST).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
    assert!(IN_USE.get() - before < 16 * 1024);
    drop((tx, rx));
    assert_eq!(IN_USE.get(), before);
}

#[test]
fn a_broadcast_allocates_for_its_messages_and_gives_a_burst_back() {
    let before = IN_USE.get();
    let (tx, mut rx) = broadcast::channel(usize::MAX / 2);
    let assert_small = || assert!(IN_USE.get() - before < 16 * 1024);
    (0..BURST).for_each(|n| assert_eq!((tx.send(n).unwrap(), rx.try_recv()), (1, Ok(n))));
    assert_small();
    (0..BURST).for_each(|n| drop(tx.send(n)));
    (0..BURST).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
    assert_small();
    (0..BURST).for_each(|n| drop(tx.send(n)));
    drop(rx);
    assert_small();

    let (small, idle) = broadcast::channel(8);
    (0..BURST).for_each(|n| drop(small.send(n)));
    assert_small();
    drop((tx, small, idle));
    assert_eq!(IN_USE.get(), before);
}

#[test]
fn a_channel_is_freed_whichever_end_goes_last() {
    fn check<A, B>(make: impl Fn() -> (A, B)) {
        let before = IN_USE.get();
        drop(make());
        let (a, b) = make();
        drop((b, a));
        assert_eq!(IN_USE.get(), before);
    }
    check(oneshot::channel::<u8>);
    check(|| watch::channel(String::from("text")));
    check(|| {
        let (tx, rx) = mpsc::unbounded_channel::<u8>();
        (tx.downgrade(), (tx.clone(), rx, tx))
    });
}
