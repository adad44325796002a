//! The primitives inside a runtime, outside one, and between the two.

use std::sync::Arc;
use std::thread;

use tokio::runtime::Builder;
use tokio::sync::*;
use tokio::task::{block_in_place, spawn_blocking};

use crate::probe::{now, panics, panics_here};

/// Hands each blocking call, none of which has to wait, to `$run`.
macro_rules! each_blocking_call {
    ($run:path) => {{
        let (mutex, lock) = (Arc::new(Mutex::new(())), Arc::new(RwLock::new(())));
        $run(|| drop(mutex.blocking_lock()));
        $run(|| drop(mutex.blocking_lock_owned()));
        $run(|| drop(lock.blocking_read()));
        $run(|| drop(lock.blocking_write()));
        $run(|| drop(lock.clone().blocking_read_owned()));
        $run(|| drop(lock.blocking_write_owned()));
        let semaphore = Arc::new(Semaphore::new(2));
        $run(|| drop(semaphore.blocking_acquire().unwrap()));
        $run(|| drop(semaphore.blocking_acquire_many(2).unwrap()));
        $run(|| drop(semaphore.clone().blocking_acquire_owned().unwrap()));
        $run(|| drop(semaphore.blocking_acquire_many_owned(2).unwrap()));
        let (tx, mut rx) = mpsc::channel(2);
        $run(move || tx.blocking_send(()).unwrap());
        $run(|| rx.blocking_recv().unwrap());
        $run(|| assert_eq!(rx.blocking_recv_many(&mut Vec::new(), 1), 0));
        let (_, mut rx) = mpsc::unbounded_channel::<()>();
        $run(|| assert!(rx.blocking_recv().is_none()));
        $run(|| assert_eq!(rx.blocking_recv_many(&mut Vec::new(), 1), 0));
        let (_, rx) = oneshot::channel::<()>();
        $run(|| assert!(rx.blocking_recv().is_err()));
    }};
}

#[tokio::test]
async fn a_blocking_call_panics_in_async_code_even_if_it_would_not_wait() {
    each_blocking_call!(panics_here);
    let (_, mut rx) = broadcast::channel::<()>(1);
    panics(|| rx.blocking_recv());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_blocking_call_works_wherever_a_thread_may_block() {
    fn call(run: impl FnOnce()) {
        run();
    }
    let handle = tokio::runtime::Handle::current();
    let entered = move || (handle.enter(), each_blocking_call!(call)).1;
    thread::spawn(entered).join().unwrap();
    spawn_blocking(|| each_blocking_call!(call)).await.unwrap();
    tokio::spawn(async { each_blocking_call!(block_in_place) }).await.unwrap();
}

#[test]
fn a_message_crosses_a_thread_two_runtimes_and_another_executor() {
    let ((to_a, mut a), (to_b, mut b)) = (mpsc::channel(1), broadcast::channel(64));
    let ((to_c, mut c), (done, is_done)) = (watch::channel(0), oneshot::channel());
    thread::scope(|scope| {
        scope.spawn(move || (1..=50).for_each(|n| to_a.blocking_send(n).unwrap()));
        scope.spawn(|| {
            Builder::new_current_thread().build().unwrap().block_on(async move {
                while let Some(n) = a.recv().await {
                    to_b.send(n).unwrap();
                }
            });
        });
        scope.spawn(|| {
            ::futures::executor::block_on(async move {
                while let Ok(n) = b.recv().await {
                    to_c.send_modify(|sum| *sum += n);
                }
            });
        });
        let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
        runtime.spawn(async move {
            while c.changed().await.is_ok() {}
            done.send(*c.borrow())
        });
        assert_eq!(is_done.blocking_recv(), Ok(1275));
    });
}

/// Checks that a loop of `step`, which never has to wait, yields only inside a runtime.
#[track_caller]
fn cooperates<R>(mut step: impl AsyncFnMut() -> R) {
    let mut run = async || {
        for _ in 0..1000 {
            step().await;
        }
    };
    now(run());
    let runtime = Builder::new_current_thread().build().unwrap();
    let other = runtime.spawn(async {});
    runtime.block_on(run());
    assert!(other.is_finished());
}

#[test]
fn a_loop_that_never_waits_lets_other_tasks_run() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
    cooperates(async || mutex.lock().await);
    cooperates(async || lock.read().await);
    cooperates(async || lock.write().await);
    cooperates(async || semaphore.acquire().await);

    let (tx, mut rx) = mpsc::channel(1);
    cooperates(async || (tx.send(()).await, rx.try_recv()));
    cooperates(async || tx.reserve().await);
    cooperates(async || (tx.try_send(()), rx.recv().await));
    let (_, mut rx) = mpsc::unbounded_channel::<()>();
    cooperates(async || rx.recv_many(&mut Vec::new(), 1).await);

    cooperates(async || {
        let (_, rx) = oneshot::channel::<()>();
        rx.await
    });
    let (mut tx, _) = oneshot::channel::<()>();
    cooperates(async || tx.closed().await);

    let (tx, mut rx) = broadcast::channel(1);
    cooperates(async || (tx.send(()), rx.recv().await));

    let (tx, mut rx) = watch::channel(());
    cooperates(async || (tx.send(()), rx.changed().await));
    cooperates(async || rx.wait_for(|()| true).await.is_ok());
    drop(rx);
    cooperates(async || tx.closed().await);
}

#[test]
fn each_future_can_be_sent_and_shared_though_its_value_is_not_sync() {
    macro_rules! check {
        ($($future:expr),*) => { $(drop(Box::new($future) as Box<dyn Send + Sync>);)* };
    }
    let value = || std::cell::Cell::new(0);
    let (mutex, lock) = (Arc::new(Mutex::new(value())), Arc::new(RwLock::new(0)));
    check!(mutex.lock(), mutex.clone().lock_owned(), lock.read(), lock.clone().write_owned());
    let (semaphore, barrier) = (Semaphore::new(1), Barrier::new(1));
    check!(semaphore.acquire(), semaphore.acquire_many(1), barrier.wait());
    let (tx, mut rx) = mpsc::channel::<std::cell::Cell<u8>>(1);
    check!(tx.reserve(), tx.reserve_many(1), tx.clone().reserve_owned(), tx.closed(), rx.recv());
    let (tx, mut rx) = watch::channel(0);
    check!(tx.closed(), rx.changed(), rx.wait_for(|_| true));
}
