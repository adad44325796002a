//! How late a timer, a task or a read is: on an idle runtime, and behind a worker that is busy.

use std::io::Write;
use std::time::Duration;

use harness::{Flavour, Row, Run};
use tokio::io::AsyncReadExt;
use tokio::spawn;
use tokio::time::{Instant, sleep, sleep_until};

use crate::caller::connection;
use crate::runtime::{in_task, median_of};

harness::subject!(|| {
    vec![
        Row::new("costs/sleep_lateness", sleep_lateness).at_most(100e3),
        behind("costs/child_behind_busy_worker", child_behind),
        behind("costs/timer_behind_busy_worker", timer_behind),
        behind("costs/socket_behind_busy_worker", socket_behind),
    ]
});

/// The most nanoseconds that work may wait behind a busy worker, while another is idle.
pub const BEHIND_BUSY_WORKER: f64 = 250e3;

/// How long the worker is busy for.
const BUSY: Duration = Duration::from_millis(50);

/// Long enough for the other workers to have gone to sleep.
const SETTLE: Duration = Duration::from_millis(3);

/// Sleeps until `deadline`, and returns how many nanoseconds late it woke.
async fn lateness(deadline: Instant) -> f64 {
    sleep_until(deadline).await;
    let late = Instant::now().checked_duration_since(deadline);
    late.expect("a timer never fires early").as_nanos() as f64
}

fn hold_the_worker(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

fn sleep_lateness(run: Run) -> f64 {
    let nap = Duration::from_micros(run.size(1000));
    in_task(run, median_of(run, 20, move || lateness(Instant::now() + nap)))
}

/// A row for the median of several tries, each of which starts on an idle runtime.
fn behind<F: Future<Output = f64> + Send + 'static>(name: &str, attempt: fn(Run) -> F) -> Row {
    let settled = move |run| async move {
        sleep(SETTLE).await;
        attempt(run).await
    };
    Row::new(name, move |run| in_task(run, median_of(run, 5, move || settled(run))))
        .at_most(BEHIND_BUSY_WORKER)
        .only(Flavour::has_siblings)
}

/// From a spawn to the child's first poll, while the parent holds its worker.
async fn child_behind(_: Run) -> f64 {
    let spawned = Instant::now();
    let child = spawn(async move { spawned.elapsed() });
    hold_the_worker(BUSY);
    child.await.unwrap().as_nanos() as f64
}

/// The lateness of a child's sleep, which falls due while the parent holds their worker.
async fn timer_behind(run: Run) -> f64 {
    let due = Instant::now() + SETTLE + Duration::from_micros(run.size(6000));
    let child = spawn(lateness(due));
    sleep(SETTLE).await;
    hold_the_worker(BUSY);
    child.await.unwrap()
}

/// From a write to a child's read of it, while the parent holds their worker.
async fn socket_behind(run: Run) -> f64 {
    let (mut near, mut far) = connection();
    let child = spawn(async move {
        assert_eq!(far.read_u8().await.unwrap(), 7);
        Instant::now()
    });
    sleep(SETTLE).await;
    let before = Duration::from_micros(run.size(6000));
    hold_the_worker(before);
    let written = Instant::now();
    near.write_all(&[7]).unwrap();
    hold_the_worker(BUSY - before);
    (child.await.unwrap() - written).as_nanos() as f64
}
