//! A forked child builds runtimes of its own, whatever its parent's threads were waiting for.
//!
//! It is the only test of its program, so that the child inherits nothing of another.

#![cfg(unix)]

use std::future::pending;
use std::panic::catch_unwind;
use std::sync::{Arc, Barrier};
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use rt::runtime::{Builder, Runtime};
use rt::sync::{CancellationToken, oneshot};
use rt::task::{self, JoinSet};
use rt::time::{Sleep, sleep};

const HOUR: Duration = Duration::from_secs(3600);

fn runtimes() -> [Runtime; 2] {
    let mut builders = [Builder::new_current_thread(), Builder::new_multi_thread()];
    builders.each_mut().map(|builder| builder.worker_threads(4).enable_all().build().unwrap())
}

/// Has the pool run that many jobs at once, so that it is left with as many idle threads.
fn fill_pool(runtime: &Runtime, threads: usize) {
    let all = Arc::new(Barrier::new(threads));
    let start = |all: Arc<Barrier>| runtime.spawn_blocking(move || _ = all.wait());
    let jobs = Vec::from_iter(std::iter::repeat_n(all, threads).map(start));
    jobs.into_iter().for_each(|job| runtime.block_on(job).unwrap());
}

fn sleep_of_an_ended_runtime(duration: Duration) -> Sleep {
    let runtime = Runtime::new().unwrap();
    let _context = runtime.enter();
    sleep(duration)
}

fn use_everything() {
    for runtime in runtimes() {
        fill_pool(&runtime, 16);
        runtime.block_on(async {
            let (token, mut tasks) = (CancellationToken::new(), JoinSet::new());
            for _ in 0..100 {
                let child = token.child_token();
                let named = task::Builder::new().name("waiter").spawn(child.cancelled_owned());
                tasks.spawn(named.unwrap());
            }
            sleep(Duration::from_millis(1)).await;
            token.cancel();
            assert!(tasks.join_all().await.iter().all(Result::is_ok));
        });
    }
    block_on(sleep_of_an_ended_runtime(Duration::from_millis(20)));
}

/// Whether `child` returns in a forked process.
fn returns_in_a_child(child: fn()) -> bool {
    // SAFETY: the child ends with `_exit`, and its alarm bounds a hang. `status` is ours to write.
    unsafe {
        let (pid, mut status) = (libc::fork(), 0);
        if pid == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(child).is_err().into());
        }
        assert_eq!(libc::waitpid(pid, &mut status, 0), pid);
        status == 0
    }
}

#[test]
fn a_child_and_a_grandchild_work_beside_their_parents_waiting_threads() {
    let mut orphan = Box::pin(sleep_of_an_ended_runtime(HOUR));
    assert!(orphan.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let ((release, released), runtimes) = (oneshot::channel::<()>(), runtimes());
    let blocked = thread::spawn(|| released.blocking_recv());
    for runtime in &runtimes {
        fill_pool(runtime, 16);
        task::Builder::new().name("idle").spawn_on(pending::<()>(), runtime.handle()).unwrap();
    }
    // The standard library takes a lock as a thread starts or ends, which a child must not inherit.
    thread::sleep(Duration::from_millis(200));
    for _ in 0..10 {
        assert!(returns_in_a_child(use_everything));
    }
    assert!(returns_in_a_child(|| {
        use_everything();
        thread::sleep(Duration::from_millis(200));
        assert!(returns_in_a_child(use_everything));
    }));
    drop(release);
    blocked.join().unwrap().unwrap_err();
}
