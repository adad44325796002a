//! What the end of a runtime drops, waits for and leaves.

use std::future::ready;
use std::io::{self, ErrorKind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use tokio::runtime::{Handle, Runtime, is_rt_shutdown_err};
use tokio::task::{JoinHandle, block_in_place, yield_now};

use crate::probes::*;

/// A job that has started, and ends when the sender is dropped.
fn stuck_job(runtime: &Runtime) -> (mpsc::Sender<()>, JoinHandle<u8>) {
    let [(started, start), (release, released)] = [mpsc::channel(), mpsc::channel()];
    let job = runtime.spawn_blocking(move || (started.send(()), released.recv(), 7).2);
    receive(&start);
    (release, job)
}

#[test]
fn tasks_are_dropped_inside_the_runtime_whatever_handles_remain() {
    for runtime in runtimes() {
        let (drops, handle) = (Counter::new(), runtime.handle().clone());
        let held = || {
            let drops = drops.clone();
            hold(OnDrop(move || _ = Handle::try_current().map(|_| drops.bump())))
        };
        let polled = handle.spawn(held());
        runtime.block_on(yield_now());
        let fresh = handle.spawn(held());
        let shared = Arc::new(runtime);
        drop(shared.clone());
        assert_eq!(drops.get(), 0);
        drop(shared);
        assert_eq!(drops.get(), 2);
        assert!(
            [polled, fresh]
                .map(block_on)
                .iter()
                .all(|end| end.as_ref().is_err_and(|it| it.is_cancelled()))
        );
    }
}

#[test]
fn a_started_job_is_waited_for_with_no_limit_or_the_longest() {
    for end in [drop, |runtime: Runtime| runtime.shutdown_timeout(Duration::MAX)] {
        for runtime in runtimes() {
            let (release, job) = stuck_job(&runtime);
            // The delay only gives a runtime that does not wait the time to show it.
            thread::spawn(move || (thread::sleep(Duration::from_millis(20)), drop(release)));
            end(runtime);
            assert!(job.is_finished());
            assert_eq!(block_on(job).unwrap(), 7);
        }
    }
}

#[test]
fn a_poll_in_progress_and_block_in_place_are_waited_for() {
    for in_place in [false, true] {
        let runtime = workers(2);
        let [(started, start), (release, released)] = [mpsc::channel(), mpsc::channel::<()>()];
        let wait =
            move || (started.send(()), released.recv_timeout(Duration::from_millis(20)), 7).2;
        let task =
            runtime.spawn(async move { if in_place { block_in_place(wait) } else { wait() } });
        receive(&start);
        drop((runtime, release));
        assert!(task.is_finished());
        assert_eq!(block_on(task).unwrap(), 7);
    }
}

#[test]
fn a_timeout_leaves_a_job_running() {
    let briefly = |runtime: Runtime| runtime.shutdown_timeout(Duration::from_millis(1));
    let in_async_code =
        |runtime: Runtime| workers(1).block_on(async { runtime.shutdown_background() });
    for end in [Runtime::shutdown_background, briefly, in_async_code] {
        for runtime in runtimes() {
            let ((release, job), task) = (stuck_job(&runtime), runtime.spawn(hold(())));
            end(runtime);
            assert!(block_on(task).unwrap_err().is_cancelled() && !job.is_finished());
            drop(release);
            assert_eq!(block_on(job).unwrap(), 7);
        }
    }
}

#[test]
fn afterwards_a_handle_runs_plain_futures_and_cancels_what_it_spawns() {
    for handle in runtimes().map(|runtime| runtime.handle().clone()) {
        assert_eq!(handle.block_on(async { (yield_now().await, ready(1).await).1 }), 1);
        assert!(handle.block_on(handle.spawn(ready(()))).unwrap_err().is_cancelled());
        assert!(handle.block_on(handle.spawn_blocking(|| ())).unwrap_err().is_cancelled());
    }
}

#[test]
fn the_destructor_of_a_refused_job_may_spawn_another() {
    for handle in runtimes().map(|runtime| runtime.handle().clone()) {
        let (again, (sender, receiver)) = (handle.clone(), mpsc::channel());
        let respawns = OnDrop(move || _ = sender.send(again.spawn_blocking(|| ())));
        handle.spawn_blocking(move || drop(respawns));
        assert!(block_on(receive(&receiver)).unwrap_err().is_cancelled());
    }
}

#[test]
fn afterwards_sockets_old_and_new_give_the_shutdown_error() {
    for runtime in runtimes() {
        let handle = runtime.handle().clone();
        let socket = runtime.block_on(tokio::net::UdpSocket::bind("127.0.0.1:0")).unwrap();
        drop(runtime);
        assert!(is_rt_shutdown_err(&handle.block_on(socket.readable()).unwrap_err()));
        let new = handle.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
        assert!(is_rt_shutdown_err(&new.unwrap_err()));
    }
    assert!(!is_rt_shutdown_err(&ErrorKind::Other.into()));
    assert!(!is_rt_shutdown_err(&io::Error::other("the runtime has shut down")));
}
