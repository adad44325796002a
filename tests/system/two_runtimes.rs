//! What is made on one runtime works from another.

use std::pin::pin;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rt::runtime::{Handle, Runtime};
use rt::sync::{CancellationToken, Mutex, Notify, Semaphore, broadcast, mpsc, oneshot, watch};
use rt::task::{JoinSet, TaskTracker, spawn_blocking, yield_now};
use rt::time::{Instant, interval, sleep, timeout};

use crate::probes::{Log, current_thread, poll_once, workers};

const TICK: Duration = Duration::from_millis(2);

/// For each pair of flavours, runs `test` as a task of one runtime, with a handle to the other.
fn across<F: Future<Output = ()> + Send + 'static>(test: impl Fn(Handle) -> F) {
    let flavours: [fn() -> Runtime; 2] = [current_thread, || workers(2)];
    for (here, there) in flavours.iter().flat_map(|a| flavours.iter().map(move |b| (a(), b()))) {
        let (done, is_done) = oneshot::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(|| there.block_on(is_done));
            let _done = done;
            here.block_on(here.spawn(test(there.handle().clone()))).unwrap();
        });
    }
}

#[test]
fn a_task_stays_on_its_runtime_whoever_wakes_it() {
    across(|there| async move {
        let (here, (to_there, mut inbox)) = (Handle::current().id(), mpsc::channel(1));
        let home = there.id();
        let echo = there.spawn(async move {
            while let Some((n, reply)) = inbox.recv().await {
                assert_eq!(Handle::current().id(), home);
                oneshot::Sender::send(reply, n).unwrap();
            }
        });
        for n in 0..500 {
            let (reply, answer) = oneshot::channel();
            to_there.send((n, reply)).await.unwrap();
            assert_eq!(answer.await, Ok(n));
            assert_eq!(Handle::current().id(), here);
        }
        drop(to_there);
        echo.await.unwrap();
    });
}

#[test]
fn handles_join_and_abort() {
    across(|there| async move {
        assert_eq!(there.spawn_blocking(|| 1).await.unwrap(), 1);

        let log = Log::default();
        let endless = there.spawn(log.pending("dropped"));
        there.spawn(yield_now()).await.unwrap();
        endless.abort();
        assert!(endless.await.unwrap_err().is_cancelled());
        assert_eq!(log.events(), "dropped");

        let mut set = JoinSet::new();
        set.spawn(async { 1 });
        set.spawn_on(async { 2 }, &there);
        let sum = there.spawn(async { set.join_all().await.iter().sum::<i32>() });
        assert_eq!(sum.await.unwrap(), 3);
    });
}

#[test]
fn locks_pass_back_and_forth() {
    async fn count(total: Arc<Mutex<u32>>, gate: Arc<Semaphore>) {
        for _ in 0..300 {
            let _permit = gate.acquire().await.unwrap();
            let mut total = total.lock().await;
            let before = *total;
            yield_now().await;
            *total = before + 1;
        }
    }
    across(|there| async move {
        let (total, gate) = (Arc::new(Mutex::new(0)), Arc::new(Semaphore::new(2)));
        let counter = || count(Arc::clone(&total), Arc::clone(&gate));
        rt::try_join!(there.spawn(counter()), there.spawn(counter()), rt::spawn(counter()))
            .unwrap();
        assert_eq!((*total.lock().await, gate.available_permits()), (900, 2));
    });
}

#[test]
fn signals_reach_waiters_on_the_other_runtime() {
    across(|there| async move {
        let (news, mut subscriber) = broadcast::channel(1);
        let (setting, mut watcher) = watch::channel(0);
        let (stop, tracker) = (CancellationToken::new(), TaskTracker::new());
        let (stopped, bell) = (stop.child_token(), Arc::new(Notify::new()));
        let (waiting, is_waiting) = oneshot::channel();
        let rung = Arc::clone(&bell);
        let waiter = async move {
            let ready = async { waiting.send(()).unwrap() };
            rt::join!(
                subscriber.recv(),
                watcher.changed(),
                rung.notified(),
                stopped.cancelled(),
                ready
            )
            .0
        };
        let waiter = tracker.spawn_on(waiter, &there);
        tracker.close();

        is_waiting.await.unwrap();
        news.send(8).unwrap();
        setting.send(1).unwrap();
        bell.notify_one();
        stop.cancel();
        tracker.wait().await;
        assert_eq!(waiter.await.unwrap(), Ok(8));
    });
}

#[test]
fn timers_fire_and_reset_after_a_move() {
    across(|there| async move {
        let start = Instant::now();
        let made = there.spawn(async {
            let mut armed = Box::pin(sleep(Duration::from_secs(3600)));
            assert!(poll_once(armed.as_mut()).await.is_pending());
            (sleep(TICK), armed, interval(TICK), timeout(TICK, std::future::pending::<()>()))
        });
        let (fresh, mut armed, mut ticks, limited) = made.await.unwrap();

        fresh.await;
        assert!(start.elapsed() >= TICK);
        assert!(limited.await.is_err());
        let first = ticks.tick().await;
        assert_eq!(ticks.tick().await, first + TICK);

        let deadline = Instant::now() + TICK;
        armed.as_mut().reset(deadline);
        armed.await;
        assert!(Instant::now() >= deadline);
    });
}

#[test]
fn a_blocking_job_may_run_a_runtime_of_its_own() {
    across(|there| async move {
        let job = spawn_blocking(move || {
            current_thread().block_on(async { there.spawn(async { sleep(TICK).await }).await })
        });
        job.await.unwrap().unwrap();
    });
}

#[test]
fn channels_and_handles_outlive_the_runtime_that_used_them() {
    for first in [current_thread(), workers(2)] {
        let (sender, mut receiver) = mpsc::channel(1);
        first.block_on(async { assert!(poll_once(pin!(receiver.recv())).await.is_pending()) });
        let finished = first.spawn(async { 1 });
        let unfinished = first.spawn(std::future::pending::<()>());
        first.block_on(async {
            while !finished.is_finished() {
                yield_now().await;
            }
        });
        drop(first);

        current_thread().block_on(async {
            sender.send(2).await.unwrap();
            assert_eq!((finished.await.unwrap(), receiver.recv().await), (1, Some(2)));
            assert!(unfinished.await.unwrap_err().is_cancelled());
        });
    }
}
