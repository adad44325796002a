//! Stopping and moving the clock, for tests.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use crate::service::{TimersView, fire_due_timers};

/// Stops the current runtime's clock, which [`Instant::now`](crate::Instant::now) and every timer
/// follow. `std::time` runs on. `Builder::start_paused` does this from the start.
///
/// The clock then moves only by [`advance`], or by jumping to the next deadline, exactly, whenever
/// no task can run, no blocking job is in flight and every event that has already happened is
/// delivered. So a test's sleeps take no real time, and end in a known order. A task that waits for
/// what a peer or a thread has yet to do does not hold the clock back.
///
/// # Panics
///
/// Outside a `current_thread` runtime, or if the clock is paused already.
#[track_caller]
pub fn pause() {
    assert!(
        TimersView::current(|view| view.is_current_thread()),
        "only a `current_thread` runtime can pause its clock: use `Builder::new_current_thread`, or \
         `#[test]`'s default flavor"
    );
    let paused = TimersView::current(|view| view.clock().pause());
    assert!(paused, "the clock is paused already: remove this call, or call `resume` first");
    fire_due_timers();
}

/// Lets a paused clock run on from the time that it shows.
///
/// # Panics
///
/// Outside a runtime, or if the clock is not paused.
#[track_caller]
pub fn resume() {
    assert!(TimersView::current(|view| view.clock().resume()), "{NOT_PAUSED}");
    fire_due_timers();
}

/// Moves a paused clock forward by `duration` in one jump, wakes the timers that are then due, and
/// yields once.
///
/// The woken tasks all see the new time. They have had one turn when this returns to a task, and
/// none when it returns to the future of `block_on`. To let each timer fire at its own time, and
/// its task run, [`sleep`](crate::sleep()) instead.
///
/// Not cancel-safe: the clock moves at the first poll, so a second call moves it again.
///
/// # Panics
///
/// Outside a runtime, or if the clock is not paused.
pub fn advance(duration: Duration) -> impl Future<Output = ()> {
    Advance { duration: Some(duration), fire_and_yield: fire_and_yield() }
}

pin_project! {
    /// An `async fn` could not give a panic the place of the caller's `.await`.
    struct Advance<F> {
        duration: Option<Duration>,
        #[pin]
        fire_and_yield: F,
    }
}

impl<F: Future<Output = ()>> Future for Advance<F> {
    type Output = ();

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        if let Some(duration) = this.duration.take() {
            assert!(TimersView::current(|view| view.clock().advance_by(duration)), "{NOT_PAUSED}");
        }
        this.fire_and_yield.poll(cx)
    }
}

/// Wakes the timers that a jump has made due, and yields.
async fn fire_and_yield() {
    // Tests that were written for Tokio count on this order: when the future of `block_on` calls
    // `advance`, it resumes before any task whose timer is due has run.
    if rt_task::try_id().is_none() && TimersView::current(|view| view.holds_worker()) {
        TimersView::current(|view| view.defer_firing());
    } else {
        fire_due_timers();
    }
    rt_task::yield_now().await;
    fire_due_timers();
}

const NOT_PAUSED: &str =
    "the clock is not paused: call `pause` first, or build the runtime with `start_paused`";
