//! Every way to wait, with every way to end that wait.

use std::future::pending;
use std::panic::catch_unwind;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use ::futures::FutureExt;
use rt_sync::*;

pub type Wait = Pin<Box<dyn Future<Output = ()> + Send>>;

/// How a release treats several waiters.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It serves the oldest, which releases the next as it finishes.
    Fifo,
    /// It serves them all.
    All,
    /// There is only ever one.
    Single,
}

/// A primitive that keeps its waiters waiting until `release` is called.
pub struct Rig {
    pub wait: Box<dyn Fn() -> Wait + Send + Sync>,
    pub release: Box<dyn FnOnce() + Send>,
}

pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
    /// Takes the number of waits that will be polled, which a barrier must know.
    pub rig: fn(usize) -> Rig,
}

impl Case {
    /// A rig and `count` waits on it, or one if there cannot be more.
    pub fn with_waits(&self, count: usize) -> (Rig, Vec<Wait>) {
        let count = if self.kind == Kind::Single { 1 } else { count };
        let rig = (self.rig)(count);
        let waits = (0..count).map(|_| (rig.wait)()).collect();
        (rig, waits)
    }
}

/// Runs `check` on every case, and names those that fail.
pub fn for_each_case(check: fn(&Case)) {
    let failed = CASES.iter().filter(|case| catch_unwind(|| check(case)).is_err());
    assert_eq!(failed.map(|case| case.name).collect::<Vec<_>>(), [""; 0]);
}

/// Makes a wait from an `S`.
trait Begin<S, F>: Fn(S) -> F + Copy + Send + Sync + 'static {}
impl<S, F, B: Fn(S) -> F + Copy + Send + Sync + 'static> Begin<S, F> for B {}

/// Each wait gets a clone of `shared`.
fn rig<S: Clone + Send + Sync + 'static, F: Future + Send + 'static, R>(
    shared: S,
    wait: impl Begin<S, F>,
    release: impl FnOnce() -> R + Send + 'static,
) -> Rig {
    let wait = move || Box::pin(wait(shared.clone()).map(drop)) as Wait;
    Rig { wait: Box::new(wait), release: Box::new(|| drop(release())) }
}

/// The one wait gets `end`.
fn single<E: Send + 'static, F: Future + Send + 'static, R>(
    end: E,
    wait: impl Begin<E, F>,
    release: impl FnOnce() -> R + Send + 'static,
) -> Rig {
    let end = Arc::new(std::sync::Mutex::new(Some(end)));
    rig(end, move |end| wait(end.lock().unwrap().take().unwrap()), release)
}

/// The wait and the release each get a clone of `it`.
fn sharing<S: Clone + Send + Sync + 'static, F: Future + Send + 'static, R: 'static>(
    it: S,
    wait: impl Begin<S, F>,
    release: fn(S) -> R,
) -> Rig {
    rig(it.clone(), wait, move || release(it))
}

/// The release drops what `hold` took.
fn holding<S: Clone + Send + Sync + 'static, F: Future + Send + 'static, H: Send + 'static>(
    it: S,
    hold: fn(S) -> H,
    wait: impl Begin<S, F>,
) -> Rig {
    let held = hold(it.clone());
    rig(it, wait, || held)
}

fn started<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    let _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    future
}

/// A channel whose room is all in one permit, which the release gives back.
fn reserved<F: Future + Send + 'static>(wait: impl Begin<mpsc::Sender<()>, F>) -> Rig {
    let (tx, rx) = mpsc::channel(1);
    let permit = tx.clone().try_reserve_owned();
    rig((tx, Arc::new(rx)), move |(tx, rx)| wait(tx).map(|_| drop(rx)), || permit)
}

/// A channel whose one slot has a message.
fn full() -> (mpsc::Sender<()>, mpsc::Receiver<()>) {
    let (tx, rx) = mpsc::channel(1);
    tx.try_send(()).unwrap();
    (tx, rx)
}

macro_rules! cases {
    ($($kind:ident $name:literal $rig:expr;)*) => {
        static CASES: &[Case] = &[$(Case { name: $name, kind: Kind::$kind, rig: $rig }),*];
    };
}

cases! {
    Fifo "mutex" |_| holding(Arc::new(Mutex::new(())), Mutex::try_lock_owned, Mutex::lock_owned);
    Fifo "write" |_| holding(Arc::new(RwLock::new(())), RwLock::try_read_owned, RwLock::write_owned);
    All "read" |_| holding(Arc::new(RwLock::new(())), RwLock::try_write_owned, RwLock::read_owned);
    Fifo "acquire_many" |_| {
        let it = Arc::new(Semaphore::new(3));
        holding(it, Semaphore::try_acquire_owned, |it| it.acquire_many_owned(3))
    };
    All "acquire, close" |_| {
        sharing(Arc::new(Semaphore::new(0)), Semaphore::acquire_owned, |it| it.close())
    };
    Fifo "get_or_try_init, the initializer is dropped" |_| holding(
        Arc::new(OnceCell::<()>::new()),
        |it| started(async move { *it.get_or_init(pending).await }),
        async |it| assert!(it.get_or_try_init(async || Err(())).await.is_err()),
    );
    All "cell: get_or_init, the initializer ends" |_| {
        let (it, (tx, rx)) = (Arc::new(OnceCell::new()), oneshot::channel());
        let cell = it.clone();
        let first = started(async move { *cell.get_or_init(async || rx.await.unwrap()).await });
        let wait = async |it: Arc<OnceCell<()>>| *it.get_or_init(async || unreachable!()).await;
        rig(it, wait, || (tx.send(()), started(first)))
    };
    All "cell: wait" |_| sharing(Arc::new(SetOnce::new()), async |it| *it.wait().await, |it| it.set(()));
    Fifo "notify_one" |_| sharing(
        Arc::new(Notify::new()),
        async |it| (it.notified().await, it.notify_one()),
        |it| it.notify_one(),
    );
    All "notify_waiters" |_| {
        sharing(Arc::new(Notify::new()), Notify::notified_owned, |it| it.notify_waiters())
    };
    All "barrier" |count| sharing(
        Arc::new(Barrier::new(count + 1)),
        async |it| it.wait().await,
        |it| drop(started(it.wait())),
    );
    All "token: cancel" |_| {
        sharing(CancellationToken::new(), CancellationToken::cancelled_owned, |it| it.cancel())
    };
    All "token: the parent's guard" |_| holding(
        CancellationToken::new(),
        CancellationToken::drop_guard,
        |it| it.child_token().run_until_cancelled_owned(pending::<()>()),
    );
    All "tracker, close" |_| sharing(TaskTracker::new(), async |it| it.wait().await, |it| it.close());
    All "tracker, the last task" |_| {
        holding(TaskTracker::new(), |it| (it.token(), it.close()), async |it| it.wait().await)
    };

    Fifo "mpsc send, receive" |_| {
        type Ends = (mpsc::Sender<()>, std::sync::Mutex<mpsc::Receiver<()>>);
        fn receive(ends: Arc<Ends>) {
            ends.1.lock().unwrap().try_recv().unwrap();
        }
        let (tx, rx) = full();
        let send = async |ends: Arc<Ends>| (ends.0.send(()).await.unwrap(), receive(ends));
        sharing(Arc::new((tx, rx.into())), send, receive)
    };
    Fifo "mpsc reserve_owned" |_| reserved(mpsc::Sender::reserve_owned);
    Fifo "mpsc reserve_many" |_| reserved(async |tx| drop(tx.reserve_many(1).await.unwrap()));
    All "mpsc send, drop" |_| {
        let (tx, rx) = full();
        rig(tx, async |tx| tx.send(()).await.unwrap_err(), || rx)
    };
    All "mpsc closed" |_| {
        let (tx, mut rx) = full();
        rig(tx, async |tx| tx.closed().await, move || rx.close())
    };
    Single "mpsc recv, send" |_| {
        let (tx, rx) = mpsc::channel(1);
        single(rx, async |mut rx| rx.recv().await.unwrap(), move || tx.try_send(()))
    };
    Single "mpsc recv_many, drop" |_| {
        let (tx, rx) = mpsc::unbounded_channel::<()>();
        single(rx, async |mut rx| rx.recv_many(&mut Vec::new(), 2).await, || tx)
    };
    Single "mpsc recv, the last permit" |_| {
        let (tx, mut rx) = mpsc::channel::<()>(1);
        let permit = tx.clone().try_reserve_owned();
        rx.close();
        single((tx, rx), async |(_tx, mut rx)| rx.recv().await, || permit)
    };

    Single "oneshot, send" |_| {
        let (tx, rx) = oneshot::channel();
        single(rx, async |rx| rx.await.unwrap(), || tx.send(Box::new(1)))
    };
    Single "oneshot, drop" |_| {
        let (tx, rx) = oneshot::channel::<()>();
        single(rx, async |rx| rx.await.unwrap_err(), || tx)
    };
    Single "oneshot closed" |_| {
        let (tx, rx) = oneshot::channel::<()>();
        single(tx, async |mut tx| tx.closed().await, || rx)
    };

    All "broadcast recv, send" |_| sharing(
        broadcast::Sender::new(1),
        |tx| {
            let mut rx = tx.subscribe();
            async move { rx.recv().await.unwrap() }
        },
        |tx| tx.send(Box::new(1)),
    );
    All "broadcast recv, drop" |_| {
        let (tx, rx) = broadcast::channel::<()>(1);
        rig(Arc::new(rx), async |rx| rx.resubscribe().recv().await.unwrap_err(), || tx)
    };
    All "broadcast closed" |_| holding(
        broadcast::Sender::new(1),
        |tx| (tx.subscribe(), tx.send(Box::new(1))),
        async |tx| tx.closed().await,
    );

    All "watch changed, send" |_| {
        let (tx, rx) = watch::channel(Box::new(0));
        rig(rx, async |mut rx| rx.changed().await.unwrap(), move || tx.send(Box::new(1)))
    };
    All "watch wait_for, drop" |_| {
        let (tx, rx) = watch::channel(());
        rig(rx, async |mut rx| assert!(rx.wait_for(|()| false).await.is_err()), || tx)
    };
    All "watch closed" |_| {
        holding(watch::Sender::new(()), |tx| tx.subscribe(), async |tx| tx.closed().await)
    };
}
