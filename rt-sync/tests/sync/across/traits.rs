//! Which types may cross threads. A wrong answer here fails to compile.

use std::cell::Cell;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::sync::Arc;

use rt_sync::futures::{Notified, OwnedNotified};
use rt_sync::task_tracker::{TaskTrackerToken, TaskTrackerWaitFuture, TrackedFuture};
use rt_sync::*;

type Both = u8;
type OnlySend = Cell<u8>;
type OnlySync = std::sync::MutexGuard<'static, u8>;
type Neither = Rc<u8>;

/// An inherent constant hides the trait's, but only where its bound holds.
macro_rules! implements {
    ($type:ty: $bound:ident) => {{
        #[allow(dead_code)]
        trait No {
            const ANSWER: bool = false;
        }
        struct Question<T>(T);
        impl<T> No for Question<T> {}
        #[allow(dead_code)]
        impl<T: $bound> Question<T> {
            const ANSWER: bool = true;
        }
        Question::<$type>::ANSWER
    }};
}

macro_rules! check {
    ($($type:ty),+: $has:tt but not $lacks:tt) => {
        $(check!(@ $type, true, $has); check!(@ $type, false, $lacks);)+
    };
    (@ $type:ty, $answer:literal, [$($bound:ident)*]) => {
        $(const _: () = assert!(implements!($type: $bound) == $answer);)*
    };
}

check!(
    Semaphore, SemaphorePermit<'static>, OwnedSemaphorePermit, Notify, Barrier, CancellationToken,
    DropGuard, DropGuardRef<'static>, TaskTracker, TaskTrackerToken, TrackedFuture<Both>,
    RwLockReadGuard<'static, Both>:
    [Send Sync Unpin UnwindSafe RefUnwindSafe] but not []
);
check!(
    Notified<'static>, OwnedNotified, WaitForCancellationFuture<'static>,
    WaitForCancellationFutureOwned, TaskTrackerWaitFuture<'static>:
    [Send Sync] but not [Unpin RefUnwindSafe]
);
check!(
    Mutex<OnlySend>, RwLock<Both>, OnceCell<Both>, SetOnce<Both>:
    [Send Sync Unpin UnwindSafe] but not [RefUnwindSafe]
);
check!(
    MutexGuard<'static, Both>, MappedMutexGuard<'static, Both>, OwnedMutexGuard<Both>,
    OwnedMappedMutexGuard<Both>, RwLockWriteGuard<'static, Both>, OwnedRwLockReadGuard<Both>,
    RwLockMappedWriteGuard<'static, Both>, OwnedRwLockWriteGuard<Both>,
    OwnedRwLockMappedWriteGuard<Both>:
    [Send Sync Unpin] but not [UnwindSafe]
);
check!(RwLockWriteGuard<'static, Both>: [RefUnwindSafe] but not []);
check!(
    RwLock<OnlySend>, OnceCell<OnlySend>, SetOnce<OnlySend>, MutexGuard<'static, OnlySend>,
    MappedMutexGuard<'static, OnlySend>, OwnedMutexGuard<OnlySend>,
    OwnedMappedMutexGuard<OnlySend, Both>, OwnedMappedMutexGuard<Both, OnlySend>,
    RwLockReadGuard<'static, OnlySync>, OwnedRwLockReadGuard<Both, OnlySync>:
    [Send] but not [Sync]
);
check!(MappedMutexGuard<'static, OnlySync>: [Sync] but not [Send]);
check!(
    Mutex<OnlySync>, RwLock<OnlySync>, OnceCell<OnlySync>, SetOnce<OnlySync>,
    MutexGuard<'static, OnlySync>, OwnedMappedMutexGuard<Neither, Both>,
    OwnedMappedMutexGuard<Both, OnlySync>, RwLockReadGuard<'static, OnlySend>,
    RwLockWriteGuard<'static, OnlySend>, RwLockWriteGuard<'static, OnlySync>,
    RwLockMappedWriteGuard<'static, OnlySend>, OwnedRwLockWriteGuard<OnlySend>,
    OwnedRwLockReadGuard<OnlySend, Both>, OwnedRwLockReadGuard<Both, OnlySend>,
    OwnedRwLockMappedWriteGuard<OnlySend, Both>, OwnedRwLockMappedWriteGuard<Both, OnlySend>:
    [] but not [Send Sync]
);

check!(
    oneshot::Sender<OnlySync>, oneshot::Receiver<OnlySync>, mpsc::Sender<OnlySync>,
    mpsc::WeakSender<OnlySync>, mpsc::Receiver<OnlySync>, mpsc::UnboundedSender<OnlySync>,
    mpsc::WeakUnboundedSender<OnlySync>, mpsc::UnboundedReceiver<OnlySync>,
    mpsc::Permit<'static, OnlySync>, mpsc::PermitIterator<'static, OnlySync>,
    mpsc::OwnedPermit<OnlySync>, broadcast::Sender<OnlySync>, broadcast::WeakSender<OnlySync>,
    broadcast::Receiver<OnlySync>, watch::Sender<OnlySync>, watch::Receiver<OnlySync>,
    watch::Sender<OnlySend>, watch::Receiver<OnlySend>, watch::Ref<'static, OnlySend>:
    [] but not [Send Sync]
);
check!(watch::Ref<'static, Both>: [Sync] but not [Send]);

type Borrows<'a> = (
    (Notified<'a>, WaitForCancellationFuture<'a>, TaskTrackerWaitFuture<'a>, DropGuardRef<'a>),
    (MutexGuard<'a, u8>, MappedMutexGuard<'a, u8>, SemaphorePermit<'a>, mpsc::Permit<'a, u8>),
    (RwLockReadGuard<'a, &'a u8>, RwLockWriteGuard<'a, u8>, RwLockMappedWriteGuard<'a, u8>),
);

#[expect(dead_code)]
fn every_borrow_can_be_shortened<'a>(long: Borrows<'static>) -> Borrows<'a> {
    long
}

/// It compiles only if each guard implies that its value outlives it.
#[expect(dead_code)]
fn no_borrowed_guard_outlives_its_value<'a, A, B, C>(
    a: MappedMutexGuard<'a, A>,
    b: RwLockReadGuard<'a, B>,
    c: RwLockMappedWriteGuard<'a, C>,
) -> impl Sized + 'a {
    (a, b, c)
}

type Callback = dyn Fn(&str) + Send + Sync;

/// Locks of trait objects and of borrowed values are where the compiler's proof of `Send` is frail.
#[expect(dead_code)]
fn a_task_that_uses_every_primitive_can_be_sent<'a>(
    mutex: Arc<Mutex<Box<Callback>>>,
    lock: Arc<RwLock<Callback>>,
    cells: &'a (OnceCell<&'a str>, SetOnce<&'a str>, Mutex<Cell<&'a str>>),
    rest: Arc<Semaphore>,
) -> impl Future + Send + 'a {
    async move {
        let (token, tracker) = (CancellationToken::new(), TaskTracker::new());
        drop((mutex.lock().await, lock.read().await, lock.write().await, cells.2.lock().await));
        drop((mutex.lock_owned().await, lock.clone().read_owned().await, lock.write_owned().await));
        cells.0.get_or_init(|| async { *cells.1.wait().await }).await;
        drop((rest.acquire().await, rest.clone().acquire_owned().await));
        token.run_until_cancelled(tracker.wait()).await;
        Barrier::new(1).wait().await;
    }
}
