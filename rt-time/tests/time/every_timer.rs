//! Each promise that is made of a sleep, for every other timer and reset too.

use std::pin::pin;
use std::sync::mpsc;
use std::thread;

use futures::executor::block_on;
use futures::future::{Either, join_all, select, select_all};
use rt_core::spawn;
use rt_task::coop::consume_budget;
use rt_time::{Duration, Instant, sleep, timeout};

use crate::{HOUR, PATIENCE, Probe, every_timer, everywhere, flavours, ms, paused};

/// Awaits every timer of `delay`, of which none may end early.
fn await_each(delay: Duration) -> impl Future + Send {
    let start = std::time::Instant::now();
    join_all(every_timer(delay).into_iter().map(move |timer| async move {
        timer.await;
        assert!(start.elapsed() >= delay);
    }))
}

#[test]
fn the_longest_duration_never_ends() {
    let outlast = |wait| async move {
        assert!(timeout(wait, select_all(every_timer(Duration::MAX))).await.is_err());
    };
    everywhere(|| outlast(ms(3)));
    paused(outlast(HOUR * 24 * 365 * 500));
}

#[test]
fn each_ends_exactly_on_its_deadline() {
    paused(async {
        let start = Instant::now();
        join_all(every_timer(ms(7)).into_iter().map(|timer| async {
            timer.await;
            assert_eq!(start.elapsed(), ms(7));
        }))
        .await;
    });
}

#[test]
fn one_that_fell_due_while_its_thread_was_blocked_is_ready() {
    everywhere(|| async {
        let (mut polled, unpolled, probe) = (every_timer(ms(5)), every_timer(ms(5)), Probe::new());
        polled.retain_mut(|timer| probe.poll(timer.as_mut()).is_pending());
        thread::sleep(ms(20));
        for mut timer in polled {
            assert!(probe.poll(timer.as_mut()).is_ready());
        }
        for mut timer in unpolled {
            assert!(probe.poll_due(timer.as_mut()).is_ready());
        }
    });
}

#[test]
fn one_beside_a_branch_that_is_always_ready_ends_and_so_do_other_tasks() {
    everywhere(|| async {
        let other = spawn(sleep(ms(1)));
        for mut timer in every_timer(ms(2)) {
            while let Either::Right(_) = select(&mut timer, pin!(consume_budget())).await {}
        }
        while !other.is_finished() {
            sleep(Duration::ZERO).await;
        }
    });
}

#[test]
fn a_blocking_jobs_timers_fire_while_the_runtime_shuts_down() {
    for runtime in flavours() {
        let (handle, (report, reports)) = (runtime.handle().clone(), mpsc::channel());
        runtime.spawn_blocking(move || {
            let made_before = await_each(ms(50));
            report.send("started").unwrap();
            handle.block_on(made_before);
            handle.block_on(await_each(ms(2)));
            report.send("slept").unwrap();
        });
        assert_eq!(reports.recv_timeout(PATIENCE), Ok("started"));
        drop(runtime);
        assert_eq!(reports.try_recv(), Ok("slept"));
    }
}

#[test]
fn each_outlives_its_runtime() {
    for runtime in flavours() {
        let mut timers = Box::pin((runtime.enter(), await_each(ms(10))).1);
        let waiting = Probe::new().poll(timers.as_mut()).is_pending();
        drop(runtime);
        waiting.then(|| block_on(timers));
    }
}

#[test]
fn each_gives_up_its_waker_when_it_is_dropped() {
    everywhere(|| async {
        let (mut timers, probe) = (every_timer(HOUR), Probe::new());
        assert!(timers.iter_mut().all(|timer| probe.poll(timer.as_mut()).is_pending()));
        assert_eq!(std::sync::Arc::strong_count(&probe), 1 + timers.len());
        drop(timers);
        assert_eq!(std::sync::Arc::strong_count(&probe), 1);
    });
}
