//! What tasks cost in memory, and that it is given back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::any::Any;
use std::cell::Cell;
use std::future::pending;

use rt_task::cache::{self, Keep};
use rt_task::park::Driving;

use crate::Executor;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it only counts, and leaves the work to `System`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The bytes that this thread has allocated, less those that it has freed.
pub(crate) fn held() -> isize {
    HELD.get()
}

#[track_caller]
pub(crate) fn leaks_nothing(test: impl FnOnce(&Executor)) {
    let before = held();
    test(&Executor::default());
    assert_eq!(held(), before, "bytes were leaked");
}

const KIB: isize = 1024;

/// Allocates and then frees `bytes` in blocks of `size`, and tells how much more is held after that.
fn burst(size: usize, bytes: isize) -> isize {
    let (layout, before) = (Layout::from_size_align(size, 8).unwrap(), held());
    let blocks = Vec::from_iter((0..bytes as usize / size).map(|_| cache::allocate(layout)));
    // SAFETY: each came from `allocate`, with this layout.
    blocks.into_iter().for_each(|block| unsafe { cache::free(block, layout) });
    held() - before
}

/// False under a memory checker, where the cache must keep nothing.
fn recycles() -> bool {
    Keep::new().is_some()
}

#[test]
fn the_cache_keeps_a_bounded_amount_and_gives_it_back() {
    let (recycles, before) = (recycles(), held());
    assert_eq!(burst(1000, 100 * KIB), 0, "a thread that drives nothing keeps nothing");
    let driving = Driving::begin();
    let kept = burst(1000, 3000 * KIB);
    if !recycles {
        return assert_eq!(kept, 0);
    }
    assert!((2047 * KIB..=2048 * KIB).contains(&kept), "{kept}");
    assert_eq!((burst(1000, 1000 * KIB), burst(4000, 100 * KIB)), (0, 0));
    cache::trim();
    assert!((63 * KIB..=64 * KIB).contains(&(held() - before)));
    burst(1000, 3000 * KIB);
    assert_eq!(held() - before, kept);
    burst(1800, 10 * KIB);
    assert!(held() - before <= 10 * KIB, "a full cache makes way for another size");
    drop(driving);
    assert_eq!((held(), burst(1000, 100 * KIB)), (before, 0));
}

#[test]
fn the_cache_closes_with_the_last_of_a_keep_and_a_driver() {
    for keep_goes_first in [false, true] {
        let before = held();
        let Some(keep) = Keep::new() else { return };
        assert!(Keep::new().is_none() && burst(104, 10 * KIB) > 0 && Keep::new().is_none());
        let (mut keep, mut driving) = (Some(keep), Driving::begin());
        burst(104, 3000 * KIB);
        if keep_goes_first {
            drop(keep.take())
        } else {
            drop(driving.take())
        }
        assert!((2047 * KIB..=2048 * KIB).contains(&(held() - before)));
        drop((keep, driving));
        assert_eq!(held(), before);
    }
}

#[test]
fn a_block_fits_its_layout_whether_or_not_it_is_recycled() {
    let _driving = Driving::begin();
    for (size, align) in (1..2200).step_by(7).zip([1, 8, 16, 32, 128].into_iter().cycle()) {
        let layout = Layout::from_size_align(size, align).unwrap();
        let before = held();
        let blocks = [(); 4].map(|()| cache::allocate(layout));
        assert!(held() - before <= 4 * (size as isize + 15));
        for block in blocks {
            assert!(block.addr().get().is_multiple_of(align));
            // SAFETY: the block is ours, and came from `allocate` with this layout.
            unsafe {
                block.write_bytes(0xff, size);
                cache::free(block, layout);
            }
        }
    }
}

/// Gives the bytes that each of `count` waiting tasks takes.
fn bytes_per_waiting_task(count: usize) -> isize {
    let mut each = 0;
    leaks_nothing(|executor| {
        let (_driving, before) = (Driving::begin(), held());
        for _ in 0..count {
            executor.spawn(pending::<()>());
            executor.run();
        }
        each = (held() - before) / count as isize;
        executor.roster.abort_all();
        assert_eq!(executor.run(), count);
        executor.queue.lock().unwrap().shrink_to_fit();
        cache::trim();
        assert!(held() - before <= 256 * KIB);
    });
    each
}

/// Each task's output or panic owns the handle of the one before it.
fn drop_a_chain(links: usize) {
    let chain = move || {
        leaks_nothing(|executor| {
            let mut last: Box<dyn Any + Send> = Box::new(());
            for link in 0..links {
                last = Box::new(executor.spawn(async move {
                    if link % 50 == 0 { std::panic::resume_unwind(last) } else { last }
                }));
                executor.run();
            }
        });
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(chain).unwrap().join().unwrap();
}

#[test]
fn a_waiting_task_with_a_scheduler_of_one_word_takes_120_bytes_and_gives_them_back() {
    assert_eq!(bytes_per_waiting_task(5000), 120);
}

#[test]
fn a_chain_of_handles_is_dropped_on_a_small_stack() {
    drop_a_chain(5000);
}

#[test]
#[ignore = "scale"]
fn scale_ten_million_waiting_tasks_take_no_more_each() {
    assert_eq!(bytes_per_waiting_task(10_000_000), 120);
}

#[test]
#[ignore = "scale"]
fn scale_a_chain_of_a_million_handles_is_dropped_on_a_small_stack() {
    drop_a_chain(1_000_000);
}
