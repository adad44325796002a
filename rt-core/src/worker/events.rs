//! What a worker does between polls: it collects the tasks that timers, sockets and other threads
//! have for it, rescues stuck siblings, and evens out its load with theirs.

#![forbid(unsafe_code)]

use std::time::Instant;

use rt_task::{Class, Priority, Task, clock};

use super::Worker;
use crate::policy::tuning::{GATHER, LONG_QUEUE, Nanos, READY_LIMIT, SLICE};
use crate::probes::counters::millis;
use crate::queue::{Arrival, Injection, Lane};
use crate::reactor::{PollerSet, Urgency, members};

impl Worker<'_> {
    /// After a poll at which the clock was read.
    #[inline(always)]
    pub(super) fn between_polls(&self, look_is_due: bool) {
        self.queued_work.set(0);
        if let Some((task, start)) = self.timed.take() {
            self.note_poll(task, self.classes.meter.now().saturating_sub(start));
        }
        if look_is_due || self.has_polled_enough() {
            self.look();
        } else if self.has_injected() {
            self.take_injected();
        }
    }

    /// Whether the user's limit on polls between looks has been reached.
    #[inline(always)]
    fn has_polled_enough(&self) -> bool {
        let polls = || self.state.counters.polls.get() - self.last_look.get().1;
        self.scheduler.config.polls_per_look.is_some_and(|most| polls() >= most.into())
    }

    /// One *look*: everything that a busy worker does besides polling tasks.
    #[inline(never)]
    pub(super) fn look(&self) {
        let now = clock::exact();
        let busy = self.note_busy_until(now);
        self.state.counters.unstable.note_backlog(|| self.backlog() > READY_LIMIT);
        self.take_injected();
        self.fire_due_timers();
        // With nothing to run, the search or the park that follows will poll the sockets. But a
        // worker that keeps finding tasks to steal gets to neither, so it polls here once a slice.
        let polled_at = self.last_poller.get().1.max(self.woke_at.get());
        if self.backlog() > 0 || self.has_siblings && now >= polled_at + SLICE {
            self.poll_sockets(Urgency::Busy);
        }
        if self.has_siblings {
            self.keep_watch(now, busy);
            self.review_sharing(now);
            self.balance(now);
        }
        self.choose_clock();
    }

    /// Brings the counters up to `now`, and returns how long it is since the last look.
    pub(super) fn note_busy_until(&self, now: Nanos) -> Nanos {
        let polls = self.state.counters.polls.get();
        let (then, polls_then) = self.last_look.replace((now, polls));
        let busy = now.saturating_sub(then);
        if polls > polls_then {
            self.state.counters.busy_nanos.add(busy);
            self.poll_time.set(busy / (polls - polls_then));
            self.state.counters.unstable.note_poll_time(self.poll_time.get(), polls - polls_then);
            let by_priority = &self.state.counters.busy_nanos_by_priority;
            match self.classes.take_spent() {
                None => by_priority[Priority::Normal as usize].add(busy),
                Some(spent) => by_priority.iter().zip(spent).for_each(|(sum, time)| sum.add(time)),
            }
        }
        busy
    }

    /// Chooses the real clock or, if a test must repeat exactly, one that only counts its own
    /// readings. Then starts timing the next poll.
    pub(crate) fn choose_clock(&self) {
        let scheduler = self.scheduler;
        let counted =
            scheduler.is_current_thread() && (scheduler.seed.is_some() || scheduler.is_paused());
        if clock::set_counted(counted) != counted {
            self.classes.forget_debts();
        }
        // Only a timed poll is sure to go through `prepare_for_poll`, which tightens the watchdog's
        // deadline.
        let is_watched_loosely = self.has_been_away.get();
        let every = counted || is_watched_loosely || scheduler.config.polls_per_look.is_some();
        self.classes.meter.time_every_poll(every);
        self.classes.meter.resume();
        self.state.owned_tasks.set_clock(millis(self.last_look.get().0));
    }

    /// The only task has yielded, so it is probably waiting for something. This polls the sockets
    /// now, and has the clock read after this poll, which leads to a check of timers and injected
    /// tasks.
    #[inline(never)]
    pub(super) fn look_for_company(&self) {
        self.classes.meter.read_next();
        self.poll_sockets(Urgency::Idle);
    }

    /// At the start of a `block_on`. Tasks that were injected while nobody ran the runtime are
    /// queued as bulk work, not as events, so that they run before anything that the future spawns.
    pub(super) fn take_injected_as_ready(&self) {
        for priority in self.scheduler.injection.priorities() {
            let class = Class::new(priority, false);
            let queues = &self.classes.open(class).queues;
            for arrival in [Arrival::Woken, Arrival::Spawned] {
                let push = |task| queues.push(Lane::Ready, task);
                self.scheduler.injection.take((priority, arrival), usize::MAX, push);
            }
            self.earlier_end[class.index()].set(queues.span(Lane::Ready).end);
        }
    }

    /// Whether other threads have left tasks that this worker could take.
    #[inline(always)]
    pub(super) fn has_injected(&self) -> bool {
        !self.scheduler.injection.is_empty() || !self.state.inbox.is_empty()
    }

    #[inline(never)]
    pub(super) fn take_injected(&self) {
        for (source, is_pinned) in [(&self.scheduler.injection, false), (&self.state.inbox, true)] {
            source.priorities().for_each(|it| self.take_batches(source, Class::new(it, is_pinned)));
        }
    }

    /// Takes one batch of wakes and one of spawns, each only if the last such batch has run. So a
    /// flood of tasks stays in the injection queue, where any worker can take them.
    fn take_batches(&self, source: &Injection, class: Class) {
        let lanes = self.classes.open(class);
        let (queues, earlier_end) = (&lanes.queues, &self.earlier_end[class.index()]);
        let [woken, spawned] = [Arrival::Woken, Arrival::Spawned].map(|it| (class.priority(), it));
        let take = |kind, lane| {
            source.take(kind, LONG_QUEUE, |task: Task| {
                task.prefetch();
                queues.push(lane, task);
            });
            lanes.reconsider();
        };
        if source.has(woken) && queues.len(Lane::Woken) == 0 {
            take(woken, Lane::Woken);
        }
        // The task that stands in for `block_on`'s future may be in this lane all the time, if it
        // runs a `LocalSet`. It does not count.
        if queues.len(Lane::Injected) <= usize::from(self.main.is_some())
            && self.gather_until.get().is_none_or(|until| until <= clock::exact())
            && source.has(spawned)
        {
            let follows_earlier = queues.span(Lane::Ready).start < earlier_end.get();
            take(spawned, if follows_earlier { Lane::Ready } else { Lane::Injected });
            earlier_end
                .update(|end| if follows_earlier { queues.span(Lane::Ready).end } else { end });
            let has_caught_up = (2..LONG_QUEUE).contains(&queues.len(Lane::Injected));
            self.gather_until.set(has_caught_up.then(|| clock::exact() + GATHER));
        }
    }

    /// Fires worker `index`'s due timers, and returns its next deadline.
    pub(super) fn fire_timers(&self, index: usize, now: Instant) -> Option<Instant> {
        self.classes.collect(self.timer_lane(), || self.scheduler.services.expire(index, now))
    }

    /// Under a seed or a paused clock, a timer's task queues behind the other ready tasks, as tests
    /// expect.
    fn timer_lane(&self) -> Lane {
        if clock::is_counted() { Lane::Ready } else { Lane::Events }
    }

    /// Fires our own due timers, and those that other workers have posted.
    pub(super) fn fire_due_timers(&self) {
        let scheduler = self.scheduler;
        if scheduler.services.deadlines().is_none() && scheduler.deadlines.next() == Nanos::MAX {
            return;
        }
        let time = clock::exact();
        let now = clock::to_instant(time);
        self.fire_timers(self.index, now);
        if scheduler.deadlines.next() <= time {
            let due = scheduler.deadlines.take_due(time);
            // The alarm also serves the watchdog, so it is set before the wakers run, which may
            // block. It is set again for the new deadlines only if the watchdog is not watching us.
            // If it is, we will look at them ourselves, or be rescued.
            scheduler.set_alarm();
            for index in due {
                scheduler.post_deadline(index, self.fire_timers(index, now));
            }
            if !self.covers_its_timers() {
                scheduler.set_alarm();
            }
        }
    }

    /// Polls the next poller.
    pub(super) fn poll_sockets(&self, urgency: Urgency) {
        if let Some(next) = self.scheduler.reactor.poller_after(self.last_poller.get().0) {
            self.last_poller.set((next, self.classes.meter.now()));
            self.poll_pollers(1 << next, urgency);
        }
    }

    pub(super) fn poll_pollers(&self, pollers: PollerSet, urgency: Urgency) {
        let poll = |index| self.scheduler.reactor.poller(index).poll(urgency);
        self.classes.collect(Lane::Events, || members(pollers).for_each(poll));
    }
}
