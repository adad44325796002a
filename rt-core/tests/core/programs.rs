//! Programs that break runtimes, each tried with everything that runs or holds tasks.

use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake};
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use futures::executor::block_on;
use futures::future::join;
use rt_core::{
    Builder, Handle, JoinSet, LocalRuntime, LocalSet, Runtime, block_in_place, spawn,
    spawn_blocking, spawn_local, yield_now,
};

use crate::probes::*;

#[test]
fn a_child_runs_or_is_dropped_while_its_parent_blocks_a_thread() {
    /// Each waits until its child has dropped the sender.
    async fn parent(way: usize) {
        let ((sender, receiver), mut set) = (mpsc::channel::<()>(), JoinSet::new());
        let polled = Counter::default();
        run_tiny_polls().await;
        match way {
            0 => drop(spawn(async { drop(sender) })),
            1 => drop(set.spawn(async { drop(sender) })),
            2 => drop(spawn_blocking(|| drop(sender))),
            3 => spawn(hold(sender)).abort(),
            _ => {
                set.spawn(hold_and_tell(sender, polled.clone()));
                yield_until(|| polled.get() == 1).await;
                drop(set);
            }
        }
        assert_eq!(receiver.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    }
    let runtime = workers(2);
    for way in 0..5 {
        in_task(&runtime, parent(way));
        runtime.block_on(parent(way));
        LocalSet::new().block_on(&runtime, async { spawn_local(parent(way)).await.unwrap() });
        in_task(
            &runtime,
            async move { block_in_place(|| Handle::current().block_on(parent(way))) },
        );
    }
}

#[test]
fn an_endless_chain_of_spawns_starves_neither_a_task_nor_block_on() {
    fn chain(spawner: Spawner) {
        spawner.spawn(async move { chain(spawner) });
    }
    for stage in all_stages() {
        let spawner = stage.spawner();
        let parent = async move { (spawner.spawn(async { 1 }), chain(spawner)).0.await };
        stage.block_on(async {
            assert_eq!(spawner.spawn(parent).await.unwrap().unwrap(), 1);
            assert_eq!(spawn_blocking(|| spawn(async { 2 })).await.unwrap().await.unwrap(), 2);
        });
    }
}

#[test]
fn a_local_future_and_its_output_are_dropped_at_home_whoever_lets_go_last() {
    for stage in local_stages() {
        let (here, at_home) = (thread::current().id(), Counter::default());
        let local = || {
            let at_home = at_home.clone();
            let check = move || (thread::current().id() == here).then(|| at_home.bump()).unwrap();
            Rc::new(OnDrop(Some(check)))
        };
        let elsewhere = |run: Box<dyn FnOnce() + Send>| thread::spawn(run).join().unwrap();
        let [kept] = stage.block_on(async {
            for started in [false, true] {
                let (mut set, task) = (JoinSet::new(), spawn_local(hold(local())));
                set.spawn_local(hold(local()));
                let (output, (go, gone)) = (local(), oneshot::channel::<()>());
                let detached = spawn_local(async { (gone.await, output) }).abort_handle();
                if started {
                    yield_now().await;
                }
                elsewhere(Box::new(move || drop((set, task.abort(), task, go, detached))));
            }
            yield_until(|| at_home.get() == 6).await;
            [spawn_local(hold(local()))]
        });
        match stage {
            Stage::Local(runtime) => runtime.shutdown_background(),
            other => drop(other),
        }
        assert_eq!(at_home.get(), 7);
        elsewhere(Box::new(|| assert!(block_on(kept).unwrap_err().is_cancelled())));
    }
}

#[test]
fn an_output_whose_destructor_panics_harms_nobody_who_discards_it() {
    for stage in all_stages() {
        let spawner = stage.spawner();
        stage.block_on(async {
            for (way, is_job) in (0..4).flat_map(|way| [(way, false), (way, true)]) {
                let start =
                    || if is_job { spawn_blocking(bomb) } else { spawner.spawn(async { bomb() }) };
                let tasks = [start(), start()];
                yield_until(|| tasks.iter().all(|task| task.is_finished())).await;
                let mut set = JoinSet::new();
                if way == 0 {
                    drop(tasks);
                } else {
                    drop(tasks.map(|task| set.insert(task)));
                }
                match way {
                    1 => set.detach_all(),
                    2 => set.shutdown().await,
                    _ => drop(set),
                }
            }
            assert_eq!(spawner.spawn(async { 1 }).await.unwrap(), 1);
            // These two go off as the stage is dropped.
            drop([(); 2].map(|()| spawner.spawn(hold(bomb()))));
        });
    }
}

#[test]
fn a_destructor_may_wake_or_abort_a_task_whose_destructor_takes_the_lock_it_holds() {
    type Nudge = Box<dyn FnOnce() + Send>;
    for (way, stage) in (0..3).flat_map(|way| all_stages().map(move |stage| (way, stage))) {
        // Each takes the other's nudge from under the lock.
        let (nudges, polled) = (Arc::new(Mutex::new([None::<Nudge>, None])), Counter::default());
        stage.block_on(async {
            for own in 0..2 {
                let (lock, (wake, woken)) = (Arc::clone(&nudges), oneshot::channel::<()>());
                let guard = OnDrop(Some(move || lock.lock().unwrap()[1 - own].take().unwrap()()));
                let task = stage.spawner().spawn(join(woken, hold_and_tell(guard, polled.clone())));
                nudges.lock().unwrap()[own] = Some(Box::new(move || match way {
                    0 => drop(wake),
                    1 => task.abort(),
                    _ => drop(JoinSet::new().insert(task)),
                }));
            }
            yield_until(|| polled.get() == 2).await;
        });
        drop(stage);
        assert!(nudges.lock().unwrap().iter().all(Option::is_none));
    }
}

/// Drops the runtime, if that has been put here, wherever it is called or woken.
#[derive(Default)]
struct LastOwner(Mutex<Option<Runtime>>);

impl Wake for LastOwner {
    fn wake(self: Arc<Self>) {
        let runtime = self.0.lock().unwrap().take();
        drop(runtime);
    }
}

#[test]
fn a_runtime_can_be_dropped_anywhere_inside_itself() {
    type Place = fn(&Handle, Arc<LastOwner>);
    let anywhere: [Place; 3] = [
        |handle, owner| block_on(handle.spawn_blocking(|| owner.wake())).unwrap(),
        |handle, owner| handle.block_on(async { owner.wake() }),
        |handle, owner| {
            let task = async { spawn_local(async { owner.wake() }).await.unwrap() };
            handle.block_on(LocalSet::new().run_until(task));
        },
    ];
    let on_a_worker: [Place; 5] = [
        |handle, owner| block_on(handle.spawn(async { owner.wake() })).unwrap(),
        |handle, owner| block_on(handle.spawn(async { block_in_place(|| owner.wake()) })).unwrap(),
        |handle, owner| handle.spawn(hold(OnDrop(Some(|| owner.wake())))).abort(),
        |handle, owner| drop(handle.spawn(async { OnDrop(Some(|| owner.wake())) })),
        |handle, owner| {
            let mut task = handle.spawn(hold(()));
            assert!(pin!(&mut task).poll(&mut Context::from_waker(&owner.into())).is_pending());
            task.abort();
            wait_until(|| task.is_finished());
        },
    ];
    let ends = |runtime: Runtime, owner: Arc<LastOwner>, place: Place| {
        let (handle, other) = (runtime.handle().clone(), runtime.spawn(hold(())));
        *owner.0.lock().unwrap() = Some(runtime);
        place(&handle, owner);
        assert!(block_on(other).unwrap_err().is_cancelled());
        let alive = handle.downgrade();
        drop(handle);
        wait_until(|| alive.upgrade().is_none());
    };
    for place in anywhere {
        all_runtimes().into_iter().for_each(|runtime| ends(runtime, Arc::default(), place));
    }
    for place in on_a_worker {
        [1, 3].into_iter().for_each(|count| ends(workers(count), Arc::default(), place));
    }

    type Hook = fn(&mut Builder, Box<dyn Fn() + Send + Sync>) -> &mut Builder;
    let hooks: [Hook; 5] = [
        Builder::on_thread_start,
        Builder::on_thread_stop,
        Builder::on_thread_park,
        Builder::on_thread_unpark,
        |builder, hook| builder.on_stall(Duration::from_micros(1), move |_| hook()),
    ];
    for install in hooks {
        let (owner, mut builder) = (Arc::<LastOwner>::default(), Builder::new_multi_thread());
        let theirs = Arc::clone(&owner);
        builder.worker_threads(1).thread_keep_alive(Duration::ZERO);
        install(&mut builder, Box::new(move || Arc::clone(&theirs).wake()));
        ends(builder.build().unwrap(), owner, |handle, owner| {
            wait_until(|| {
                let nap = async { thread::sleep(Duration::from_millis(1)) };
                drop((block_on(handle.spawn(nap)), block_on(handle.spawn_blocking(|| ()))));
                owner.0.lock().unwrap().is_none()
            });
        });
    }
}

#[test]
fn a_set_or_a_runtime_inside_a_task_is_dropped_with_it() {
    let (runtime, drops) = (LocalRuntime::new().unwrap(), Counter::default());
    let (inner, set) = (LocalRuntime::new().unwrap(), LocalSet::new());
    inner.spawn_local(hold(drops.on_drop()));
    set.spawn_local(hold(drops.on_drop()));
    runtime.spawn_local(join(set, hold(inner)));
    runtime.block_on(yield_now());
    drop(runtime);
    assert_eq!(drops.get(), 2);
}
