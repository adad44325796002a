//! The deadline inside every sleep, timeout and interval.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Poll, Waker};
use std::time::Duration;

use pin_project_lite::pin_project;
use rt_task::{budget, inspect};

use crate::monotonic::{self, Nanos};
use crate::orphans;
use crate::service::{TimersId, TimersView};
use crate::wheel::TimerEntry;

/// From this length up, a timeout may be [`monotonic::SLACK`] longer to save reading the clock.
const LONG: Nanos = 100 * monotonic::SLACK;

/// From this length up, a timeout's first poll takes for granted that it is not due. If it is, its
/// wheel fires it straight after the poll.
const DISTANT: Nanos = 1_000_000_000;

pin_project! {
    /// A deadline that can be polled. Only the clock says whether it is due: a wake from its wheel
    /// just causes a poll.
    pub(crate) struct Timer {
        timers_id: TimersId,
        phase: TimerPhase,
        #[pin]
        entry: TimerEntry,
    }
}

/// What was last done to a timer.
#[derive(Clone, Copy, PartialEq)]
enum TimerPhase {
    New,
    /// Made at least [`DISTANT`] before its deadline.
    NewDistant,
    /// A zero sleep, whose first poll yields though it is due.
    NewYielding,
    Reset,
    Polled,
}

/// What a poll decided while it had a [`TimersView`], to act on once it has let that go.
enum PollOutcome {
    Due,
    Registered,
    /// It has to be registered, and the poll has not cloned the waker yet.
    NoWaker,
    /// No runtime has an open wheel for it. This is the waker that was to be registered.
    NoWheel(Waker),
}

/// What a timer is made from. It is small, so that the timer itself can be built where it will
/// stay.
pub(crate) struct TimerSpec {
    timers_id: TimersId,
    phase: TimerPhase,
    deadline: Nanos,
}

impl TimerSpec {
    #[inline]
    pub(crate) fn at(view: TimersView<'_>, deadline: Nanos) -> Self {
        Self { timers_id: view.timers_id(), phase: TimerPhase::New, deadline }
    }

    #[inline]
    pub(crate) fn yielding_if(self, yields: bool) -> Self {
        Self { phase: if yields { TimerPhase::NewYielding } else { self.phase }, ..self }
    }

    /// Due no sooner than `delay` from now.
    #[inline]
    pub(crate) fn after(view: TimersView<'_>, delay: Duration) -> Self {
        let delay = monotonic::from_duration(delay);
        let now = match view.clock().simulated_now() {
            Some(now) => now,
            None if delay >= LONG => monotonic::ceiling(),
            None => monotonic::now(),
        };
        let phase = if delay >= DISTANT { TimerPhase::NewDistant } else { TimerPhase::New };
        Self { timers_id: view.timers_id(), phase, deadline: now.saturating_add(delay) }
    }
}

impl Timer {
    #[inline(always)]
    pub(crate) fn new(TimerSpec { timers_id, phase, deadline }: TimerSpec) -> Self {
        Self { timers_id, phase, entry: TimerEntry::new(deadline) }
    }

    /// The time by this timer's clock, wherever it is asked.
    pub(crate) fn now(&self) -> Nanos {
        TimersView::serving(self.timers_id, simulated_now).unwrap_or_else(monotonic::now)
    }

    /// Whether it is due, and has been polled or reset.
    pub(crate) fn has_elapsed(&self) -> bool {
        let deadline = self.entry.deadline();
        matches!(self.phase, TimerPhase::Reset | TimerPhase::Polled)
            && TimersView::serving(self.timers_id, |view| floor_for(view, deadline)) >= deadline
    }

    /// Spends no budget. If the deadline has come before the first poll, and the task has used up
    /// its time slice, this yields once. Otherwise a loop that is always behind its schedule would
    /// keep its thread for a whole budget of rounds.
    pub(crate) fn poll(self: Pin<&mut Self>, waker: &Waker) -> Poll<()> {
        let this = self.project();
        let (timers_id, mut entry) = (this.timers_id, this.entry);
        let is_inspected = inspect::own_waker(waker).is_some();
        let waker = inspect::record(waker, || None);
        // A task dump polls the task to see what it waits for. That must not complete a timer ahead
        // of its wheel, nor on the thread that takes the dump.
        if is_inspected && entry.will_wake(waker) {
            return Poll::Pending;
        }
        let phase = std::mem::replace(this.phase, TimerPhase::Polled);
        // Cloning or dropping a waker can run any code, so neither is done while there is a
        // `TimersView`. A new deadline is seldom due, so cloning for it now saves a second pass of
        // the loop.
        let mut own =
            (phase != TimerPhase::Polled && !entry.is_registered()).then(|| waker.clone());
        let mut _replaced = None;
        loop {
            let mut blocks_shutdown = false;
            let outcome = TimersView::serving(*timers_id, |view| {
                let now = match phase {
                    TimerPhase::NewDistant => simulated_now(view).unwrap_or_else(monotonic::floor),
                    _ => floor_for(view, entry.deadline()),
                };
                if now >= entry.deadline() {
                    blocks_shutdown = phase != TimerPhase::Polled
                        && view.is_some_and(TimersView::blocks_shutdown);
                    _replaced = entry.as_mut().cancel();
                    return PollOutcome::Due;
                }
                if view.is_none_or(|view| view.timers_id() == *timers_id) && entry.will_wake(waker)
                {
                    return PollOutcome::Registered;
                }
                let Some(waker) = own.take() else { return PollOutcome::NoWaker };
                _replaced = entry.as_mut().cancel();
                let Some(view) = view else { return PollOutcome::NoWheel(waker) };
                *timers_id = view.timers_id();
                let Err(waker) = view.register(entry.as_mut(), waker, now) else {
                    return PollOutcome::Registered;
                };
                blocks_shutdown = view.blocks_shutdown();
                PollOutcome::NoWheel(waker)
            });
            if blocks_shutdown {
                rt_task::cancel_current();
            }
            match outcome {
                PollOutcome::Due if phase == TimerPhase::NewYielding => {
                    rt_task::spans::as_yield(|| waker.wake_by_ref());
                    return Poll::Pending;
                }
                PollOutcome::Due if phase != TimerPhase::Polled && budget::is_overdue() => {
                    budget::wake_as_event(waker);
                    return Poll::Pending;
                }
                PollOutcome::Due => return Poll::Ready(()),
                PollOutcome::Registered => return Poll::Pending,
                PollOutcome::NoWaker => own = Some(waker.clone()),
                PollOutcome::NoWheel(waker) => {
                    orphans::register(entry, waker);
                    return Poll::Pending;
                }
            }
        }
    }

    /// The waker of the last poll is woken at the new deadline.
    #[inline]
    pub(crate) fn reset(mut self: Pin<&mut Self>, deadline: Nanos) {
        *self.as_mut().project().phase = TimerPhase::Reset;
        if deadline >= self.entry.deadline() {
            self.project().entry.set_deadline(deadline);
        } else {
            self.bring_forward(deadline);
        }
    }

    /// Cancels a timer that is about to be dropped, if it is on this worker's wheel, for less than
    /// its drop would cost.
    #[inline]
    pub(crate) fn cancel_early(self: Pin<&mut Self>) {
        if self.entry.is_registered() {
            drop(TimersView::try_current(|view| {
                self.project().entry.try_cancel_on(view.own_wheel()?)
            }));
        }
    }

    fn bring_forward(mut self: Pin<&mut Self>, deadline: Nanos) {
        let mut entry = self.as_mut().project().entry;
        let moved = TimersView::try_current(|view| {
            let now = floor_for(Some(view), deadline);
            (now < deadline).then(|| view.try_move(entry.as_mut(), deadline, now))?
        });
        if moved.flatten().is_none()
            && let Some(waker) = entry.set_deadline(deadline)
        {
            // It may well be due, and then the poll needs no clone.
            *self.as_mut().project().phase = TimerPhase::Polled;
            if self.poll(&waker).is_ready() {
                budget::waking_as(budget::Wait::Timer, || rt_task::wake_contained(waker));
            }
        }
    }
}

#[inline]
fn simulated_now(view: Option<TimersView<'_>>) -> Option<Nanos> {
    view?.clock().simulated_now()
}

/// A time that is not ahead of the clock, and that has reached `deadline` if the clock has.
#[inline]
fn floor_for(view: Option<TimersView<'_>>, deadline: Nanos) -> Nanos {
    simulated_now(view).unwrap_or_else(|| monotonic::floor_for(deadline))
}
