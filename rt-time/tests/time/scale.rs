//! Ten million timers.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::pin::Pin;

use rt_core::{Handle, spawn};
use rt_time::{Duration, Instant, Sleep, sleep};

use crate::{HOUR, Probe, ms, paused};

thread_local! {
    /// What this thread has allocated, less what it has freed.
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const TIMERS: usize = 10_000_000;

#[test]
#[ignore = "scale"]
fn at_the_scale_of_ten_million_timers_are_registered_reset_cancelled_and_fired_with_no_allocation_for_each()
 {
    paused(async {
        let (start, probe, mut random) =
            (Instant::now(), Probe::new(), fastrand::Rng::with_seed(0));
        let mut delay = || Duration::from_nanos(random.u64(1..HOUR.as_nanos() as u64));
        let waiting = || Handle::current().metrics().num_timers();
        let mut timers: Vec<Pin<Box<Sleep>>> =
            (0..TIMERS).map(|_| Box::pin(sleep(delay()))).collect();
        let before = LIVE_BYTES.get();
        assert!(timers.iter_mut().all(|timer| probe.poll(timer.as_mut()).is_pending()));
        timers.iter_mut().step_by(3).for_each(|timer| timer.as_mut().reset(start + delay()));
        assert_eq!(waiting(), TIMERS);
        // The wheel's levels are allocated on first use.
        assert!(LIVE_BYTES.get() - before < 32 << 10);

        timers.truncate(TIMERS / 2);
        for time in [HOUR / 1000, HOUR / 2, HOUR] {
            rt_time::advance(time - start.elapsed()).await;
            let due = timers.iter().filter(|timer| timer.deadline() <= start + time).count();
            assert_eq!((probe.wakes(), waiting()), (due, timers.len() - due));
        }
    });
}

#[test]
#[ignore = "scale"]
fn at_the_scale_of_ten_million_sleeping_tasks_memory_is_in_proportion_and_is_given_back() {
    paused(async {
        let (start, before) = (Instant::now(), LIVE_BYTES.get());
        for number in 0..TIMERS as u64 {
            let delay = ms(1 + number % 1000);
            spawn(async move {
                sleep(delay).await;
                assert_eq!(start.elapsed(), delay);
            });
        }
        // The clock stays where it is until every task has run.
        sleep(ms(1) / 2).await;
        assert_eq!(Handle::current().metrics().num_timers(), TIMERS);
        assert!(LIVE_BYTES.get() - before < 320 * TIMERS as isize);

        sleep(HOUR).await;
        assert_eq!(Handle::current().metrics().num_alive_tasks(), 0);
        // Caches are trimmed when the worker goes to sleep.
        rt_core::spawn_blocking(|| std::thread::sleep(ms(20))).await.unwrap();
        assert!(LIVE_BYTES.get() - before < 4 << 20, "{}", LIVE_BYTES.get() - before);
    });
}
