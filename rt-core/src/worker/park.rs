//! A worker's wait for work. [`crate::scheduler::idle`] says why no wake-up is lost.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rt_task::clock;
use rt_task::park::Parker;

use super::Worker;
use crate::policy::tuning::{Nanos, SLICE};
use crate::queue::Lane;
use crate::reactor::{PollerSet, Urgency};
use crate::scheduler::config::{Hook, run_hook};
use crate::scheduler::idle::Role;

/// How long a worker that the OS refuses descriptors sleeps between looks for work.
const BLIND_SLEEP: Duration = Duration::from_millis(1);
/// How long `Runtime::tick` goes on starting tasks. It trades the latency of the event loop that
/// calls it against the cost of each call.
const TICK: Nanos = 5 * SLICE;

impl Worker<'_> {
    /// Waits until there may be work, and collects it.
    pub(super) fn park(&self) {
        let (scheduler, parks) = (self.scheduler, &self.state.counters.parks);
        // The hook may block while we still count as a searcher.
        if self.has_siblings && scheduler.config.on_park.is_some() {
            self.promise_to_check_in(clock::exact());
        }
        self.run_hook(scheduler.config.on_park.as_ref());
        let mut pollers = 0;
        if self.backlog() == 0 {
            // Unless the builder opened the reactor, that is left until there is something to wait
            // for.
            let is_open = scheduler.reactor.is_open();
            let role = self.announce_park();
            self.state.counters.unstable.note_park(self.state.counters.polls.get());
            parks.add(1);
            if self.prepare_to_wait() {
                pollers = self.wait(role, is_open);
            }
            parks.add(1);
            self.unpark(role);
        }
        self.collect_after_wait(pollers);
        self.run_hook(scheduler.config.on_unpark.as_ref());
    }

    fn run_hook(&self, hook: Option<&Hook>) {
        self.classes.collect(Lane::Events, || run_hook(hook));
    }

    fn announce_park(&self) -> Role {
        self.searching.set(false);
        self.scheduler.victims.close(self.index);
        self.scheduler
            .idle
            .park(self.index, || self.parker.get_or_init(Parker::new).waker().clone())
    }

    /// The last check for work, by a worker that has announced its park. If there is none, it
    /// leaves its timers and the pollers to whichever workers wait in the reactor, and returns
    /// true.
    fn prepare_to_wait(&self) -> bool {
        let scheduler = self.scheduler;
        // Read before the look for work, as a job wakes its joiner before the pool goes idle.
        let may_skip = scheduler.is_paused() && scheduler.pool.is_idle();
        let has_work = || scheduler.has_work_for(self.index) || !self.state.inbox.is_empty();
        if scheduler.is_closed() || has_work() {
            return false;
        }
        let deadline = scheduler
            .services
            .deadlines()
            .and_then(|_| self.fire_timers(self.index, Instant::now()));
        if may_skip && self.backlog() == 0 {
            self.classes.collect(Lane::Events, || scheduler.services.prepare_to_jump());
            self.poll_sockets(Urgency::Idle);
            if has_work() {
                return false;
            }
            if self.backlog() == 0
                && self.classes.collect(Lane::Ready, || scheduler.services.skip_ahead())
            {
                return false;
            }
        }
        if self.backlog() > 0 {
            return false;
        }
        scheduler.post_deadline(self.index, deadline.into_iter().chain(self.patience_ends()).min());
        scheduler.reactor.arm();
        let now = clock::exact();
        if self.has_siblings {
            scheduler.watchdog.excuse(self.index, now);
            self.release_alarm(now);
        } else {
            scheduler.set_alarm();
        }
        self.backlog() == 0
    }

    /// Blocks, and returns the pollers that have events. `is_open` is whether the reactor was open
    /// before the park was announced. If it was not, a wake-up may have been lost, so this only
    /// opens it.
    fn wait(&self, role: Role, is_open: bool) -> PollerSet {
        let reactor = &self.scheduler.reactor;
        self.classes.trim();
        rt_task::cache::trim();
        match role {
            Role::Listener if is_open => return reactor.wait(true),
            Role::Listener if reactor.open().is_ok() => {}
            Role::Listener => std::thread::sleep(BLIND_SLEEP),
            Role::Sleeper => _ = self.parker.get_or_init(Parker::new).sleep(None),
        }
        0
    }

    fn unpark(&self, role: Role) {
        let scheduler = self.scheduler;
        scheduler.wake(scheduler.idle.unpark(self.index, role));
        self.searching.set(true);
        let now = clock::exact();
        self.woke_at.set(now);
        self.note_busy_until(now);
        if self.has_siblings {
            self.check_in_on_waking(now);
        }
    }

    /// `pollers` are those that ended the wait.
    fn collect_after_wait(&self, pollers: PollerSet) {
        self.fire_due_timers();
        self.poll_pollers(pollers, Urgency::Idle);
        if self.has_siblings {
            self.make_round_if_due(self.woke_at.get(), 0);
        }
        if !self.take_any_work() {
            self.assert_not_stuck();
        }
    }

    /// For a `current_thread` worker inside another event loop: runs what is ready, for a bounded
    /// time or up to `most_polls`. Returns true if there is more. Otherwise the worker is left parked, so
    /// that whatever would wake it makes the reactor's descriptor readable.
    pub(crate) fn tick(&self, most_polls: Option<u64>) -> bool {
        let scheduler = self.scheduler;
        self.look();
        let backlog = self.backlog();
        self.poll_sockets(Urgency::Idle);
        // Most ticks are for a socket, so this system call is skipped if one was ready. If the bell
        // or the alarm has rung too, the descriptor stays readable, and the outer loop ticks again.
        if self.backlog() == backlog {
            self.poll_pollers(scheduler.reactor.wait(false), Urgency::Idle);
        }
        // The clock jumps, either way, if a task pauses or resumes time.
        let start = self.classes.meter.now();
        let last_poll = most_polls.map(|most| most.saturating_add(self.state.counters.polls.get()));
        let may_go_on = || match last_poll {
            Some(last) => self.state.counters.polls.get() < last,
            None => self.classes.meter.now().abs_diff(start) < TICK,
        };
        while !scheduler.is_closed() && may_go_on() {
            let Some(task) = self
                .classes
                .next()
                .or_else(|| self.take_any_work().then(|| self.classes.next())?)
            else {
                break;
            };
            self.poll(task);
        }
        self.note_busy_until(clock::exact());
        self.announce_park();
        scheduler.parked_for_host.store(true, Relaxed);
        !scheduler.is_closed() && (self.backlog() > 0 || !self.prepare_to_wait())
    }

    /// Undoes the park that a [tick](Self::tick) ends with.
    pub(super) fn return_from_host(&self) {
        if self.scheduler.parked_for_host.load(Relaxed) {
            self.scheduler.parked_for_host.store(false, Relaxed);
            self.unpark(Role::Listener);
            self.stop_searching();
        }
    }
}
