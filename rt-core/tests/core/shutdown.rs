use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use futures::executor::block_on;
use rt_core::{Builder, Handle, Runtime, spawn, spawn_blocking, yield_now};

use crate::probes::*;

#[test]
fn every_unfinished_task_is_dropped_once_wherever_it_is() {
    for runtime in all_runtimes() {
        let (drops, polled) = (Counter::default(), Counter::default());
        let waiting = runtime.spawn(hold_and_tell(drops.on_drop(), polled.clone()));
        let busy =
            runtime.spawn(futures::future::join(hold(drops.on_drop()), yield_until(|| false)));
        runtime.block_on(yield_until(|| polled.get() == 1));
        let injected = runtime.spawn(hold(drops.on_drop()));
        drop(runtime);
        assert_eq!(drops.get(), 3);
        assert!(block_on(waiting).unwrap_err().is_cancelled());
        assert!(block_on(busy).unwrap_err().is_cancelled());
        assert!(block_on(injected).unwrap_err().is_cancelled());
    }
}

#[test]
fn handles_and_wakers_outlive_the_runtime_and_new_work_is_cancelled() {
    for runtime in all_runtimes() {
        let (handle, drops) = (runtime.handle().clone(), Counter::default());
        let (go, gone) = oneshot::channel::<()>();
        let late = drops.on_drop();
        runtime.spawn(futures::future::join(gone, hold(OnDrop(Some(|| drop(spawn(hold(late))))))));
        let waker = in_task(&runtime, std::future::poll_fn(|cx| cx.waker().clone().into()));
        drop(runtime);
        assert_eq!(drops.get(), 1);
        assert!(go.send(()).is_err());
        waker.wake();
        assert!(handle.block_on(handle.spawn(async {})).unwrap_err().is_cancelled());
        assert!(block_on(handle.spawn_blocking(|| ())).unwrap_err().is_cancelled());
        assert_eq!(block_on(handle.try_spawn(async { 3 }, drop).unwrap_err()), 3);
    }
}

#[test]
fn spawns_and_wakes_that_race_with_shutdown_lose_no_task() {
    for _ in 0..100 {
        for runtime in all_runtimes() {
            let (handle, drops) = (runtime.handle().clone(), Counter::default());
            let counter = drops.clone();
            let racer = thread::spawn(move || {
                for _ in 0..100 {
                    let (go, gone) = oneshot::channel::<()>();
                    handle.spawn(futures::future::join(gone, hold(counter.on_drop())));
                    drop(go);
                }
            });
            runtime.block_on(yield_now());
            drop(runtime);
            racer.join().unwrap();
            assert_eq!(drops.get(), 100);
        }
    }
}

#[test]
fn a_worker_that_is_stuck_on_a_task_behind_it_is_freed_by_that_tasks_drop() {
    let runtime = workers(2);
    let (stuck, (sender, receiver)) = (Counter::default(), mpsc::channel::<()>());
    let entered = stuck.clone();
    let task = runtime.spawn(async move {
        spawn(hold(sender));
        entered.bump();
        receiver.recv_timeout(PATIENCE)
    });
    wait_until(|| stuck.get() == 1);
    drop(runtime);
    assert_eq!(block_on(task).unwrap(), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn started_jobs_are_waited_for_after_tasks_are_dropped_and_those_at_the_cap_are_cancelled() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let (started, (sender, receiver)) = (Counter::default(), mpsc::channel::<()>());
        let start = started.on_drop();
        runtime.spawn(hold(sender));
        let running = runtime.spawn_blocking(move || (drop(start), receiver.recv()).1);
        let queued = runtime.spawn_blocking(|| ());
        wait_until(|| started.get() == 1);
        drop(runtime);
        assert!(running.is_finished() && block_on(running).unwrap().is_err());
        assert!(block_on(queued).unwrap_err().is_cancelled());
    }
}

#[test]
fn a_job_runs_though_the_runtime_ends_straight_after_its_submission() {
    let endings: [fn(Runtime); 3] =
        [drop, Runtime::shutdown_background, |runtime| runtime.shutdown_timeout(PATIENCE)];
    for end in endings.repeat(30) {
        for runtime in all_runtimes() {
            let jobs = runtime.block_on(async { [1, 2, 3].map(|n| spawn_blocking(move || n)) });
            end(runtime);
            assert_eq!(jobs.map(|job| block_on(job).unwrap()), [1, 2, 3]);
        }
    }
}

#[test]
fn a_job_that_a_tasks_destructor_submits_during_shutdown_is_waited_for() {
    for runtime in all_runtimes() {
        let saves = Counter::default();
        let saved = saves.clone();
        runtime.spawn(hold(OnDrop(Some(|| drop(spawn_blocking(move || saved.bump()))))));
        drop(runtime);
        assert_eq!(saves.get(), 1);
    }
}

#[test]
fn tasks_are_dropped_though_the_only_worker_waits_for_the_cap() {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).max_blocking_threads(1).build().unwrap();
    let entered = Counter::default();
    let [job, in_place] = [(); 2].map(|()| {
        let ((sender, receiver), enter) = (mpsc::channel::<()>(), entered.on_drop());
        runtime.spawn(hold(sender));
        move || (drop(enter), receiver.recv_timeout(PATIENCE)).1
    });
    let job = runtime.spawn_blocking(job);
    wait_until(|| entered.get() == 1);
    let task = runtime.spawn(async { rt_core::block_in_place(in_place) });
    wait_until(|| entered.get() == 2);
    drop(runtime);
    for waiter in [job, task] {
        assert_eq!(block_on(waiter).unwrap(), Err(mpsc::RecvTimeoutError::Disconnected));
    }
}

#[test]
fn a_jobs_socket_fails_whether_its_read_is_pending_or_new() {
    for runtime in all_runtimes() {
        let ((socket, _peer), waits) = (socket_pair(runtime.handle()), Counter::default());
        let waited = waits.clone();
        let job = runtime.spawn_blocking(move || {
            [(); 2].map(|()| Handle::current().block_on(read_byte(&socket, &waited)).unwrap_err())
        });
        wait_until(|| waits.get() > 0);
        drop(runtime);
        assert!(block_on(job).unwrap().iter().all(rt_core::is_rt_shutdown_err));
    }
}

#[test]
fn a_timeout_bounds_the_wait_and_the_rest_finishes_in_the_background() {
    let endings: [fn(Runtime); 2] = [Runtime::shutdown_background, |runtime| {
        runtime.shutdown_timeout(Duration::from_millis(5))
    }];
    for end in endings {
        for runtime in all_runtimes() {
            let (started, (release, released)) = (Counter::default(), mpsc::channel());
            let start = started.on_drop();
            let job = runtime.spawn_blocking(move || (drop(start), receive(&released)).1);
            let (task, alive) = (runtime.spawn(hold(())), runtime.handle().downgrade());
            wait_until(|| started.get() == 1);
            end(runtime);
            assert!(block_on(task).unwrap_err().is_cancelled());
            release.send(2).unwrap();
            assert_eq!(block_on(job).unwrap(), 2);
            wait_until(|| alive.upgrade().is_none());
        }
    }
}

#[test]
fn shutdown_within_can_be_called_again_and_accepts_any_duration() {
    for runtime in all_runtimes() {
        let (started, (release, released)) = (Counter::default(), mpsc::channel());
        let start = started.on_drop();
        runtime.spawn_blocking(move || (drop(start), receive::<()>(&released)));
        wait_until(|| started.get() == 1);
        assert!(!runtime.shutdown_within(Some(Duration::from_millis(1))));
        release.send(()).unwrap();
        assert!(runtime.shutdown_within(Some(Duration::MAX)));
        assert!(runtime.shutdown_within(Some(Duration::ZERO)));
    }
}

#[test]
fn shutdown_waits_for_block_in_place_and_for_another_runtimes_task_that_drops_it() {
    let (runtime, drops, entered) = (workers(1), Counter::default(), Counter::default());
    let (sender, receiver) = mpsc::channel::<()>();
    let (guard, enter) = (drops.on_drop(), entered.on_drop());
    runtime.spawn(hold(sender));
    runtime.spawn(async move {
        rt_core::block_in_place(move || (drop(enter), receiver.recv()).1).unwrap_err();
        hold(guard).await;
    });
    wait_until(|| entered.get() == 1);
    in_task(&workers(1), async { drop(runtime) });
    assert_eq!(drops.get(), 1);
}

#[test]
fn tasks_are_dropped_though_every_worker_is_stuck() {
    let runtime = workers(1);
    let (stuck, (sender, receiver)) = (Counter::default(), mpsc::channel::<()>());
    let entered = stuck.on_drop();
    let task = runtime.spawn(async move { (drop(entered), receiver.recv_timeout(PATIENCE)).1 });
    wait_until(|| stuck.get() == 1);
    runtime.spawn(hold(sender));
    drop(runtime);
    assert_eq!(block_on(task).unwrap(), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn tasks_are_dropped_though_the_only_worker_gets_stuck_after_shutdown_has_begun() {
    let (runtime, (sender, receiver)) = (workers(1), mpsc::channel::<()>());
    let (handle, between_polls) = (runtime.handle().clone(), Counter::default());
    let (reached, closing) = (between_polls.clone(), handle.clone());
    let waiting = runtime.spawn(hold(sender));
    let stuck = runtime.spawn(async move {
        Clock::of(&handle).before_next_expiry(move || {
            reached.bump();
            wait_until(|| closing.try_spawn(async {}, drop).is_err());
            // Longer than shutdown waits before its first look at the workers.
            thread::sleep(Duration::from_millis(30));
        });
        yield_until(|| between_polls.get() == 1).await;
        receiver.recv_timeout(PATIENCE)
    });
    wait_until(|| Clock::of(runtime.handle()).calls.get() == 1);
    drop(runtime);
    assert!(block_on(waiting).unwrap_err().is_cancelled());
    // A worker that looks again before its next poll has the task cancelled instead.
    assert_ne!(block_on(stuck).ok(), Some(Err(mpsc::RecvTimeoutError::Timeout)));
}

#[test]
fn an_executor_that_waits_for_a_socket_inside_a_task_does_not_hold_up_shutdown() {
    let (runtime, waits) = (workers(2), Counter::default());
    let ((socket, _peer), waited) = (socket_pair(runtime.handle()), waits.clone());
    let task = runtime.spawn(async move { block_on(read_byte(&socket, &waited)) });
    wait_until(|| waits.get() > 0);
    assert!(runtime.shutdown_within(Some(PATIENCE)));
    assert!(rt_core::is_rt_shutdown_err(&block_on(task).unwrap().unwrap_err()));
}

#[test]
fn a_timer_that_a_stuck_worker_arms_during_shutdown_fires() {
    let (runtime, stuck, (sender, receiver)) =
        (workers(2), Counter::default(), mpsc::channel::<()>());
    let entered = stuck.on_drop();
    runtime.spawn(hold(sender));
    let task = runtime.spawn(async move {
        drop(entered);
        receiver.recv_timeout(PATIENCE).unwrap_err();
        // Time for the thread that dropped the sender to go to sleep.
        thread::sleep(Duration::from_millis(10));
        let (fire, fired) = mpsc::channel();
        Clock::of(&Handle::current()).before_next_expiry(move || fire.send(()).unwrap());
        receive(&fired);
    });
    wait_until(|| stuck.get() == 1);
    drop(runtime);
    block_on(task).unwrap();
}

#[test]
fn the_thread_that_finishes_a_shutdown_takes_no_room_from_jobs() {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).max_blocking_threads(1).build().unwrap();
    let (polled, (save, saved)) = (Counter::default(), mpsc::channel());
    let last_work = OnDrop(Some(|| drop(spawn_blocking(move || save.send(())))));
    runtime.spawn(hold_and_tell(last_work, polled.clone()));
    wait_until(|| polled.get() == 1);
    let (tell, told) = mpsc::channel();
    let stuck = runtime.spawn(async move {
        tell.send(()).unwrap();
        saved.recv()
    });
    receive(&told);
    drop(runtime);
    assert_eq!(block_on(stuck).unwrap(), Ok(()));
}
