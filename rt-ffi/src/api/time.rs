//! Timers

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rt_core::RuntimeId;
use rt_task::budget::{Wait, waking_as};

use super::op::{Op, make, make_sleep};
use crate::boundary::entry::{call, call_or_default, create};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out};
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::ClosableQueue;
use crate::runtime::Runtime;
use crate::runtime::clock::deadline_after;
use crate::sys;
use crate::wait::timer::{Deadline, RuntimeTimer};

/// The time on `CLOCK_MONOTONIC`, in nanoseconds. On macOS the clock is `CLOCK_UPTIME_RAW`, and on
/// Windows the performance counter.
#[unsafe(no_mangle)]
pub extern "C" fn rt_now() -> i64 {
    sys::monotonic_nanos()
}

#[inline(always)]
fn sleep(
    runtime: Counted<Runtime>,
    deadline: impl FnOnce() -> Result<i64>,
    out: Out<*mut Op>,
) -> Status {
    make_sleep(out, || Deadline::new(runtime.get()?, deadline()?))
}

/// Makes an op that ends `duration_ns` after this call, never sooner. `RT_FOREVER` means never.
///
/// The op ends with `RT_OK` or `RT_E_SHUTDOWN`. This call may return `RT_E_SHUTDOWN` too.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep(
    runtime: Counted<Runtime>,
    duration_ns: i64,
    out: Out<*mut Op>,
) -> Status {
    sleep(runtime, || deadline_after(duration_ns), out)
}

/// Like `rt_sleep`, until `rt_now` reaches `deadline_ns`. For a period that does not drift, add it
/// to the last deadline.
#[unsafe(no_mangle)]
pub extern "C" fn rt_sleep_until(
    runtime: Counted<Runtime>,
    deadline_ns: i64,
    out: Out<*mut Op>,
) -> Status {
    sleep(runtime, || Ok(deadline_ns), out)
}

/// A deadline that can be moved while an op waits for it, and that can repeat.
#[doc(alias = "rt_timer")]
pub struct Ticker {
    queue: ClosableQueue<TickSchedule>,
    runtime_id: Option<RuntimeId>,
}

/// How far off a stopped timer's tick is. Its ops still sleep, so that a shutdown ends them.
const NEVER: Duration = Duration::from_nanos(i64::MAX as u64);

struct TickSchedule {
    due: Instant,
    /// Zero for a single tick.
    period: Duration,
    /// The sleep in progress and its deadline, which is never after `due`. Postponing a tick leaves
    /// it alone, and a new one starts when it ends.
    sleep: Option<(Instant, Pin<Box<RuntimeTimer>>)>,
}

impl TickSchedule {
    fn poll_tick(
        &mut self,
        cx: &mut Context<'_>,
        runtime_id: Option<RuntimeId>,
    ) -> Poll<Result<OpOutcome>> {
        loop {
            let start =
                || (self.due, Box::pin(RuntimeTimer::new(Deadline::at(runtime_id, self.due))));
            let (end, sleep) = self.sleep.get_or_insert_with(start);
            let (slept, is_due) = (ready!(sleep.as_mut().poll(cx)), *end == self.due);
            self.sleep = None;
            slept?;
            if is_due {
                return Poll::Ready(Ok(OpOutcome { size: self.advance(), ..OpOutcome::OK }));
            }
        }
    }

    /// Moves on to the first tick that is still to come, and counts those that it passes.
    fn advance(&mut self) -> usize {
        let now = Instant::now().max(self.due);
        if self.period.is_zero() {
            self.due = now + NEVER;
            return 1;
        }
        let ticks = (now - self.due).as_nanos() / self.period.as_nanos() + 1;
        let nanos = ticks * self.period.as_nanos();
        self.due += Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX));
        ticks.try_into().unwrap_or(usize::MAX)
    }
}

/// Makes a timer that is stopped, which the caller frees. Returns `RT_OK` or `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timer_new(runtime: Counted<Runtime>, out: Out<*mut Ticker>) -> Status {
    create(out, || {
        let runtime_id = Some(runtime.get()?.open_handle()?.id());
        let stopped =
            TickSchedule { due: Instant::now() + NEVER, period: Duration::ZERO, sleep: None };
        Ok(CachedArc::new(|| Ticker { queue: ClosableQueue::new(stopped), runtime_id }).into_raw())
    })
}

/// Has a timer tick `delay_ns` from now, and then every `period_ns` unless that is 0. A delay of
/// `RT_FOREVER` stops it. Ticks that no op has taken are forgotten, and an op that waits goes on
/// waiting. Putting a tick off wakes nobody, so an idle timeout can be set again for every message.
///
/// Returns `RT_OK`, or `RT_E_INVALID` for a time below `RT_FOREVER`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timer_set(timer: Counted<Ticker>, delay_ns: i64, period_ns: i64) -> Status {
    call(|| {
        ensure(delay_ns.min(period_ns) >= RT_FOREVER, Invalid::NegativeTime)?;
        let duration = |nanos: i64| nanos.try_into().map_or(NEVER, Duration::from_nanos);
        let timer = timer.share()?;
        let too_long = timer.queue.with(|schedule| {
            // A time from before the lock could precede ticks that were taken since, and repeat them.
            let due = Instant::now() + duration(delay_ns);
            (schedule.due, schedule.period) = (due, duration(period_ns));
            Ok(schedule.sleep.take_if(|(end, _)| *end > due))
        })?;
        if too_long.is_some() {
            waking_as(Wait::Timer, || timer.queue.wake_front());
        }
        Ok(())
    })
}

/// Makes an op that takes a timer's next tick, or one that has come already. Each tick goes to one
/// op, first come, first served. A period does not drift, and a cancelled op loses no tick.
///
/// It ends with `RT_OK` and, as its size, how many ticks have come since the last was taken; or with
/// `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timer_tick(timer: Counted<Ticker>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let timer = timer.share()?;
        Ok((timer.runtime_id, move || async move {
            timer.queue.take(|schedule, cx| schedule.poll_tick(cx, timer.runtime_id)).await
        }))
    })
}

/// Frees a timer. Its ops go on.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timer_free(timer: Counted<Ticker>) {
    call_or_default(|| timer.take().map(drop));
}
