//! Stealing. Loom reports a task that is leaked, or that is touched by two threads unordered.

use std::sync::Arc;

use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::{model, thread};
use rt_task::{Id, Task};

use crate::scheduler::queue::{Owner, RunQueue};
use crate::scheduler::relief::Relief;

fn task() -> Task {
    rt_task::spawn(async {}, drop::<Task>).0
}

fn take_all(owner: &Owner<'_>) -> Vec<Id> {
    let tasks = owner.take_slot().into_iter().chain(std::iter::from_fn(|| owner.pop()));
    tasks.map(|task| task.id()).collect()
}

fn thief(victim: &Arc<RunQueue>) -> thread::JoinHandle<Vec<Id>> {
    let victim = Arc::clone(victim);
    thread::spawn(move || {
        let own = RunQueue::new(true);
        let owner = own.claim().unwrap();
        owner.steal_from(&victim, 2);
        victim.steal_slot().into_iter().for_each(|task| owner.push(task));
        take_all(&owner)
    })
}

/// Runs `work` as the owner beside some thieves. It notes each task that it makes, and each that it
/// takes; every task must be taken exactly once.
fn against_thieves(thieves: usize, work: fn(&Owner<'_>, &mut dyn FnMut() -> Task) -> Vec<Id>) {
    model(move || {
        let queue = Arc::new(RunQueue::new(true));
        let owner = queue.claim().unwrap();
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
        (0..3).for_each(|_| owner.push(task()));
        Vec::new()
    });
}

#[test]
fn a_thief_races_with_the_ring_wrapping() {
    against_thieves(1, |owner, task| {
        let round = |_| {
            owner.push(task());
            owner.pop().map(|task| task.id())
        };
        (0..3).filter_map(round).collect()
    });
}

#[test]
fn a_thief_races_with_the_ring_shrinking() {
    against_thieves(1, |owner, task| {
        owner.steal_from(&RunQueue::new(true), 8);
        owner.push(task());
        owner.trim();
        owner.push(task());
        Vec::new()
    });
}

#[test]
fn two_workers_steal_from_each_other() {
    model(|| {
        let queues = Arc::new([RunQueue::new(true), RunQueue::new(true)]);
        let work = |own: usize, queues: &[RunQueue; 2]| {
            let owner = queues[own].claim().unwrap();
            (0..2).for_each(|_| owner.push(task()));
            owner.steal_from(&queues[1 - own], 1);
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
        let queue = Arc::new(RunQueue::new(true));
        let (owner, theirs) = (queue.claim().unwrap(), Arc::clone(&queue));
        let finisher = thread::spawn(move || theirs.drain().len());
        assert!(owner.fill_slot(task()).is_none());
        (0..2).for_each(|_| owner.push(task()));
        let taken = owner.pop().iter().count();
        drop(owner);
        assert_eq!(taken + finisher.join().unwrap() + queue.drain().len(), 3);
    });
}

#[test]
fn a_rescuer_races_with_the_slot_changing_tenants() {
    against_thieves(1, |owner, task| {
        (0..2).filter_map(|_| owner.fill_slot(task())).map(|task| task.id()).collect()
    });
}

#[test]
fn a_thief_races_with_a_secluded_owner() {
    against_thieves(1, |owner, task| {
        owner.set_secluded(true);
        owner.push(task());
        owner.fill_slot(task()).map(|task| task.id()).into_iter().collect()
    });
}

#[test]
fn a_thief_races_with_the_end_of_a_seclusion() {
    against_thieves(1, |owner, task| {
        owner.set_secluded(true);
        (0..2).for_each(|_| owner.push(task()));
        let first = owner.pop();
        owner.set_secluded(false);
        first.map(|task| task.id()).into_iter().collect()
    });
}

#[test]
fn a_thief_races_with_the_newest_task_being_taken_and_replaced() {
    fn replace_newest(owner: &Owner<'_>, task: &mut dyn FnMut() -> Task) -> Vec<Id> {
        owner.push(task());
        let newest = owner.pop_newest();
        owner.push(task());
        newest.map(|task| task.id()).into_iter().collect()
    }
    against_thieves(1, replace_newest);
    against_thieves(1, |owner, task| {
        owner.set_secluded(true);
        replace_newest(owner, task)
    });
}

#[test]
fn two_thieves_race_with_each_other() {
    against_thieves(2, |owner, task| {
        owner.push(task());
        Vec::new()
    });
}

#[test]
fn a_released_queue_has_one_owner_who_sees_its_tasks() {
    model(|| {
        let queue = Arc::new(RunQueue::new(false));
        let (owner, shared) = (queue.claim().unwrap(), Arc::clone(&queue));
        let successor = thread::spawn(move || shared.drain().len());
        owner.push(task());
        assert!(owner.fill_slot(task()).is_none());
        owner.release();
        let kept = if owner.reclaim() { take_all(&owner).len() } else { 0 };
        assert_eq!(kept + successor.join().unwrap(), 2);
    });
}

/// A flag stands for the queue, as loom never lets an attempt to claim that read a stale value.
#[test]
fn a_thread_that_is_on_its_way_sees_a_release_that_started_no_other() {
    model(|| {
        let shared = Arc::new((AtomicBool::new(false), Relief::default()));
        let theirs = Arc::clone(&shared);
        assert!(shared.1.request());
        let relief = thread::spawn(move || (theirs.1.arrive(), theirs.0.load(Relaxed)).1);
        shared.0.store(true, Relaxed);
        let starts_another = shared.1.request();
        assert!(relief.join().unwrap() || starts_another);
    });
}
