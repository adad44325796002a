//! Stealing. Loom reports a task that is leaked, or that is touched by two threads unordered.

use std::sync::Arc;

use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::{model, thread};
use rt_task::{Id, Task};

use crate::queue::Lane::{Followers, Ready};
use crate::queue::{Arrival, Injection, Lane, Owner, RunQueues};
use crate::scheduler::hand_off::HandOff;

fn task() -> Task {
    rt_task::spawn(async {}, drop::<Task>).0
}

fn take_all(owner: &Owner<&RunQueues>) -> Vec<Id> {
    let tasks = Lane::ALL.into_iter().flat_map(|lane| std::iter::from_fn(move || owner.pop(lane)));
    tasks.map(|task| task.id()).collect()
}

fn thief(victim: &Arc<RunQueues>) -> thread::JoinHandle<Vec<Id>> {
    let victim = Arc::clone(victim);
    thread::spawn(move || {
        let own = RunQueues::new(true);
        let owner = Owner::claim(&own).unwrap();
        owner.take_from(&victim, Ready, Ready, 2);
        take_all(&owner)
    })
}

/// Runs `work` as the owner beside some thieves. It notes each task that it makes, and each that it
/// takes; every task must be taken exactly once.
fn against_thieves(
    thieves: usize,
    work: fn(&Owner<&RunQueues>, &mut dyn FnMut() -> Task) -> Vec<Id>,
) {
    model(move || {
        let queue = Arc::new(RunQueues::new(true));
        let owner = Owner::claim(&*queue).unwrap();
        let thieves: Vec<_> = (0..thieves).map(|_| thief(&queue)).collect();
        let mut made = Vec::new();
        let mut taken = work(&owner, &mut || {
            let task = task();
            made.push(task.id());
            task
        });
        taken.extend(take_all(&owner));
        taken.extend(thieves.into_iter().flat_map(|thief| thief.join().unwrap()));
        taken.sort();
        assert_eq!(taken, made);
    });
}

#[test]
fn a_thief_races_with_the_ring_growing() {
    against_thieves(1, |owner, task| {
        (0..3).for_each(|_| owner.push(Ready, task()));
        Vec::new()
    });
}

#[test]
fn a_thief_races_with_the_ring_wrapping() {
    against_thieves(1, |owner, task| {
        let round = |_| {
            owner.push(Ready, task());
            owner.pop(Ready).map(|task| task.id())
        };
        (0..3).filter_map(round).collect()
    });
}

#[test]
fn a_thief_races_with_the_ring_shrinking() {
    against_thieves(1, |owner, task| {
        owner.take_from(&RunQueues::new(true), Ready, Ready, 8);
        owner.push(Ready, task());
        owner.trim();
        owner.push(Ready, task());
        Vec::new()
    });
}

#[test]
fn two_workers_steal_from_each_other() {
    model(|| {
        let queues = Arc::new([RunQueues::new(true), RunQueues::new(true)]);
        let work = |own: usize, queues: &[RunQueues; 2]| {
            let owner = Owner::claim(&queues[own]).unwrap();
            (0..2).for_each(|_| owner.push(Ready, task()));
            owner.take_from(&queues[1 - own], Ready, Ready, 1);
            take_all(&owner).len()
        };
        let theirs = Arc::clone(&queues);
        let other = thread::spawn(move || work(1, &theirs));
        assert_eq!(work(0, &queues) + other.join().unwrap(), 4);
    });
}

#[test]
fn shutdown_drains_a_queue_as_its_owner_uses_it_and_leaves() {
    model(|| {
        let queue = Arc::new(RunQueues::new(true));
        let (owner, theirs) = (Owner::claim(&*queue).unwrap(), Arc::clone(&queue));
        let finisher = thread::spawn(move || theirs.drain().len());
        owner.push(Followers, task());
        (0..2).for_each(|_| owner.push(Ready, task()));
        let taken = owner.pop(Ready).iter().count();
        drop(owner);
        assert_eq!(taken + finisher.join().unwrap() + queue.drain().len(), 3);
    });
}

#[test]
fn two_thieves_race_with_each_other() {
    against_thieves(2, |owner, task| {
        owner.push(Ready, task());
        Vec::new()
    });
}

#[test]
fn a_released_queue_has_one_owner_who_sees_its_tasks() {
    model(|| {
        let queue = Arc::new(RunQueues::new(false));
        let (owner, shared) = (Owner::claim(&*queue).unwrap(), Arc::clone(&queue));
        let successor = thread::spawn(move || shared.drain().len());
        owner.push(Ready, task());
        owner.push(Followers, task());
        owner.release();
        let kept = if owner.reclaim() { take_all(&owner).len() } else { 0 };
        assert_eq!(kept + successor.join().unwrap(), 2);
    });
}

/// A flag stands for the queue, as loom never lets an attempt to claim that read a stale value.
#[test]
fn a_thread_that_is_on_its_way_sees_a_release_that_started_no_other() {
    model(|| {
        let shared = Arc::new((AtomicBool::new(false), HandOff::default()));
        let theirs = Arc::clone(&shared);
        assert!(shared.1.request());
        let successor = thread::spawn(move || (theirs.1.arrive(), theirs.0.load(Relaxed)).1);
        shared.0.store(true, Relaxed);
        let starts_another = shared.1.request();
        assert!(successor.join().unwrap() || starts_another);
    });
}

#[test]
fn a_thief_races_with_the_newest_task_being_taken_and_replaced() {
    against_thieves(1, |owner, task| {
        (0..2).for_each(|_| owner.push(Ready, task()));
        let newest = owner.pop_newest(Ready);
        owner.push(Ready, task());
        newest.iter().map(Task::id).collect()
    });
}

#[test]
fn a_thief_races_with_moves_into_its_lane_and_out_of_it() {
    against_thieves(1, |owner, task| {
        (0..2).for_each(|_| owner.push(Followers, task()));
        owner.take_from(owner, Followers, Ready, 2);
        owner.take_from(owner, Ready, Followers, 2);
        Vec::new()
    });
}

#[test]
fn an_injected_task_is_taken_or_still_announced() {
    model(|| {
        let injection = Arc::new(Injection::default());
        injection.push(Arrival::Woken, task());
        let theirs = Arc::clone(&injection);
        let injector = thread::spawn(move || theirs.push(Arrival::Woken, task()));
        let mut taken = Vec::new();
        injection.take((Default::default(), Arrival::Woken), 2, |task| taken.push(task));
        injector.join().unwrap();
        assert_eq!(injection.has((Default::default(), Arrival::Woken)), taken.len() == 1);
    });
}
