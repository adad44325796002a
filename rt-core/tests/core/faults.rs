//! User code that panics, threads that the OS refuses, and threads that are exiting.

use std::cell::RefCell;
use std::io::Write;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};
use std::time::Duration;
use std::{ptr, thread};

use futures::channel::oneshot;
use futures::executor::block_on;
use rt_core::driver::{self, Interest, Observer, PollEnd, Service};
use rt_core::{
    Builder, Handle, Id, JoinSet, LocalSet, Runtime, RuntimeFlavor, TaskBuilder, block_in_place,
    spawn, spawn_blocking, spawn_local, yield_now,
};
use rt_task::TaskInfo;

use crate::probes::*;

/// Uses every part of a runtime, and sees it shut down.
fn exercise(runtime: Runtime) {
    let ((socket, mut peer), drops) = (socket_pair(runtime.handle()), Counter::default());
    let sum = LocalSet::new().block_on(&runtime, async {
        spawn(hold(drops.on_drop()));
        let mut set = JoinSet::new();
        set.spawn(async move { read_byte(&socket, &Counter::default()).await.unwrap().unwrap() });
        set.spawn_blocking(move || peer.write(&[1]).unwrap() as u8);
        set.spawn_local(async { spawn_local(async { 1 }).await.unwrap() });
        set.insert(TaskBuilder::new().name("named").spawn(async { 1 }).unwrap());
        set.join_all().await.into_iter().sum::<u8>()
    });
    assert!(runtime.shutdown_within(Some(PATIENCE)));
    assert_eq!((sum, drops.get()), (4, 1));
}

#[test]
fn a_panic_in_any_hook_harms_nothing() {
    type Install = fn(&mut Builder, Box<dyn Fn() + Send + Sync>) -> &mut Builder;
    let hooks: [Install; 6] = [
        Builder::on_thread_start,
        Builder::on_thread_stop,
        Builder::on_thread_park,
        Builder::on_thread_unpark,
        |builder, hook| builder.on_stall(Duration::from_micros(1), move |_| hook()),
        |builder, hook| builder.around_thread_spawn(move |spawn| (spawn(), hook()).0),
    ];
    for install in hooks {
        for mut builder in builders() {
            let calls = Counter::default();
            let called = calls.clone();
            let hook = Box::new(move || {
                called.bump();
                std::panic::resume_unwind(Box::new(bomb()))
            });
            let runtime =
                install(&mut builder, hook).thread_keep_alive(Duration::ZERO).build().unwrap();
            wait_until(|| {
                let nap = || thread::sleep(Duration::from_millis(1));
                in_task(&runtime, async move { (nap(), spawn_blocking(nap).await.unwrap()) });
                calls.get() > 1
            });
            exercise(runtime);
        }
    }
}

#[test]
fn a_hook_that_panics_before_a_thread_exists_fails_the_build_or_the_job() {
    let hooks: [fn(&mut Builder) -> &mut Builder; 2] = [
        |builder| builder.thread_name_fn(|| explode()),
        |builder| builder.around_thread_spawn(|_| explode()),
    ];
    for install in hooks {
        let error = install(&mut Builder::new_multi_thread()).build().unwrap_err();
        assert!(error.to_string().starts_with("could not start a worker thread"), "{error}");
        let runtime = install(&mut Builder::new_current_thread()).build().unwrap();
        assert!(runtime.block_on(runtime.spawn_blocking(|| ())).is_err());
        assert_eq!(in_task(&runtime, async { 1 }), 1);
    }
}

#[test]
fn an_observer_or_a_clock_that_panics_harms_nothing() {
    #[derive(Default)]
    struct Clumsy([Counter; 6]);
    impl Clumsy {
        fn fail(&self, method: usize) {
            self.0[method].bump();
            explode();
        }
    }
    impl Service for Clumsy {
        fn open(_: &Handle) -> Self {
            Self::default()
        }
    }
    impl Observer for Clumsy {
        fn spawned(&self, _: Option<usize>, _: TaskInfo) {
            self.fail(0);
        }
        fn woken(&self, _: Option<usize>, _: &rt_task::Task) {
            self.fail(1);
        }
        fn poll_started(&self, _: Option<usize>, _: TaskInfo, _: Option<rt_task::Label>) {
            self.fail(2);
        }
        fn poll_ended(&self, _: Option<usize>, _: TaskInfo, _: PollEnd) {
            self.fail(3);
        }
        fn named(&self, _: Option<usize>, _: Id, _: &str) {
            self.fail(4);
        }
        fn close(&self) {
            self.fail(5);
        }
    }
    for runtime in all_runtimes() {
        let handle = runtime.handle().clone();
        let observer = driver::observer::<Clumsy>(&handle);
        driver::set_observing(&handle, true);
        Clock::of(&handle).before_next_expiry(|| explode());
        exercise(runtime);
        assert!(observer.0.iter().chain([&Clock::of(&handle).calls]).all(|calls| calls.get() > 0));
    }
}

const CLONE: usize = 0;
const WAKE: usize = 1;
const DROP: usize = 2;

/// A waker whose clones panic at one of those steps.
fn faulty_waker(step: usize) -> std::mem::ManuallyDrop<Waker> {
    fn reach(step: usize, faulty: *const ()) {
        if faulty.addr() == step {
            explode();
        }
    }
    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |data| (reach(CLONE, data), RawWaker::new(data, &VTABLE)).1,
        |data| reach(WAKE, data),
        |data| reach(WAKE, data),
        |data| reach(DROP, data),
    );
    // SAFETY: the functions own nothing, and may run on any thread.
    std::mem::ManuallyDrop::new(unsafe { Waker::new(ptr::without_provenance(step), &VTABLE) })
}

/// Leaves a faulty waker with `future`, twice. Only the poll that clones or replaces it may panic.
fn plant(mut future: std::pin::Pin<&mut impl Future>, step: usize) {
    for _ in 0..2 {
        let poll = || future.as_mut().poll(&mut Context::from_waker(&faulty_waker(step)));
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(poll)) {
            Ok(poll) => assert!(poll.is_pending()),
            Err(_) => assert_ne!(step, WAKE),
        }
    }
}

#[test]
fn a_waker_that_panics_leaves_a_join_set_whole() {
    for step in [CLONE, WAKE, DROP] {
        for finished_before in [false, true] {
            let (runtime, mut set) = (current_thread(), JoinSet::new());
            let (go, gone) = oneshot::channel::<()>();
            set.spawn_on(async { _ = gone.await }, runtime.handle());
            let second = runtime.spawn(async {});
            if finished_before {
                runtime.block_on(yield_now());
            }
            plant(pin!(std::future::poll_fn(|cx| set.poll_join_next(cx))), step);
            set.insert(second);
            drop(go);
            runtime.block_on(yield_now());
            assert_eq!(runtime.block_on(set.join_all()).len(), 2);
        }
    }
}

#[test]
fn a_waker_that_panics_keeps_no_other_runner_of_a_set_asleep() {
    for step in [CLONE, WAKE, DROP] {
        let (mut set, woken, (go, gone)) =
            (LocalSet::new(), Counter::default(), oneshot::channel());
        let task = set.spawn_local(gone);
        // A set that runs a task may wake itself, if that takes long.
        assert!(pin!(&mut set).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        plant(pin!(&mut set), step);
        let mut other = pin!(set.run_until(task));
        assert!(other.as_mut().poll(&mut Context::from_waker(&woken.waker())).is_pending());
        go.send(5).unwrap();
        assert_eq!((woken.get(), block_on(other).unwrap()), (1, Ok(5)));
    }
}

#[test]
fn a_waker_that_panics_keeps_no_other_reader_of_a_socket_asleep() {
    for step in [CLONE, WAKE, DROP] {
        for runtime in serial_runtimes() {
            let ((socket, mut peer), woken) = (socket_pair(runtime.handle()), Counter::default());
            plant(pin!(std::future::poll_fn(|cx| socket.poll_ready(cx, Interest::READABLE))), step);
            let mut other = pin!(socket.ready(Interest::READABLE));
            assert!(other.as_mut().poll(&mut Context::from_waker(&woken.waker())).is_pending());
            peer.write_all(&[1]).unwrap();
            runtime.block_on(yield_until(|| woken.get() == 1));
        }
    }
}

#[test]
fn block_on_passes_on_one_panic_of_the_many_that_its_future_can_raise() {
    for runtime in all_runtimes() {
        for panics_itself in [false, true] {
            let guard = OnDrop(Some(|| std::panic::resume_unwind(Box::new(bomb()))));
            let future = std::future::poll_fn(move |_| match (&guard, panics_itself) {
                (_, true) => explode(),
                (_, false) => Poll::Ready(bomb()),
            });
            let run = std::panic::AssertUnwindSafe(|| runtime.block_on(future));
            let panic = std::panic::catch_unwind(run).map(std::mem::forget).unwrap_err();
            assert_eq!(panic.is::<&str>(), panics_itself);
            rt_task::contain(|| drop(panic));
        }
        exercise(runtime);
    }
}

/// A runtime that gets no more threads once the flag is set.
fn refusable(builder: &mut Builder) -> (Runtime, Arc<AtomicBool>) {
    let refusing = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&refusing);
    builder.around_thread_spawn(move |spawn| _ = (!flag.load(SeqCst)).then(spawn));
    (builder.build().unwrap(), refusing)
}

#[test]
fn block_in_place_without_a_new_thread_leaves_its_work_to_a_sibling() {
    let (runtime, refusing) = refusable(Builder::new_multi_thread().worker_threads(2));
    refusing.store(true, SeqCst);
    for _ in 0..3 {
        in_task(&runtime, async {
            run_tiny_polls().await;
            let (signal, signals) = mpsc::channel();
            spawn(async move { signal.send(()) });
            block_in_place(|| receive(&signals));
            yield_now().await;
        });
    }
}

#[test]
fn without_a_new_thread_a_job_waits_for_a_live_one_and_a_shutdown_still_ends() {
    for mut builder in builders() {
        let ((runtime, refusing), started) = (refusable(&mut builder), Counter::default());
        let start = |(release, released): (mpsc::Sender<()>, mpsc::Receiver<()>)| {
            let start = started.on_drop();
            runtime.spawn_blocking(move || (drop(start), released.recv()).0);
            release
        };
        let first = start(mpsc::channel());
        wait_until(|| started.get() == 1);
        refusing.store(true, SeqCst);
        let second = start(mpsc::channel());
        drop(first);
        wait_until(|| started.get() == 2);

        let alive = runtime.handle().downgrade();
        runtime.shutdown_background();
        drop(second);
        wait_until(|| alive.upgrade().is_none());
    }
}

type Farewell = OnDrop<Box<dyn FnOnce()>>;

thread_local! {
    static AT_EXIT: RefCell<Option<Farewell>> = const { RefCell::new(None) };
}

/// A panic in `run` aborts the process.
fn at_exit(run: impl FnOnce() + 'static) {
    AT_EXIT.set(Some(OnDrop(Some(Box::new(run)))));
}

#[test]
#[cfg_attr(windows, ignore = "Windows starts no thread while a destructor of a thread-local runs")]
fn a_runtime_can_be_built_used_and_dropped_as_a_thread_exits() {
    let runs = Counter::default();
    let ran = runs.clone();
    let exiting = thread::spawn(|| {
        // Set first, so that the thread-locals that the runtime uses are destroyed before it.
        at_exit(move || (all_runtimes().map(exercise), ran.bump()).1);
        exercise(current_thread());
    });
    exiting.join().unwrap();
    assert_eq!(runs.get(), 1);
}

#[test]
fn a_runtimes_own_threads_can_use_it_as_they_exit() {
    for mut builder in builders() {
        let (report, reports) = mpsc::channel();
        builder.thread_keep_alive(Duration::MAX).on_thread_start(move || {
            let (handle, report) = (Handle::current(), report.clone());
            at_exit(move || {
                let refused = handle.block_on(handle.spawn(async {})).is_err();
                report.send(refused && Handle::try_current().is_err()).unwrap();
            });
        });
        let runtime = builder.build().unwrap();
        let threads =
            if runtime.handle().runtime_flavor() == RuntimeFlavor::MultiThread { 3 } else { 1 };
        runtime.block_on(runtime.spawn_blocking(|| ())).unwrap();
        drop(runtime);
        let reports: Vec<_> = reports.try_iter().collect();
        assert!(reports.len() >= threads && !reports.contains(&false), "{reports:?}");
    }
}
