//! Deadlocks and futurelocks are named, and what only looks like one is not.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rt::runtime::FindingKind::{self, CircularWait, Deadlock, Futurelock};
use rt::sync::{Barrier, CancellationToken, Mutex, Notify, RwLock, Semaphore, mpsc};
use rt::task::JoinSet;
use rt::time::{sleep, timeout};

use super::*;

struct World {
    locks: [Mutex<()>; 3],
    owned: [Arc<Mutex<()>>; 2],
    shared: RwLock<()>,
    permits: Arc<Semaphore>,
    /// For all of a case's tasks.
    met: Barrier,
    never: Notify,
}

/// Runs `tasks` copies of a body until they have settled, and checks the findings and their sizes.
macro_rules! case {
    ($name:ident: $tasks:literal => $expected:expr, |$world:ident, $me:pat_param| $body:block) => {
        #[test]
        fn $name() {
            everywhere(async |stage| {
                let world = Arc::new(World {
                    locks: Default::default(),
                    owned: Default::default(),
                    shared: RwLock::new(()),
                    permits: Arc::new(Semaphore::new($tasks)),
                    met: Barrier::new($tasks),
                    never: Notify::new(),
                });
                for me in 0..$tasks {
                    let ($world, $me): (_, usize) = (Arc::clone(&world), me);
                    stage.spawn(async move { _ = $body });
                }
                let expected: &[(FindingKind, usize)] = &$expected;
                let found = |dump: &Dump| {
                    Vec::from_iter(dump.findings().iter().map(|it| (it.kind, it.tasks.len())))
                };
                stage.dump_when(|dump| found(dump).len() >= expected.len()).await;
                for _ in 0..2 {
                    let dump = stage.dump().await;
                    assert_eq!(found(&dump), expected, "{stage:?}: {dump}");
                    let text = dump.to_string();
                    assert_eq!(
                        text.contains("\ndeadlock"),
                        expected.iter().any(|it| it.0 == Deadlock)
                    );
                    assert_eq!(
                        text.contains("\nfuturelock"),
                        expected.iter().any(|it| it.0 == Futurelock)
                    );
                }
            });
        }
    };
}

/// Takes lock `me`, and then the next of `count`.
async fn take_in_a_ring(world: &World, me: usize, count: usize) {
    let _first = world.locks[me].lock().await;
    world.met.wait().await;
    drop(world.locks[(me + 1) % count].lock().await);
}

case!(three_locks_in_a_ring: 3 => [(Deadlock, 3)], |world, me| { take_in_a_ring(&world, me, 3).await });

case!(one_lock_taken_twice: 1 => [(Deadlock, 1)], |world, me| { take_in_a_ring(&world, me, 1).await });

case!(those_behind_a_cycle_are_not_in_it: 5 => [(Deadlock, 2)], |world, me| {
    if me < 2 {
        take_in_a_ring(&world, me, 2).await;
    }
    world.met.wait().await;
    drop(world.locks[0].lock().await);
});

case!(a_holder_joins_a_task_that_wants_its_lock: 1 => [(Deadlock, 2)], |world, _| {
    let (_held, child) = (world.locks[0].lock().await, Arc::clone(&world));
    rt::spawn(async move { drop(child.locks[0].lock().await) }).await
});

case!(a_holder_joins_a_set_of_them: 1 => [(Deadlock, 2)], |world, _| {
    let _held = world.locks[0].lock().await;
    let children = [(); 3].map(|()| Arc::clone(&world));
    JoinSet::from_iter(children.map(|it| async move { drop(it.locks[0].lock().await) })).join_all().await
});

case!(a_reader_reads_again_behind_a_writer: 2 => [(Deadlock, 1)], |world, me| {
    let _first = if me == 0 { Some(world.shared.read().await) } else { None };
    world.met.wait().await;
    if me == 1 {
        drop(world.shared.write().await);
    }
    while world.shared.try_read().is_ok() {
        rt::task::yield_now().await;
    }
    drop(world.shared.read().await);
});

case!(each_holder_of_a_permit_wants_another: 3 => [(Deadlock, 1)], |world, _| {
    let _first = world.permits.acquire().await;
    world.met.wait().await;
    drop(world.permits.acquire().await);
});

case!(owned_guards_in_opposite_orders: 2 => [(Deadlock, 2)], |world, me| {
    let _first = Arc::clone(&world.owned[me]).lock_owned().await;
    world.met.wait().await;
    Arc::clone(&world.owned[1 - me]).lock_owned().await
});

case!(a_token_beside_a_cycle_does_not_hide_it: 2 => [(Deadlock, 2)], |world, me| {
    let token = CancellationToken::new();
    rt::select! { () = token.cancelled() => {}, () = take_in_a_ring(&world, me, 2) => {} }
});

case!(a_cycle_under_a_timeout_is_no_deadlock: 2 => [(CircularWait, 2)], |world, me| {
    timeout(NEVER, take_in_a_ring(&world, me, 2)).await
});

case!(a_slow_holder_is_healthy: 10 => [], |world, _| {
    let _held = world.locks[0].lock().await;
    sleep(NEVER).await;
});

case!(a_chain_that_ends_in_a_slow_holder_is_healthy: 3 => [], |world, me| {
    let _first = world.locks[me].lock().await;
    world.met.wait().await;
    if me < 2 { drop(world.locks[me + 1].lock().await) } else { world.never.notified().await }
});

case!(two_branches_of_one_task_may_contend: 1 => [], |world, _| {
    let branch = async || {
        let _held = world.locks[0].lock().await;
        world.never.notified().await;
    };
    rt::join!(branch(), branch())
});

case!(branches_of_two_tasks_may_contend_crosswise: 2 => [], |world, me| {
    let holder = async {
        let _held = world.locks[me].lock().await;
        world.never.notified().await;
    };
    let waiter = async {
        world.met.wait().await;
        drop(world.locks[1 - me].lock().await);
    };
    futures::future::join(holder, waiter).await
});

case!(a_holder_may_be_hidden_in_a_combinator: 1 => [], |world, _| {
    let mut hidden = FuturesUnordered::from_iter([async {
        let _held = world.locks[0].lock().await;
        world.never.notified().await;
    }]);
    drop(rt::join!(biased; hidden.next(), world.locks[0].lock()));
});

case!(owned_permits_and_guards_may_be_handed_on: 2 => [], |world, me| {
    for _ in 0..3 {
        let permit = if me == 0 { Some(Arc::clone(&world.permits).acquire_owned().await) } else { None };
        let guard = if me == 1 { Some(Arc::clone(&world.owned[0]).lock_owned().await) } else { None };
        rt::spawn(async move { (pending::<()>().await, permit, guard) });
    }
});

case!(branches_may_contend_on_one_line: 1 => [], |_world, _| {
    let (_sender, receiver) = mpsc::channel::<()>(1);
    let receiver = Mutex::new(receiver);
    let branch = async || receiver.lock().await.recv().await;
    futures::future::join(branch(), branch()).await
});

case!(branches_may_contend_inside_a_dependency: 1 => [], |world, _| {
    let branch = || client::request(&world.locks[0], &world.never);
    futures::future::join(branch(), branch()).await
});

case!(a_holder_that_yields_during_the_dump_is_healthy: 1 => [], |world, _| {
    let holder = async {
        let _held = world.locks[0].lock().await;
        loop {
            next_poll().await;
            rt::task::yield_now().await;
        }
    };
    futures::future::join(holder, world.locks[0].lock()).await
});

case!(the_permits_of_a_static_may_be_handed_on: 1 => [], |_world, _| {
    static PERMITS: Semaphore = Semaphore::const_new(2);
    for _ in 0..3 {
        let permit = PERMITS.acquire().await;
        rt::spawn(async move { (pending::<()>().await, permit) });
    }
});

case!(static_locks_in_opposite_orders: 2 => [(Deadlock, 2)], |world, me| {
    static LOCKS: [Mutex<()>; 2] = [const { Mutex::const_new(()) }; 2];
    let _first = LOCKS[me].lock().await;
    world.met.wait().await;
    LOCKS[1 - me].lock().await
});

case!(one_free_holder_of_a_permit_is_enough: 3 => [], |world, me| {
    let _first = world.permits.acquire().await;
    world.met.wait().await;
    if me == 2 { sleep(NEVER).await } else { drop(world.permits.acquire().await) }
});

case!(a_lock_granted_to_the_loser_of_a_select: 2 => [(Futurelock, 2)], |world, me| {
    let mut loser = pin!(world.locks[0].lock());
    if me == 0 {
        let _held = world.locks[0].lock().await;
        rt::select! { biased; _ = &mut loser => unreachable!(), () = async {} => {} }
    }
    world.met.wait().await;
    drop(world.locks[0].lock().await);
});

case!(a_permit_granted_inside_a_stream_that_is_not_read: 1 => [(Futurelock, 1)], |world, _| {
    let held = world.permits.acquire().await;
    let mut unread = FuturesUnordered::from_iter([world.permits.acquire()]);
    rt::select! { biased; _ = unread.next() => unreachable!(), () = async {} => drop(held) }
    world.never.notified().await;
});

/// Leaves the room in a channel with a send that is not polled, and perhaps sends again.
async fn abandon_a_send(world: &World, sends_again: bool) {
    let (sender, mut receiver) = mpsc::channel(1);
    sender.try_send(1).unwrap();
    let mut loser = pin!(sender.send(2));
    rt::select! { biased; _ = &mut loser => unreachable!(), () = async {} => {} }
    receiver.recv().await;
    if sends_again { _ = sender.send(3).await } else { world.never.notified().await }
}

case!(room_granted_to_the_loser_of_a_select: 1 => [(Futurelock, 1)], |world, _| { abandon_a_send(&world, true).await });

case!(such_room_harms_nobody_if_none_waits: 1 => [], |world, _| { abandon_a_send(&world, false).await });

#[test]
fn busy_contention_is_never_a_finding() {
    let runtime = Stage::Workers.runtime();
    let shared = Arc::new(([Mutex::new(()), Mutex::new(())], Semaphore::new(3)));
    let (sender, mut receiver) = mpsc::channel(1);
    runtime.spawn(async move { while receiver.recv().await.is_some() {} });
    for number in 0..24 {
        let (shared, sender) = (Arc::clone(&shared), sender.clone());
        runtime.spawn(async move {
            let step = async || {
                let _held = (shared.1.acquire().await, shared.0[number % 2].lock().await);
                let child = Arc::clone(&shared);
                rt::spawn(async move { number % 2 == 0 && child.0[1].try_lock().is_ok() })
                    .await
                    .unwrap();
                sender.send(()).await
            };
            while FuturesUnordered::from_iter([step(), step()]).all(async |sent| sent.is_ok()).await
            {
                _ = step().await;
            }
        });
    }
    let mut with_holders = 0;
    while with_holders < 30 {
        let dump = runtime.handle().dump();
        assert!(dump.findings().is_empty(), "{dump}");
        let mut waits = dump.tasks().iter().flat_map(|task| &task.waits);
        with_holders += usize::from(waits.any(|wait| !wait.holders.is_empty()));
    }
}

#[test]
fn a_chain_of_many_joins_needs_no_deep_stack() {
    Stage::Workers.runtime().block_on(async {
        let lock = Arc::new(Mutex::new(()));
        let wanted = Arc::clone(&lock);
        rt::spawn(async move {
            let _held = lock.lock().await;
            let first = rt::spawn(async move { drop(wanted.lock().await) });
            (0..3000).fold(first, |last, _| rt::spawn(async { last.await.unwrap() })).await
        });
        let dump = Stage::Workers.dump_when(|dump| !dump.findings().is_empty()).await;
        assert_eq!(dump.findings()[0].tasks.len(), 3002);
        assert!(dump.to_string().lines().count() < 100);
    });
}

case!(a_holder_on_the_line_of_its_join: 1 => [], |w, _| {
    #[rustfmt::skip]
    let _ = rt::join!(async { let _held = w.locks[0].lock().await; w.never.notified().await }, w.locks[0].lock());
});

case!(a_holder_that_sleeps_on_the_line_of_its_join: 1 => [], |w, _| {
    #[rustfmt::skip]
    let _ = rt::join!(async { let _held = w.locks[0].lock().await; sleep(NEVER).await }, w.locks[0].lock());
});

#[test]
fn a_cycle_is_found_through_a_task_that_is_itself_a_timeout() {
    keep_symbols();
    Stage::Workers.runtime().block_on(async {
        let lock = Mutex::new(());
        rt::spawn(timeout(NEVER, async move { drop((lock.lock().await, lock.lock().await)) }));
        let dump = Stage::Workers.dump_when(|dump| !dump.findings().is_empty()).await;
        assert_eq!(dump.findings()[0].kind, CircularWait);
    });
}
