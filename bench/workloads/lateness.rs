//! How late a timer or a task is: on an idle runtime, and behind a worker that is busy.

use std::time::Duration;

use harness::{Flavour, Row, Run, median};
use tokio::spawn;
use tokio::time::{Instant, sleep, sleep_until};

use crate::runtime::in_task;

harness::subject!(|| {
    vec![
        Row::new("costs/sleep_lateness", sleep_lateness).at_most(100e3),
        Row::new("costs/child_behind_busy_worker", child_behind)
            .at_most(5e6)
            .only(Flavour::has_siblings),
        Row::new("costs/timer_behind_busy_worker", timer_behind)
            .at_most(5e6)
            .only(Flavour::has_siblings),
    ]
});

/// Long enough for the other workers to have gone to sleep.
const SETTLE: Duration = Duration::from_millis(3);

/// Sleeps until `deadline`, and returns how many nanoseconds late it woke.
async fn lateness(deadline: Instant) -> f64 {
    sleep_until(deadline).await;
    let late = Instant::now().checked_duration_since(deadline);
    late.expect("a timer never fires early").as_nanos() as f64
}

fn hold_the_worker() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(50) {}
}

fn sleep_lateness(run: Run) -> f64 {
    in_task(run, async move {
        let (nap, start) = (Duration::from_micros(run.size(1000)), Instant::now());
        let mut samples = Vec::new();
        while samples.len() < 20 || start.elapsed() < run.time {
            samples.push(lateness(Instant::now() + nap).await);
        }
        median(samples)
    })
}

/// From a spawn to the child's first poll, while the parent holds its worker.
fn child_behind(run: Run) -> f64 {
    in_task(run, async {
        sleep(SETTLE).await;
        let spawned = Instant::now();
        let child = spawn(async move { spawned.elapsed() });
        hold_the_worker();
        child.await.unwrap().as_nanos() as f64
    })
}

/// The lateness of a child's sleep, which falls due while the parent holds their worker.
fn timer_behind(run: Run) -> f64 {
    in_task(run, async move {
        sleep(SETTLE).await;
        let due = Instant::now() + SETTLE + Duration::from_micros(run.size(6000));
        let child = spawn(lateness(due));
        sleep(SETTLE).await;
        hold_the_worker();
        child.await.unwrap()
    })
}
