//! The runtimes and threads of one program, from its start to its last check.

mod host;
mod outsider;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::actor::Actor;
use crate::checks::census::Census;
use crate::checks::{ledger, roster, watchdog};
use crate::plan::{Ending, Ingredient, Plan};
use crate::scenes;

pub use host::Host;
pub use outsider::Outsider;

type Errand = Box<dyn FnOnce() + Send>;

pub struct Stage {
    pub plan: Plan,
    pub hosts: Vec<Host>,
    pub outsider: Outsider,
    steps: AtomicU64,
    threads: Mutex<Vec<thread::JoinHandle<()>>>,
    last_checks: Mutex<Vec<Errand>>,
}

pub fn perform(plan: Plan, before: Census) {
    let (hosts, owners): (_, Vec<_>) = plan.runtimes.iter().map(Host::start).unzip();
    let (outsider, outside) = Outsider::start();
    let endings_wait = plan.runtimes.iter().all(|runtime| runtime.ending == Ending::Drop);
    let (steps, threads, last_checks) = Default::default();
    let stage = Arc::new(Stage { plan, hosts, outsider, steps, threads, last_checks });

    drop(Actor::first(stage.clone()).cast("play", scenes::play));
    // Before the shutdown, which would release an actor whose wake-up was lost.
    watchdog::wait_for("the actors to end", roster::is_empty);
    if !stage.plan.has(Ingredient::Lingerers) {
        watchdog::wait_for("the other tasks to end", || !stage.hosts.iter().any(Host::has_tasks));
    }

    watchdog::expect("the runtimes to shut down");
    stage.hosts.iter().for_each(Host::shut_down);
    owners.into_iter().for_each(|owner| owner.join().unwrap());
    watchdog::expect("the plain threads to end");
    while let Some(thread) = { stage.threads.lock().unwrap().pop() } {
        thread.join().unwrap();
    }
    stage.outsider.dismiss();
    outside.join().unwrap();
    // While the handles still exist: they must keep no future alive.
    if endings_wait {
        ledger::assert_all_dropped();
    }

    let last_checks = std::mem::take(&mut *stage.last_checks.lock().unwrap());
    drop(stage);
    before.await_threads();
    last_checks.into_iter().for_each(|check| check());
}

impl Stage {
    /// Counts a step of some actor, which may be a runtime's cue to shut down.
    pub fn step(&self) {
        watchdog::progress();
        let step = Some(self.steps.fetch_add(1, Relaxed) + 1);
        self.hosts.iter().filter(|host| host.plan.last_step == step).for_each(Host::shut_down);
    }

    pub fn is_shutting_down(&self) -> bool {
        self.hosts.iter().any(Host::is_shutting_down)
    }

    pub fn spawn_thread(&self, body: impl FnOnce() + Send + 'static) {
        // Locked first, so that the thread is listed before it can end the program.
        self.threads.lock().unwrap().push(thread::spawn(body));
    }

    /// Runs `check` once every runtime has gone.
    pub fn check_last(&self, check: impl FnOnce() + Send + 'static) {
        self.last_checks.lock().unwrap().push(Box::new(check));
    }
}
