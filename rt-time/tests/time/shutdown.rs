//! Timers that a shutdown would have to wait for.

use std::future::pending;
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use futures::executor::block_on;
use rt_core::{Handle, JoinHandle, Runtime, block_in_place};
use rt_time::{interval, sleep, timeout};

use crate::{HOUR, PATIENCE, current_thread, every_timer, ms, workers};

/// Each way to block a thread on timers for an hour or more.
const WAITS: [fn(); 5] = [
    || Handle::current().block_on(sleep(HOUR)),
    || _ = block_on(timeout(HOUR, pending::<()>())),
    || _ = block_on(futures::future::select_all(every_timer(HOUR))),
    || loop {
        Handle::current().block_on(sleep(ms(10)));
    },
    // Its ticks are always due.
    || {
        let mut interval = interval(ms(1));
        loop {
            thread::sleep(ms(5));
            block_on(interval.tick());
        }
    },
];

struct OnDrop(fn());

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

type Start = fn(&Runtime, Box<dyn FnOnce() + Send>) -> JoinHandle<()>;

#[test]
fn after_a_second_a_wait_for_a_timer_ends_its_job_or_task_as_cancelled() {
    let as_job: Start = |runtime, wait| runtime.spawn_blocking(wait);
    let in_place: Start = |runtime, wait| runtime.spawn(async { block_in_place(wait) });
    let cases = [(current_thread(), as_job), (workers(2), as_job), (workers(1), in_place)];
    let check = |(runtime, start): (Runtime, Start)| {
        let waiters = WAITS.map(|wait| {
            let (enter, entered) = mpsc::channel();
            let waiter = start(&runtime, Box::new(move || (enter.send(()), wait()).1));
            entered.recv_timeout(PATIENCE).unwrap();
            waiter
        });
        let began = Instant::now();
        assert!(runtime.shutdown_within(Some(PATIENCE)) && began.elapsed() >= ms(1000));
        assert!(waiters.into_iter().all(|waiter| block_on(waiter).unwrap_err().is_cancelled()));
    };
    thread::scope(|scope| _ = cases.map(|case| scope.spawn(move || check(case))));
}

#[test]
fn a_destructor_that_sleeps_while_its_job_is_being_ended_sleeps_to_the_end() {
    let runtime = workers(1);
    let job = runtime.spawn_blocking(|| {
        let _guard = OnDrop(|| block_on(sleep(ms(5))));
        block_on(sleep(HOUR));
    });
    assert!(runtime.shutdown_within(Some(PATIENCE)));
    assert!(block_on(job).unwrap_err().is_cancelled());
}

#[test]
fn a_tasks_destructor_that_sleeps_for_an_hour_is_ended_too() {
    let runtime = workers(1);
    let guard = OnDrop(|| block_in_place(WAITS[0]));
    let task = runtime.spawn(async move { (pending::<()>().await, guard).0 });
    assert!(runtime.shutdown_within(Some(PATIENCE)));
    assert!(block_on(task).unwrap_err().is_cancelled());
}

#[test]
fn a_thread_that_the_shutdown_does_not_wait_for_keeps_its_timer() {
    let runtime = workers(1);
    let (handle, job) = (runtime.handle().clone(), runtime.spawn_blocking(WAITS[0]));
    let outsider = thread::spawn(move || {
        handle.block_on(async { (job.await.unwrap_err(), sleep(ms(5)).await).0 })
    });
    drop(runtime);
    assert!(outsider.join().unwrap().is_cancelled());
}
