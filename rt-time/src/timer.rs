//! The deadline inside every sleep, timeout and interval.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Poll, Waker};
use std::time::Duration;

use pin_project_lite::pin_project;
use rt_task::{budget, inspect};

use crate::monotonic::{self, Nanos};
use crate::orphans;
use crate::service::{Home, View};
use crate::wheel::Entry;

/// From this length up, a timeout may be [`monotonic::SLACK`] longer to save reading the clock.
const LONG: Nanos = 100 * monotonic::SLACK;

/// From this length up, a timeout's first poll takes for granted that it is not due. If it is, its
/// wheel fires it straight after the poll.
const DISTANT: Nanos = 1_000_000_000;

pin_project! {
    /// Only the clock says whether a timer is due. Its wheel just says when to look.
    pub(crate) struct Timer {
        home: Home,
        phase: Phase,
        #[pin]
        entry: Entry,
    }
}

/// What was last done to a timer.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Made,
    /// Made at least [`DISTANT`] before its deadline.
    MadeDistant,
    /// Made to give way once, though it is due.
    MadeToYield,
    Reset,
    Polled,
}

/// What a poll found under its view.
enum Found {
    Due,
    Filed,
    /// It has to be filed, and the poll has no waker of its own yet.
    NoWaker,
    /// No runtime would take it, or this waker.
    NoWheel(Waker),
}

/// What a timer is made from. It is small, so that the timer itself can be built where it will stay.
pub(crate) struct Setting {
    home: Home,
    phase: Phase,
    deadline: Nanos,
}

impl Setting {
    #[inline]
    pub(crate) fn at(view: View<'_>, deadline: Nanos) -> Self {
        Self { home: view.home(), phase: Phase::Made, deadline }
    }

    #[inline]
    pub(crate) fn yielding_if(self, yields: bool) -> Self {
        Self { phase: if yields { Phase::MadeToYield } else { self.phase }, ..self }
    }

    /// Due no sooner than `delay` from now.
    #[inline]
    pub(crate) fn after(view: View<'_>, delay: Duration) -> Self {
        let delay = monotonic::from_duration(delay);
        let now = match view.clock().simulated_now() {
            Some(now) => now,
            None if delay >= LONG => monotonic::ceiling(),
            None => monotonic::now(),
        };
        let phase = if delay >= DISTANT { Phase::MadeDistant } else { Phase::Made };
        Self { home: view.home(), phase, deadline: now.saturating_add(delay) }
    }
}

impl Timer {
    #[inline(always)]
    pub(crate) fn new(Setting { home, phase, deadline }: Setting) -> Self {
        Self { home, phase, entry: Entry::new(deadline) }
    }

    /// The time by this timer's clock, wherever it is asked.
    pub(crate) fn now(&self) -> Nanos {
        View::serving(self.home, simulated_now).unwrap_or_else(monotonic::now)
    }

    /// Whether it is due, and has been polled or reset.
    pub(crate) fn has_elapsed(&self) -> bool {
        let deadline = self.entry.deadline();
        matches!(self.phase, Phase::Reset | Phase::Polled)
            && View::serving(self.home, |view| floor_for(view, deadline)) >= deadline
    }

    /// Spends no budget. A deadline that has come before it is first polled makes a long poll yield,
    /// or a loop that is always behind its schedule would keep its thread for a whole budget of rounds.
    pub(crate) fn poll(self: Pin<&mut Self>, waker: &Waker) -> Poll<()> {
        let this = self.project();
        let (home, mut entry) = (this.home, this.entry);
        let is_inspected = inspect::own_waker(waker).is_some();
        let waker = inspect::record(waker, || None);
        // A dump must not fire a timer ahead of its turn, nor on the thread that takes it.
        if is_inspected && entry.will_wake(waker) {
            return Poll::Pending;
        }
        let phase = std::mem::replace(this.phase, Phase::Polled);
        // Cloning or dropping a waker can run any code, so neither is done under a view. A new
        // deadline is seldom due, and cloning for it now saves a second look.
        let mut own = (phase != Phase::Polled && !entry.is_filed()).then(|| waker.clone());
        let mut _replaced = None;
        loop {
            let mut is_out_of_time = false;
            let found = View::serving(*home, |view| {
                let now = match phase {
                    Phase::MadeDistant => simulated_now(view).unwrap_or_else(monotonic::floor),
                    _ => floor_for(view, entry.deadline()),
                };
                if now >= entry.deadline() {
                    is_out_of_time =
                        phase != Phase::Polled && view.is_some_and(View::is_out_of_time);
                    _replaced = entry.as_mut().cancel();
                    return Found::Due;
                }
                if view.is_none_or(|view| view.home() == *home) && entry.will_wake(waker) {
                    return Found::Filed;
                }
                let Some(waker) = own.take() else { return Found::NoWaker };
                _replaced = entry.as_mut().cancel();
                let Some(view) = view else { return Found::NoWheel(waker) };
                *home = view.home();
                let Err(waker) = view.file(entry.as_mut(), waker, now) else { return Found::Filed };
                is_out_of_time = view.is_out_of_time();
                Found::NoWheel(waker)
            });
            if is_out_of_time {
                rt_task::cancel_current();
            }
            match found {
                Found::Due if phase == Phase::MadeToYield => {
                    rt_task::spans::as_yield(|| waker.wake_by_ref());
                    return Poll::Pending;
                }
                Found::Due if phase != Phase::Polled && budget::is_overdue() => {
                    budget::wake_as_event(waker);
                    return Poll::Pending;
                }
                Found::Due => return Poll::Ready(()),
                Found::Filed => return Poll::Pending,
                Found::NoWaker => own = Some(waker.clone()),
                Found::NoWheel(waker) => {
                    orphans::file(entry, waker);
                    return Poll::Pending;
                }
            }
        }
    }

    /// The waker of the last poll is woken at the new deadline.
    #[inline]
    pub(crate) fn reset(mut self: Pin<&mut Self>, deadline: Nanos) {
        *self.as_mut().project().phase = Phase::Reset;
        if deadline >= self.entry.deadline() {
            self.project().entry.set_deadline(deadline);
        } else {
            self.bring_forward(deadline);
        }
    }

    /// Speeds up the drop of a timer that is no longer needed.
    #[inline]
    pub(crate) fn retire(self: Pin<&mut Self>) {
        if self.entry.is_filed() {
            drop(View::try_current(|view| self.project().entry.try_retire(view.own_wheel()?)));
        }
    }

    fn bring_forward(mut self: Pin<&mut Self>, deadline: Nanos) {
        let mut entry = self.as_mut().project().entry;
        let moved = View::try_current(|view| {
            let now = floor_for(Some(view), deadline);
            (now < deadline).then(|| view.try_move(entry.as_mut(), deadline, now))?
        });
        if moved.flatten().is_none()
            && let Some(waker) = entry.set_deadline(deadline)
        {
            // It may well be due, and then the poll needs no clone.
            *self.as_mut().project().phase = Phase::Polled;
            if self.poll(&waker).is_ready() {
                budget::waking_as(budget::Wait::Timer, || rt_task::wake_contained(waker));
            }
        }
    }
}

#[inline]
fn simulated_now(view: Option<View<'_>>) -> Option<Nanos> {
    view?.clock().simulated_now()
}

/// A time that is not ahead of the clock, and that has reached `deadline` if the clock has.
#[inline]
fn floor_for(view: Option<View<'_>>, deadline: Nanos) -> Nanos {
    simulated_now(view).unwrap_or_else(|| monotonic::floor_for(deadline))
}
