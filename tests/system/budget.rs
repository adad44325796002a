//! Every channel, lock, timer and join operation that completes, with a value or an error, costs one
//! unit of budget. At zero it waits for the next poll, and loses nothing.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use rt::sync::{
    Barrier, CancellationToken, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast,
    mpsc, oneshot, watch,
};
use rt::task::coop::{consume_budget, has_budget_remaining, unconstrained};
use rt::task::{JoinHandle, JoinSet, TaskTracker, block_in_place, spawn_blocking, yield_now};
use rt::time::{Instant, interval_at, sleep, sleep_until, timeout};

use crate::probes::{BUDGET, busy, everywhere, leave_budget, paused, poll_once, renew_budget};

/// Spends what is left of the budget, and says how much that was.
async fn budget_left() -> usize {
    let mut left = 0;
    while has_budget_remaining() {
        consume_budget().await;
        left += 1;
        assert!(left <= BUDGET, "there is no budget here");
    }
    left
}

/// Each operation can complete at once after its setup.
macro_rules! costs_one {
    ($run:ident; $($name:ident: { $($setup:tt)* } $operation:expr;)*) => {$(
        #[test]
        fn $name() {
            $run(|| async {
                {
                    $($setup)*
                    renew_budget().await;
                    assert!(poll_once(pin!($operation)).await.is_ready());
                    assert_eq!(BUDGET - budget_left().await, 1, "its cost");
                }
                $($setup)*
                leave_budget(0).await;
                let mut operation = pin!($operation);
                assert!(poll_once(operation.as_mut()).await.is_pending(), "done with no budget");
                yield_now().await;
                assert!(poll_once(operation).await.is_ready(), "not done with a new budget");
            });
        }
    )*};
}

fn holding_one() -> (mpsc::Sender<u8>, mpsc::Receiver<u8>) {
    let (sender, receiver) = mpsc::channel(4);
    sender.try_send(1).unwrap();
    (sender, receiver)
}

fn past() -> Instant {
    Instant::now() - Duration::from_secs(1)
}

async fn finished<T>(handle: JoinHandle<T>) -> JoinHandle<T> {
    while !handle.is_finished() {
        yield_now().await;
    }
    handle
}

async fn set_with_a_result() -> JoinSet<()> {
    let mut set = JoinSet::new();
    let task = set.spawn(async {});
    while !task.is_finished() {
        yield_now().await;
    }
    // The tasks share a thread, so after this one the first has also told its set.
    rt::spawn(async {}).await.unwrap();
    set
}

// By the real clock, a timer that is already due would yield if the poll happened to be long.
costs_one! {
    paused;
    sleep_of_zero: {} sleep(Duration::ZERO);
    sleep_until_the_past: {} sleep_until(past());
    interval_tick: { let mut ticks = interval_at(past(), Duration::from_millis(1)); } ticks.tick();
}

costs_one! {
    everywhere;
    mpsc_send: { let (tx, _rx) = holding_one(); } tx.send(2);
    mpsc_send_when_closed: { let (tx, _) = holding_one(); } tx.send(2);
    mpsc_send_timeout: { let (tx, _rx) = holding_one(); } tx.send_timeout(2, Duration::MAX);
    mpsc_reserve: { let (tx, _rx) = holding_one(); } tx.reserve();
    mpsc_reserve_many: { let (tx, _rx) = holding_one(); } tx.reserve_many(2);
    mpsc_reserve_owned: { let (tx, _rx) = holding_one(); } tx.reserve_owned();
    mpsc_closed: { let (tx, _) = holding_one(); } tx.closed();
    mpsc_recv: { let (_tx, mut rx) = holding_one(); } rx.recv();
    mpsc_recv_when_closed: { let (_, mut rx) = mpsc::channel::<u8>(1); } rx.recv();
    mpsc_recv_many: {
        let ((tx, mut rx), mut into) = (holding_one(), Vec::new());
        tx.try_send(2).unwrap();
    } rx.recv_many(&mut into, 4);
    unbounded_recv: { let (tx, mut rx) = mpsc::unbounded_channel(); tx.send(1).unwrap(); } rx.recv();
    unbounded_closed: { let (tx, _) = mpsc::unbounded_channel::<u8>(); } tx.closed();
    oneshot_recv: { let (tx, rx) = oneshot::channel(); tx.send(1).unwrap(); } rx;
    oneshot_recv_when_closed: { let (_, rx) = oneshot::channel::<u8>(); } rx;
    oneshot_closed: { let (mut tx, _) = oneshot::channel::<u8>(); } tx.closed();
    broadcast_recv: { let (tx, mut rx) = broadcast::channel(1); tx.send(1).unwrap(); } rx.recv();
    broadcast_recv_when_closed: { let (_, mut rx) = broadcast::channel::<u8>(1); } rx.recv();
    broadcast_recv_when_lagged: {
        let (tx, mut rx) = broadcast::channel(1);
        tx.send(1).and(tx.send(2)).unwrap();
    } rx.recv();
    broadcast_closed: { let (tx, _) = broadcast::channel::<u8>(1); } tx.closed();
    watch_changed: { let (tx, mut rx) = watch::channel(0); tx.send(1).unwrap(); } rx.changed();
    watch_changed_when_closed: { let (_, mut rx) = watch::channel(0); } rx.changed();
    watch_wait_for: { let (_tx, mut rx) = watch::channel(0); } async { rx.wait_for(|_| true).await.is_ok() };
    watch_closed: { let (tx, _) = watch::channel(0); } tx.closed();

    mutex_lock: { let lock = Mutex::new(()); } lock.lock();
    mutex_lock_owned: { let lock = Arc::new(Mutex::new(())); } lock.lock_owned();
    rwlock_read: { let lock = RwLock::new(()); } lock.read();
    rwlock_write: { let lock = RwLock::new(()); } lock.write();
    rwlock_read_owned: { let lock = Arc::new(RwLock::new(())); } lock.read_owned();
    rwlock_write_owned: { let lock = Arc::new(RwLock::new(())); } lock.write_owned();
    semaphore_acquire: { let permits = Semaphore::new(1); } permits.acquire();
    semaphore_acquire_many: { let permits = Semaphore::new(3); } permits.acquire_many(3);
    semaphore_acquire_owned: { let permits = Arc::new(Semaphore::new(1)); } permits.acquire_owned();
    semaphore_acquire_when_closed: { let permits = Semaphore::new(0); permits.close(); } permits.acquire();
    notified: { let bell = Notify::new(); bell.notify_one(); } bell.notified();
    barrier_wait: { let barrier = Barrier::new(1); } barrier.wait();
    once_cell_first_init: { let cell = OnceCell::new(); } cell.get_or_init(|| ready(1));
    tracker_wait: { let tracker = TaskTracker::new(); tracker.close(); } tracker.wait();

    join_a_task: { let task = finished(rt::spawn(async {})).await; } task;
    join_a_blocking_job: { let job = finished(spawn_blocking(|| ())).await; } job;
    join_an_aborted_task: {
        let task = rt::spawn(std::future::pending::<()>());
        task.abort();
        let task = finished(task).await;
    } task;
    join_next: { let mut set = set_with_a_result().await; } set.join_next();
    join_next_with_id: { let mut set = set_with_a_result().await; } set.join_next_with_id();

    select_a_branch: {} async { rt::select! { () = ready(()) => {}, () = ready(()) => {} } };
    select_else: {} async { rt::select! { true = ready(false) => {}, else => {} } };
}

#[test]
fn the_first_poll_and_each_after_a_wait_start_with_128_units() {
    everywhere(|| async {
        assert_eq!(budget_left().await, 128);
        renew_budget().await;
        assert_eq!(budget_left().await, 128);
    });
}

#[test]
fn waiting_costs_nothing() {
    everywhere(|| async {
        let ((full, _receiver), (_sender, mut empty)) = (mpsc::channel(1), mpsc::channel::<u8>(1));
        full.try_send(()).unwrap();
        let (no_permits, task) = (Semaphore::new(0), rt::spawn(std::future::pending::<()>()));
        let everything = async {
            rt::select! {
                _ = full.send(()) => {}
                _ = empty.recv() => {}
                _ = no_permits.acquire() => {}
                _ = task => {}
                () = sleep(Duration::from_secs(3600)) => {}
            }
        };
        assert_eq!(poll_once(pin!(everything)).await, Poll::Pending);
        assert_eq!(budget_left().await, BUDGET);
    });
}

#[test]
fn try_calls_join_and_signals_that_stay_set_are_free_and_need_no_budget() {
    everywhere(|| async {
        for left in [0, BUDGET] {
            leave_budget(left).await;
            let (_sender, mut receiver) = holding_one();
            assert_eq!(receiver.try_recv(), Ok(1));
            assert!(Mutex::new(()).try_lock().is_ok() && RwLock::new(()).try_write().is_ok());
            assert!(Semaphore::new(1).try_acquire().is_ok());
            let token = CancellationToken::new();
            token.cancel();
            let cell = SetOnce::new_with(Some(1));
            rt::join!(token.cancelled(), cell.wait());
            assert_eq!(budget_left().await, left);
        }
    });
}

/// Whether far more than a budget's worth of operations complete in one poll.
fn is_unlimited() -> bool {
    let many = async {
        let lock = Mutex::new(());
        for _ in 0..10 * BUDGET {
            rt::select! { _ = lock.lock() => {} }
        }
    };
    futures::FutureExt::now_or_never(many).is_some()
}

#[rt::test(flavor = "multi_thread", worker_threads = 1)]
async fn only_polls_by_the_runtime_have_a_budget() {
    assert!(std::thread::spawn(is_unlimited).join().unwrap());
    assert!(spawn_blocking(is_unlimited).await.unwrap());
    let task = rt::spawn(async {
        assert!(block_in_place(is_unlimited));
        assert!(unconstrained(async { is_unlimited() }).await);
        assert!(!is_unlimited());
    });
    task.await.unwrap();
}

#[test]
fn a_timeout_fires_beside_a_future_that_spends_the_whole_budget() {
    everywhere(|| async {
        assert!(timeout(Duration::from_millis(2), busy()).await.is_err());
        let in_a_select = async {
            rt::select! { () = busy() => {}, () = busy() => {} }
        };
        assert!(timeout(Duration::from_millis(2), in_a_select).await.is_err());
    });
}

#[test]
fn a_loop_of_timeouts_that_expire_at_once_lets_other_tasks_run() {
    everywhere(|| async {
        let other = rt::spawn(async {});
        while !other.is_finished() {
            assert!(timeout(Duration::ZERO, std::future::pending::<()>()).await.is_err());
        }
    });
}
