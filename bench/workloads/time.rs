//! Timers. An operation is one timeout, sleep, tick or reset.

use std::future::{Future, poll_fn, ready};
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::task::Poll;

use harness::{Flavour, Row, Run};
use tokio::task::spawn;
use tokio::time::{Duration, Instant, Sleep, interval, sleep, sleep_until, timeout};

use crate::runtime::{in_block_on, in_task, join};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new("time/timeout_ready", |run| in_task(run, run.wall(timeout_ready))),
        Row::new("time/timeout_pending", |run| in_task(run, run.wall(timeout_pending))),
        Row::new("time/sleep_among_50000", |run| sleepers(run, 50_000, 50)),
        Row::new("time/reset", |run| reset(run, |_| Instant::now() + LONG)),
    ];
    let origin = Instant::now() + LONG;
    let extras = [
        Row::new("time/reset_to_known_time", move |run| reset(run, move |i| origin + micros(i))),
        Row::new("time/reset_either_way", move |run| {
            reset(run, move |i| origin + micros(scatter(i, 10_000_000)))
        }),
        Row::new("time/reset_and_poll", |run| in_task(run, run.wall(reset_and_poll))),
        Row::new("time/timeout_in_block_on", |run| in_block_on(run, run.wall(timeout_pending))),
        Row::new("time/timeout_in_64_tasks", timeouts_in_many_tasks),
        Row::new("time/sleep_among_10000", |run| sleepers(run, 10_000, 20)),
        Row::new("time/sleep_among_20000_sparse", |run| sleepers(run, 20_000, 200)),
        Row::new("time/interval_among_5000", intervals),
        Row::new("time/replace_among_10000", |run| replace(run, 10_000)),
        Row::new("time/replace_among_ten_million", |run| replace(run, 10_000_000))
            .only(Flavour::is_current),
    ];
    rows.extend(extras.map(Row::extra));
    rows
}

/// Longer than any run.
const LONG: Duration = Duration::from_secs(600);
const ROUND: u64 = 1000;

fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

/// A number below `limit` that does not follow the order of `i`.
fn scatter(i: u64, limit: u64) -> u64 {
    (i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % limit
}

/// Polls `sleep` once, which puts it on a wheel.
async fn start(mut sleep: Pin<&mut Sleep>) {
    assert!(poll_fn(|cx| Poll::Ready(sleep.as_mut().poll(cx))).await.is_pending());
}

async fn timeout_ready() -> u64 {
    for i in 0..ROUND {
        assert_eq!(timeout(black_box(LONG), ready(black_box(i))).await, Ok(i));
    }
    ROUND
}

/// Unlike `yield_now`, this costs the same on both sides.
fn pending_once() -> impl Future<Output = ()> {
    let mut polled = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut polled, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

async fn timeout_pending() -> u64 {
    for _ in 0..ROUND {
        timeout(black_box(LONG), pending_once()).await.unwrap();
    }
    ROUND
}

fn timeouts_in_many_tasks(run: Run) -> f64 {
    let tasks = run.size(64);
    in_task(run, run.wall(move || join((0..tasks).map(|_| spawn(timeout_pending())).collect())))
}

fn reset(run: Run, deadline: impl Fn(u64) -> Instant + Copy + Send + 'static) -> f64 {
    let round = move || async move {
        let mut sleep = pin!(sleep(LONG / 2));
        start(sleep.as_mut()).await;
        for i in 0..ROUND {
            sleep.as_mut().reset(deadline(black_box(i)));
        }
        assert!(!sleep.is_elapsed());
        ROUND
    };
    in_task(run, run.wall(round))
}

/// An idle timeout in a loop around `select!`.
async fn reset_and_poll() -> u64 {
    let mut sleep = pin!(sleep(LONG));
    for _ in 0..ROUND {
        sleep.as_mut().reset(Instant::now() + LONG);
        start(sleep.as_mut()).await;
    }
    ROUND
}

/// CPU per sleep, where each task sleeps a few times for 1 to `longest` milliseconds.
fn sleepers(run: Run, tasks: u64, longest: u64) -> f64 {
    const SLEEPS: u64 = 2;
    let tasks = run.size(tasks);
    let sleeper = move |task| async move {
        for i in 0..SLEEPS {
            let delay = 1000 + scatter(task * SLEEPS + i, (longest - 1) * 1000);
            sleep(micros(delay)).await;
        }
    };
    let round = move || async move {
        let begun = Instant::now();
        for task in Vec::from_iter((0..tasks).map(|task| spawn(sleeper(task)))) {
            task.await.unwrap();
        }
        assert!(begun.elapsed() >= Duration::from_millis(longest));
        tasks * SLEEPS
    };
    in_task(run, run.cpu(round))
}

fn intervals(run: Run) -> f64 {
    const TICKS: u32 = 8;
    let (tasks, period) = (run.size(5000), Duration::from_millis(5));
    let ticker = move || async move {
        let mut interval = interval(period);
        let first = interval.tick().await;
        for tick in 1..=TICKS {
            assert_eq!(interval.tick().await, first + period * tick);
        }
    };
    let round = move || async move {
        for task in Vec::from_iter((0..tasks).map(|_| spawn(ticker()))) {
            task.await.unwrap();
        }
        tasks * u64::from(TICKS)
    };
    in_task(run, run.cpu(round))
}

/// Starts and cancels a timer while `live` others wait, with deadlines spread over ten minutes.
fn replace(run: Run, live: u64) -> f64 {
    in_task(run, async move {
        let origin = Instant::now() + LONG;
        let timer = move |i| sleep_until(origin + micros(scatter(i, 600_000_000)));
        let mut others = Vec::from_iter((0..run.size(live)).map(|i| Box::pin(timer(i))));
        for other in &mut others {
            start(other.as_mut()).await;
        }
        let round = move || async move {
            for i in 0..ROUND {
                start(pin!(timer(black_box(i)))).await;
            }
            ROUND
        };
        let cost = run.wall(round).await;
        assert!(!others[0].is_elapsed());
        cost
    })
}
