//! A runtime's start and stop, and the ways into and out of it. An operation is one runtime, one
//! call or one task.

use std::future::pending;
use std::hint::black_box;
use std::time::Duration;

use harness::{Flavour, Row, Run, compute};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::{self, block_in_place, spawn, spawn_blocking, yield_now};
use tokio::time::{sleep, timeout};

use crate::runtime::{build, in_no_runtime, join, repeat};

harness::subject!(|| {
    let on_workers = |row: Row| row.only(Flavour::has_workers);
    vec![
        Row::new("runtime/start_stop", |run| whole_life(run, async || ())),
        Row::new("runtime/start_stop_without_drivers", without_drivers),
        Row::new("runtime/start_test_stop", |run| whole_life(run, small_test)),
        Row::new("runtime/start_blocking_job_stop", |run| {
            whole_life(run, async || spawn_blocking(|| ()).await.unwrap())
        }),
        Row::new("runtime/stop_with_10000_tasks", stop_with_tasks),
        Row::new("runtime/block_on_ready", |run| {
            calls(run, |runtime, n| runtime.block_on(async { black_box(n) }))
        }),
        Row::new("runtime/block_on_yield", |run| {
            calls(run, |runtime, n| runtime.block_on(async { (yield_now().await, n).1 }))
        }),
        Row::new("runtime/block_on_spawn", |run| {
            calls(run, |runtime, n| runtime.block_on(runtime.spawn(async move { n })).unwrap())
        }),
        Row::new("runtime/enter", |run| calls(run, |runtime, n| (runtime.enter(), n).1)),
        Row::new("runtime/metrics", |run| {
            calls(run, |runtime, n| n + runtime.metrics().num_alive_tasks() as u64)
        }),
        Row::new("runtime/current_handle", repeat(8, current_handle)),
        Row::new("runtime/task_id", repeat(1000, task_id)),
        Row::new("runtime/consume_budget", repeat(10_000, consume_budget)),
        on_workers(Row::new("runtime/block_in_place", repeat(1, |tasks| in_place(tasks, 0)))),
        on_workers(Row::new("runtime/block_in_place_16_tasks", repeat(16, |n| in_place(n, 0)))),
        on_workers(Row::new("runtime/block_in_place_50us", repeat(16, |n| in_place(n, 50)))),
        on_workers(Row::new("runtime/block_in_place_block_on", repeat(50, in_place_block_on))),
    ]
});

fn whole_life(run: Run, main: impl AsyncFn()) -> f64 {
    in_no_runtime(run, || {
        build(run).block_on(main());
        1
    })
}

fn without_drivers(run: Run) -> f64 {
    in_no_runtime(run, || {
        let runtime = match run.flavour {
            Flavour::Current => Builder::new_current_thread().build(),
            Flavour::Workers(n) => Builder::new_multi_thread().worker_threads(n).build(),
        };
        runtime.unwrap().block_on(async { 1 })
    })
}

/// What a unit test does: a socket, a few tasks and a timeout.
async fn small_test() {
    let _listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let tasks = join((0..4).map(|_| spawn(async { 1 })).collect());
    assert_eq!(timeout(Duration::from_secs(10), tasks).await, Ok(4));
}

/// Per task, half of which wait for a timer.
fn stop_with_tasks(run: Run) -> f64 {
    let pairs = run.size(5000);
    in_no_runtime(run, || {
        let last = build(run).block_on(async {
            for _ in 0..pairs {
                spawn(sleep(Duration::from_secs(600)));
                spawn(pending::<()>());
            }
            spawn(yield_now()).await.unwrap();
            [spawn(pending::<()>())]
        });
        assert!(last[0].is_finished());
        2 * pairs
    })
}

/// The cost of `call`, from outside the runtime, which must give its number back.
fn calls(run: Run, call: impl Fn(&Runtime, u64) -> u64) -> f64 {
    let runtime = build(run);
    in_no_runtime(run, || {
        (0..100).for_each(|n| assert_eq!(call(black_box(&runtime), n), n));
        100
    })
}

async fn current_handle(tasks: u64) -> u64 {
    let look_up = || async {
        let flavour = Handle::current().runtime_flavor();
        (0..5000).for_each(|_| assert_eq!(black_box(Handle::current()).runtime_flavor(), flavour));
        5000
    };
    join((0..tasks).map(|_| spawn(look_up())).collect()).await
}

async fn task_id(calls: u64) -> u64 {
    let id = task::id();
    (0..calls).for_each(|_| assert_eq!(black_box(task::id()), id));
    calls
}

async fn consume_budget(calls: u64) -> u64 {
    for _ in 0..calls {
        task::coop::consume_budget().await;
    }
    calls
}

async fn in_place(tasks: u64, micros: u64) -> u64 {
    let answer = compute(micros);
    let work = move || async move {
        for _ in 0..10 {
            assert_eq!(block_in_place(|| compute(micros)), answer);
            yield_now().await;
        }
        10
    };
    join((0..tasks).map(|_| spawn(work())).collect()).await
}

/// A synchronous function, called from a task, that needs an async result.
async fn in_place_block_on(calls: u64) -> u64 {
    for n in 0..calls {
        let result = block_in_place(|| Handle::current().block_on(spawn(async move { n })));
        assert_eq!(result.unwrap(), n);
    }
    calls
}
