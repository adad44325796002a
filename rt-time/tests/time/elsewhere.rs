//! Timers away from the runtime that made them, and at its end.

use std::future::pending;
use std::pin::Pin;
use std::sync::mpsc;
use std::thread;

use futures::executor::block_on;
use rt_core::Runtime;
use rt_time::{Sleep, interval, sleep, timeout};

use crate::{HOUR, PATIENCE, Probe, current_thread, flavours, ms, paused_runtime, workers};

fn sleep_made_on(runtime: &Runtime, millis: u64) -> Sleep {
    let _context = runtime.enter();
    sleep(ms(millis))
}

/// Awaits `sleep`, which must not end early.
async fn check(sleep: Pin<Box<Sleep>>) {
    let deadline = sleep.deadline();
    sleep.await;
    assert!(std::time::Instant::now() >= deadline.into_std());
}

#[test]
fn a_timer_works_on_another_runtime_whatever_became_of_its_own() {
    for make in [current_thread, || workers(1)] {
        for host in flavours() {
            for (polled, dropped) in [(false, false), (false, true), (true, false), (true, true)] {
                let maker = make();
                let mut sleeps = [3, 6].map(|millis| Box::pin(sleep_made_on(&maker, millis)));
                if polled {
                    sleeps.iter_mut().for_each(|sleep| _ = Probe::new().poll(sleep.as_mut()));
                }
                let _kept = (!dropped).then_some(maker);
                let [first, second] = sleeps;
                host.block_on(check(first));
                host.block_on(host.spawn(check(second))).unwrap();
            }
        }
    }
}

#[test]
fn timers_work_on_a_foreign_executor() {
    let runtime = workers(2);
    let (timeout, mut interval) = {
        let _context = runtime.enter();
        (timeout(ms(4), pending::<()>()), interval(ms(1)))
    };
    block_on(check(Box::pin(sleep_made_on(&runtime, 2))));
    block_on(timeout).unwrap_err();
    interval.reset();
    assert_eq!(block_on(interval.tick()) + ms(1), block_on(interval.tick()));
}

#[test]
fn an_earlier_timer_from_outside_moves_a_sleeping_workers_alarm() {
    let runtime = workers(1);
    runtime.block_on(runtime.spawn(async { _ = rt_core::spawn(sleep(HOUR)) })).unwrap();
    for _ in 0..20 {
        block_on(check(Box::pin(sleep_made_on(&runtime, 1))));
    }
}

#[test]
fn a_timer_of_a_running_clock_keeps_to_it_on_a_paused_runtime() {
    let maker = workers(1);
    paused_runtime().block_on(check(Box::pin(sleep_made_on(&maker, 5))));
}

#[test]
fn a_timer_outlives_its_runtime() {
    for runtime in flavours() {
        let handle = runtime.handle().clone();
        let [mut waiting, fresh, last] = [10, 12, 16].map(|n| Box::pin(sleep_made_on(&runtime, n)));
        _ = Probe::new().poll(waiting.as_mut());
        let waiter = thread::spawn(|| block_on(check(waiting)));
        drop(runtime);
        block_on(check(fresh));
        handle.block_on(async { check(Box::pin(sleep(ms(1)))).await });
        drop(handle);
        block_on(check(last));
        waiter.join().unwrap();
    }
}

#[test]
fn a_runtime_that_had_no_timers_gives_them_after_its_end() {
    for runtime in flavours().into_iter().chain([paused_runtime()]) {
        let handle = runtime.handle().clone();
        drop(runtime);
        handle.block_on(async { check(Box::pin(sleep(ms(1)))).await });
    }
}

#[test]
fn a_destructor_can_sleep_while_the_runtime_shuts_down() {
    struct Lingers(mpsc::Sender<&'static str>);
    impl Drop for Lingers {
        fn drop(&mut self) {
            rt_core::block_in_place(|| rt_core::Handle::current().block_on(sleep(ms(5))));
            self.0.send("slept").unwrap();
        }
    }
    for runtime in [workers(1), workers(3)] {
        let (report, reports) = mpsc::channel();
        runtime.spawn(async {
            let held = Lingers(report);
            held.0.send("started").unwrap();
            pending::<()>().await;
        });
        assert_eq!(reports.recv_timeout(PATIENCE), Ok("started"));
        drop(runtime);
        assert_eq!(reports.try_recv(), Ok("slept"));
    }
}

#[test]
fn sleeping_tasks_do_not_hold_up_shutdown() {
    for runtime in flavours() {
        let sleepers: Vec<_> =
            (0..100).map(|_| runtime.spawn(async { sleep(HOUR).await })).collect();
        runtime.block_on(async { sleep(ms(1)).await });
        drop(runtime);
        assert!(sleepers.into_iter().all(|task| block_on(task).unwrap_err().is_cancelled()));
    }
}
