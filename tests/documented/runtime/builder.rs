//! Each of `Builder`'s settings has its effect.

use std::hint::black_box;
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::sync::oneshot;
use tokio::task::yield_now;

use crate::probes::*;

fn thread_name() -> String {
    thread::current().name().unwrap().into()
}

#[test]
fn the_default_is_a_worker_for_each_cpu_with_timers_and_sockets() {
    let runtime = Runtime::new().unwrap();
    assert_eq!(runtime.handle().runtime_flavor(), RuntimeFlavor::MultiThread);
    if ["TOKIO", "RT"].iter().all(|name| std::env::var(format!("{name}_WORKER_THREADS")).is_err()) {
        assert_eq!(runtime.metrics().num_workers(), thread::available_parallelism().unwrap().get());
    }
    runtime.block_on(async {
        tokio::time::sleep(Duration::from_millis(1)).await;
        tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    });
}

#[test]
fn worker_threads_counts_only_on_multi_thread_and_a_builder_can_build_again() {
    for (mut builder, expected) in builders().into_iter().zip([1, 3]) {
        let [first, second] = [(); 2].map(|()| builder.worker_threads(3).build().unwrap());
        assert_eq!([&first, &second].map(|it| it.metrics().num_workers()), [expected; 2]);
        assert_ne!(first.handle().id(), second.handle().id());
    }
}

#[test]
fn a_runtime_has_the_last_name_that_it_was_given() {
    for mut builder in builders() {
        assert_eq!(builder.build().unwrap().handle().name(), None);
        let runtime = builder.name("first").name(String::from(" second ")).build().unwrap();
        assert_eq!(runtime.handle().name(), Some(" second "));
    }
}

#[test]
fn workers_and_blocking_threads_get_the_name_and_the_stack() {
    let [_, mut builder] = builders();
    let deep =
        || (black_box(&[0_u8; 12 << 20]).len(), black_box(&mut [0_u8; 12 << 20]), thread_name()).2;
    let runtime = builder.thread_name("fixed").thread_stack_size(64 << 20).build().unwrap();
    assert_eq!(runtime.block_on(runtime.spawn(async move { deep() })).unwrap(), "fixed");
    assert_eq!(runtime.block_on(runtime.spawn_blocking(deep)).unwrap(), "fixed");

    let calls = Counter::new();
    let runtime = builder.thread_name_fn(move || format!("t{}", (calls.bump(), calls.get()).1));
    let runtime = runtime.thread_stack_size(1 << 20).build().unwrap();
    let worker = runtime.block_on(runtime.spawn(async { thread_name() })).unwrap();
    let job = runtime.block_on(runtime.spawn_blocking(thread_name)).unwrap();
    assert!(worker.starts_with('t') && job.starts_with('t') && worker != job, "{worker} {job}");
}

#[test]
fn start_and_stop_hooks_run_on_each_of_its_threads_and_not_on_the_callers() {
    for (mut builder, threads) in builders().into_iter().zip([1, 2]) {
        let [(started, starts), (stopped, stops)] = [mpsc::channel(), mpsc::channel()];
        builder.on_thread_start(move || started.send(thread::current().id()).unwrap());
        builder.on_thread_stop(move || stopped.send(thread::current().id()).unwrap());
        let runtime = builder.build().unwrap();
        let job = runtime.block_on(runtime.spawn_blocking(|| thread::current().id())).unwrap();
        drop(runtime);
        let (starts, stops) = (Vec::from_iter(starts.try_iter()), Vec::from_iter(stops.try_iter()));
        assert!(starts.len() >= threads && starts.len() == stops.len());
        assert!(starts.iter().all(|id| stops.contains(id) && *id != thread::current().id()));
        assert!(starts.contains(&job));
    }
}

#[test]
fn the_last_park_hook_runs_on_a_worker_inside_the_runtime_and_may_spawn() {
    for (mut builder, is_ours) in builders().into_iter().zip([true, false]) {
        let (replaced, unparks, (sender, receiver)) =
            (Counter::new(), Counter::new(), oneshot::channel());
        let sender = Mutex::new(Some(sender));
        builder.on_thread_park(replaced.hook()).on_thread_unpark(replaced.hook());
        builder.on_thread_unpark(unparks.hook()).on_thread_park(move || {
            let (sender, at) = (sender.lock().unwrap().take(), thread::current().id());
            sender.map(|sender| tokio::spawn(async move { sender.send(at) }));
        });
        let parked_on = builder.build().unwrap().block_on(receiver).unwrap();
        assert_eq!((parked_on == thread::current().id(), replaced.get()), (is_ours, 0));
        assert!(unparks.get() > 0);
    }
}

#[test]
fn a_park_hook_that_always_makes_work_does_not_keep_timers_from_firing() {
    for mut builder in builders() {
        let runtime = builder.on_thread_park(|| drop(tokio::spawn(yield_now()))).build().unwrap();
        runtime.block_on(async { tokio::time::sleep(Duration::from_millis(2)).await });
    }
}

#[test]
fn a_park_hook_that_yields_keeps_the_thread_awake() {
    let (waker, parks) = (Arc::new(Mutex::new(None)), Counter::new());
    let (slot, parked) = (waker.clone(), parks.clone());
    let mut builder = Builder::new_current_thread();
    builder.on_thread_park(move || {
        parked.bump();
        slot.lock().unwrap().take().map(|waker| poll_with(yield_now(), &waker));
    });
    builder.build().unwrap().block_on(std::future::poll_fn(|cx| {
        *waker.lock().unwrap() = Some(cx.waker().clone());
        if parks.get() > 0 { ().into() } else { std::task::Poll::Pending }
    }));
}

#[test]
fn jobs_beyond_the_limit_queue_and_workers_do_not_count_against_it() {
    for mut builder in builders() {
        let runtime = builder.max_blocking_threads(2).build().unwrap();
        let (both, log) = (Arc::new(Barrier::new(3)), Log::default());
        let jobs = ["early", "early", "late"].map(|name| {
            let (both, log) = (both.clone(), log.clone());
            runtime.spawn_blocking(move || {
                log.note(name);
                (name == "early").then(|| (both.wait(), both.wait()));
            })
        });
        both.wait();
        assert_eq!(log.take(), "early, early");
        both.wait();
        runtime.block_on(futures::future::try_join_all(jobs)).unwrap();
        assert_eq!(log.take(), "late");
    }
}

#[test]
fn an_idle_blocking_thread_ends_after_the_keep_alive_and_runs_no_park_hook() {
    let (stops, parks, mut builder) =
        (Counter::new(), Counter::new(), Builder::new_current_thread());
    builder.on_thread_stop(stops.hook()).on_thread_park(parks.hook());
    let runtime = builder.thread_keep_alive(Duration::from_millis(1)).build().unwrap();
    for round in 1..=2 {
        futures::executor::block_on(runtime.spawn_blocking(Handle::current)).unwrap();
        wait_until(|| stops.get() == round);
    }
    assert_eq!(parks.get(), 0);
}

#[test]
fn the_smallest_intervals_and_batches_still_serve_every_socket_beside_a_busy_task() {
    for mut builder in builders() {
        builder.global_queue_interval(1).event_interval(1);
        let runtime = builder.max_io_events_per_tick(1).max_io_events_per_busy_tick(1).build();
        runtime.unwrap().block_on(async {
            tokio::spawn(yield_until(|| false));
            let binds = [(); 8].map(|()| tokio::net::UdpSocket::bind("127.0.0.1:0"));
            let sockets = futures::future::try_join_all(binds).await.unwrap();
            let reads = sockets.iter().map(async |socket| socket.recv(&mut [0]).await);
            let writes =
                sockets.iter().map(async |socket| socket.send_to(&[1], socket.local_addr()?).await);
            let [reads, writes] = <[_; 2]>::from(tokio::join!(
                futures::future::try_join_all(reads),
                futures::future::try_join_all(writes)
            ));
            assert_eq!((reads.unwrap(), writes.unwrap()), (vec![1; 8], vec![1; 8]));
        });
    }
}

#[test]
fn start_paused_stops_the_clock_and_false_is_accepted_anywhere() {
    let [mut single, mut multi] = builders();
    multi.start_paused(true).start_paused(false).build().unwrap();
    single.start_paused(true).build().unwrap().block_on(async {
        let start = tokio::time::Instant::now();
        tokio::time::sleep(Duration::from_secs(3600)).await;
        assert_eq!(start.elapsed().as_secs(), 3600);
    });
}

#[test]
fn builder_is_the_runtimes_when_both_modules_are_imported_whole() {
    mod program {
        use tokio::runtime::*;
        use tokio::task::*;

        pub fn run() -> Result<u8, JoinError> {
            let mut builder: Builder = Builder::new_current_thread();
            builder.build().unwrap().block_on(async { spawn(async { 1 }).await })
        }
    }
    assert_eq!(program::run().unwrap(), 1);
}
