//! A local task is polled and dropped on its own thread, wherever it is woken or aborted from.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::thread::{self, ThreadId};

use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, LocalSet, spawn_local, yield_now};

use crate::actor::{Actor, wait};
use crate::checks::ledger::Tracked;

/// Adds to a sum that only one thread may touch.
#[derive(Clone)]
struct Homebound {
    home: ThreadId,
    sum: Rc<Cell<u64>>,
    _tracked: Tracked,
}

impl Homebound {
    fn add(&self, amount: u64) {
        assert_eq!(thread::current().id(), self.home, "a local task has left its thread");
        self.sum.set(self.sum.get() + amount);
    }
}

impl Drop for Homebound {
    fn drop(&mut self) {
        self.add(0);
    }
}

pub async fn set(mut me: Actor) {
    let rounds = me.rounds();
    let (orders, mut inbox) = mpsc::channel::<Tracked>(2);
    let (victims, mut condemned) = mpsc::unbounded_channel::<AbortHandle>();
    let client = me.cast("client", |mut me| async move {
        for round in 0..rounds {
            me.digress().await;
            wait!(me, orders.send(Tracked::new(round))).unwrap();
            wait!(me, condemned.recv()).unwrap().abort();
        }
        rounds * (rounds - 1) / 2
    });
    let handle = Handle::current();
    let serve = move || {
        let (set, sum) = (LocalSet::new(), Rc::new(Cell::new(0)));
        let home = thread::current().id();
        let own = Homebound { home, sum: sum.clone(), _tracked: Tracked::new(0) };
        let left_behind = own.clone();
        set.spawn_local(async move { (pending::<()>().await, left_behind) });
        handle.block_on(set.run_until(async move {
            while let Some(order) = inbox.recv().await {
                let (worker, victim) = (own.clone(), own.clone());
                let worker = spawn_local(async move {
                    yield_now().await;
                    worker.add(order.get());
                });
                let victim = spawn_local(async move {
                    pending::<()>().await;
                    drop(victim);
                });
                // If the client dies with the handle, the task must be aborted all the same.
                let abort = victim.abort_handle();
                _ = victims.send(victim.abort_handle());
                let aborted = async {
                    victims.closed().await;
                    abort.abort();
                    pending().await
                };
                let end = tokio::select! { end = victim => end, end = aborted => end };
                assert!(end.unwrap_err().is_cancelled());
                worker.await.unwrap();
            }
        }));
        drop(set);
        assert_eq!(Rc::strong_count(&sum), 1, "a task outlives its set");
        sum.get()
    };
    let sum = me.on_thread(serve).await;
    assert!(me.join(client).await.is_none_or(|ordered| ordered == sum));
    me.note(format_args!("summed {sum}"));
}
