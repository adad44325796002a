//! Threads that are not the runtime's: they wake its tasks, spawn on it and block on it.
//! An operation is one answer, task or call.

use std::sync::{Arc, mpsc as std_mpsc};
use std::thread;

use harness::{Flavour, Row, Run, compute};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, oneshot, watch};
use tokio::task::spawn;

use crate::actor::{Actor, Call};
use crate::runtime::{build, in_task, in_thread, join, on_threads};

harness::subject!(|| vec![
    Row::new("threads/answers_to_1_task", |run| answers(run, 1, 0)),
    Row::new("threads/answers_to_100_tasks", |run| answers(run, 100, 0)),
    Row::new("threads/answers_of_20us_work", |run| answers(run, 16, 20)),
    Row::new("threads/calls_to_an_actor", |run| calls(run, 1)),
    Row::new("threads/calls_to_an_actor_from_4", |run| calls(run, 4)),
    Row::new("threads/spawn_from_4", spawners),
    Row::new("threads/block_on_from_4", block_on),
    Row::new("threads/watch_wakes_1000_tasks", watchers),
    Row::new("threads/mutex_shared_with_tasks", shared_mutex),
    Row::new("threads/two_runtimes", two_runtimes),
]);

const EACH: u64 = 200;

/// Tasks hand work to a thread and await its answer, as with a database or a compute pool.
fn answers(run: Run, tasks: u64, micros: u64) -> f64 {
    let (jobs, queue) = std_mpsc::channel::<Call>();
    thread::spawn(move || {
        queue.into_iter().for_each(|(n, reply)| reply.send(n + compute(micros)).unwrap());
    });
    let (tasks, work) = (run.size(tasks), compute(micros));
    let each = (EACH / tasks).max(20);
    let ask = move |jobs: std_mpsc::Sender<Call>| async move {
        for n in 0..each {
            let (reply, answer) = oneshot::channel();
            jobs.send((n, reply)).unwrap();
            assert_eq!(answer.await, Ok(n + work));
        }
        each
    };
    in_task(run, run.wall(move || join((0..tasks).map(|_| spawn(ask(jobs.clone()))).collect())))
}

/// Times `threads` threads that each `call` an actor with every number below [`EACH`].
fn callers(run: Run, threads: u64, call: fn(&Handle, &Actor, u64) -> u64) -> f64 {
    in_thread(run, async move |runtime| {
        let actor = Actor::start_on(&runtime);
        let calls = || (0..EACH).map(|n| assert_eq!(call(&runtime, &actor, n), n)).count() as u64;
        run.wall(|| async { on_threads(threads, calls) }).await
    })
}

/// A blocking client of an async library.
fn calls(run: Run, threads: u64) -> f64 {
    callers(run, threads, |_, actor, n| actor.blocking_call(n))
}

/// The same client, written with `Handle::block_on`.
fn block_on(run: Run) -> f64 {
    callers(run, 4, |runtime, actor, n| runtime.block_on(actor.call(n)))
}

fn spawners(run: Run) -> f64 {
    let tasks = run.size(2000);
    in_thread(run, async move |runtime| {
        let batch = || {
            let handles = (0..tasks).map(|_| runtime.spawn(async { 1 })).collect();
            futures::executor::block_on(join(handles))
        };
        run.wall(|| async { on_threads(4, batch) }).await
    })
}

/// A thread publishes a value, and waits until every task has seen it.
fn watchers(run: Run) -> f64 {
    let tasks = run.size(1000);
    in_thread(run, async move |runtime| {
        let (sender, receiver) = watch::channel(None::<std_mpsc::Sender<()>>);
        for mut receiver in std::iter::repeat_n(receiver, tasks as usize) {
            runtime.spawn(async move {
                while receiver.changed().await.is_ok() {
                    receiver.borrow_and_update().as_ref().unwrap().send(()).unwrap();
                }
            });
        }
        run.wall(|| async {
            let (seen, sightings) = std_mpsc::channel();
            sender.send(Some(seen)).unwrap();
            sightings.iter().take(tasks as usize).count() as u64
        })
        .await
    })
}

/// Four tasks and a thread take one lock.
fn shared_mutex(run: Run) -> f64 {
    let steps = run.size(2000);
    in_thread(run, async move |runtime| {
        run.wall(|| async {
            let mutex = Arc::new(Mutex::new(0));
            let count = |mutex: Arc<Mutex<u64>>| async move {
                for _ in 0..steps {
                    *mutex.lock().await += 1;
                }
                steps
            };
            let tasks = (0..4).map(|_| runtime.spawn(count(mutex.clone()))).collect();
            (0..steps).for_each(|_| *mutex.blocking_lock() += 1);
            let total = steps + join(tasks).await;
            assert_eq!(*mutex.lock().await, total);
            total
        })
        .await
    })
}

/// Tasks call an actor that lives on another runtime.
fn two_runtimes(run: Run) -> f64 {
    let other = build(run.on(Flavour::Workers(1)));
    let (actor, tasks) = (Actor::start_on(other.handle()), run.size(16));
    let client = |actor: Actor| async move {
        for n in 0..EACH {
            assert_eq!(actor.call(n).await, n);
        }
        EACH
    };
    let round = move || join((0..tasks).map(|_| spawn(client(actor.clone()))).collect());
    in_task(run, run.wall(round))
}
