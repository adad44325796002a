use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use futures::channel::oneshot;
use rt_core::{Builder, Handle, Runtime, RuntimeFlavor, driver, spawn, yield_now};

use crate::probes::*;

#[test]
fn current_thread_runs_tasks_only_inside_its_block_on() {
    let (runtime, log) = (current_thread(), Log::default());
    let task = (runtime.enter(), spawn(log.task("ran"))).1;
    runtime.handle().block_on(yield_now());
    assert!(log.entries().is_empty());
    runtime.block_on(task).unwrap();
    assert_eq!(log.entries(), ["ran"]);
}

#[test]
fn block_ons_future_runs_on_the_calling_thread_and_its_panic_reaches_the_caller() {
    for runtime in all_runtimes() {
        let here = runtime.block_on(async {
            spawn(async {}).await.unwrap();
            thread::current().id()
        });
        assert_eq!(here, thread::current().id());
        assert_eq!(panic_message(|| runtime.block_on(async { panic!("mine") })), "mine");
        assert_eq!(in_task(&runtime, async { 1 }), 1);
    }
}

#[test]
fn threads_in_block_on_at_once_pass_the_current_thread_worker_between_them() {
    let runtime = current_thread();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..300).for_each(|_| in_task(&runtime, yield_now())));
        }
    });
}

#[test]
fn enter_nests_and_handles_work_from_other_runtimes() {
    let (outer, inner) = (current_thread(), workers(1));
    assert!(Handle::try_current().unwrap_err().is_missing_context());
    outer.block_on(async {
        let guard = inner.enter();
        assert_eq!(Handle::current().runtime_flavor(), RuntimeFlavor::MultiThread);
        let task = spawn(async { Handle::current().id() });
        drop(guard);
        assert_eq!(Handle::current().id(), outer.handle().id());
        assert_eq!(task.await.unwrap(), inner.handle().id());
    });
    assert_ne!(outer.handle().id(), inner.handle().id());
}

#[test]
fn a_task_woken_by_another_runtimes_worker_stays_on_its_own_runtime() {
    let (home, other) = (workers(1), workers(1));
    let (go, gone) = oneshot::channel();
    let task = home.spawn(async { (gone.await, Handle::current().id()).1 });
    in_task(&home, yield_now());
    in_task(&other, async { go.send(()).unwrap() });
    assert_eq!(other.block_on(task).unwrap(), home.handle().id());
}

#[test]
fn a_service_opens_once_for_each_runtime_on_first_use() {
    struct Numbered<const N: u8>(rt_core::RuntimeId, Counter);
    impl<const N: u8> driver::Service for Numbered<N> {
        fn open(runtime: &Handle) -> Self {
            Self(runtime.id(), Counter::default())
        }
    }
    for runtime in all_runtimes() {
        driver::service::<Numbered<1>>(runtime.handle()).1.bump();
        assert_eq!(driver::service::<Numbered<2>>(runtime.handle()).1.get(), 0);
        let first = driver::service::<Numbered<1>>(runtime.handle());
        assert_eq!((first.0, first.1.get()), (runtime.handle().id(), 1));
    }
}

#[test]
fn threads_get_their_names_stacks_and_hooks() {
    let (log, names) = (Log::default(), Arc::new(Mutex::new(0)));
    let hook = |entry| {
        let log = log.clone();
        move || log.push(if Handle::try_current().is_ok() { entry } else { "no context" })
    };
    let next_name = move || {
        let mut count = names.lock().unwrap();
        *count += 1;
        format!("t{count}")
    };
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .name("named")
        .thread_name_fn(next_name)
        .thread_stack_size(64 << 20)
        .on_thread_start(hook("start"))
        .on_thread_stop(hook("stop"))
        .build()
        .unwrap();
    let name = || {
        std::hint::black_box(&mut [0_u8; 12 << 20]);
        thread::current().name().unwrap().to_owned()
    };
    assert_eq!(runtime.handle().name(), Some("named"));
    assert_eq!(in_task(&runtime, async move { name() }), "t1");
    assert_eq!(runtime.block_on(runtime.spawn_blocking(name)).unwrap(), "t2");
    drop(runtime);
    assert_eq!(log.entries(), ["start", "start", "stop", "stop"]);
}

#[test]
fn a_park_hook_can_make_work_and_a_panicking_hook_harms_nothing() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let (go, gone) = oneshot::channel();
        let (go, unparks) = (Mutex::new(Some(go)), Counter::default());
        let unparked = unparks.clone();
        let runtime = builder
            .on_thread_start(|| panic!("in a hook"))
            .on_thread_park(move || {
                drop(go.lock().unwrap().take().map(|go| spawn(async { go.send(6) })))
            })
            .on_thread_unpark(move || unparked.bump())
            .build()
            .unwrap();
        assert_eq!(runtime.block_on(gone), Ok(6));
        assert!(unparks.get() > 0);
    }
}

#[test]
fn global_queue_interval_bounds_the_polls_before_an_injected_task_is_queued() {
    let runtime = Builder::new_multi_thread().worker_threads(1).global_queue_interval(1).build();
    in_task(&runtime.unwrap(), async {
        run_tiny_polls().await;
        let handle = Handle::current();
        let injected = thread::spawn(move || handle.spawn(async {})).join().unwrap();
        yield_now().await;
        yield_now().await;
        assert!(injected.is_finished());
    });
}

#[test]
fn misuse_panics_at_the_callers_line_and_names_the_fix() {
    // The hook is process-wide, so it passes on what other threads report.
    let (here, (report, files)) = (thread::current().id(), mpsc::channel());
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(at) if thread::current().id() == here => drop(report.send(at.file().to_owned())),
        _ => previous(panic),
    }));
    let inside = |misuse: fn()| current_thread().block_on(async { panic_message(misuse) });
    let cases = [
        (panic_message(|| spawn(async {})), "Handle::enter"),
        (panic_message(|| rt_core::spawn_blocking(|| ())), "Handle::enter"),
        (panic_message(|| Handle::current().id()), "Handle::enter"),
        (panic_message(|| rt_core::JoinSet::new().spawn(async {})), "Handle::enter"),
        (panic_message(|| rt_task::id().to_string()), "try_id"),
        (inside(|| drop(rt_core::spawn_local(async {}))), "LocalSet::run_until"),
        (inside(|| Runtime::new().unwrap().block_on(async {})), ".await"),
        (inside(|| Handle::current().block_on(async {})), ".await"),
        (inside(|| rt_task::park::block_on(async {})), "spawn_blocking"),
        (inside(|| rt_core::block_in_place(|| ())), "spawn_blocking"),
        (panic_message(|| Builder::new_multi_thread().worker_threads(0).build()), "1 or more"),
        (
            panic_message(|| Builder::new_multi_thread().start_paused(true).build()),
            "current_thread",
        ),
    ];
    let files: Vec<_> = files.try_iter().collect();
    drop(std::panic::take_hook());
    assert_eq!(files, [file!(); 12]);
    for (message, fix) in cases {
        assert!(message.contains(fix), "{message:?} does not name {fix:?}");
    }
}

#[test]
fn block_ons_future_is_dropped_as_the_thread_panics_if_it_panicked() {
    for runtime in all_runtimes() {
        let panicking = Counter::default();
        let witness = OnDrop(Some(|| _ = std::thread::panicking().then(|| panicking.bump())));
        let future = std::future::poll_fn(move |_| -> std::task::Poll<()> {
            let _held = &witness;
            panic!("from the poll")
        });
        assert_eq!(panic_message(|| runtime.block_on(future)), "from the poll");
        assert_eq!(panicking.get(), 1);
    }
}

#[test]
fn block_ons_future_is_dropped_inside_the_runtime() {
    for runtime in all_runtimes() {
        let guard = OnDrop(Some(|| drop(spawn(async {}))));
        let future = std::future::poll_fn(move |_| (&guard, std::task::Poll::Ready(1)).1);
        assert_eq!(runtime.block_on(future), 1);
    }
}

#[test]
fn a_wake_is_not_lost_as_a_worker_with_a_paused_clock_has_a_last_look_at_its_sockets() {
    let (runtime, (go, gone), (done, finished)) =
        (current_thread(), oneshot::channel::<()>(), mpsc::channel());
    let _registered = socket_pair(runtime.handle());
    Clock::of(runtime.handle()).before_next_sleep(|| thread::spawn(|| drop(go)).join().unwrap());
    thread::spawn(move || done.send(runtime.block_on(gone)));
    assert!(receive(&finished).is_err());
}

#[test]
fn any_limit_on_events_is_accepted() {
    for mut builder in builders() {
        builder.max_io_events_per_tick(usize::MAX).max_io_events_per_busy_tick(usize::MAX);
        let runtime = builder.build().unwrap();
        let (socket, _peer) = socket_pair(runtime.handle());
        runtime.block_on(socket.ready(driver::Interest::WRITABLE)).unwrap();
    }
}
