use std::collections::VecDeque;

use rt_task::Id;

use rt_task::Priority::Normal;

use super::ring::{KEPT_CAPACITY, MIN_CAPACITY};

use super::*;

fn task() -> Task {
    rt_task::spawn(async {}, drop::<Task>).0
}

fn id(task: Option<Task>) -> Option<Id> {
    task.map(|task| task.id())
}

fn ids(tasks: Vec<Task>) -> Vec<Id> {
    tasks.iter().map(Task::id).collect()
}

fn capacity(queues: &RunQueues) -> u64 {
    queues.rings[Lane::Ready as usize].buffer().1 as u64
}

/// Queues, and what their lane `Ready` should hold.
struct Checked<'a> {
    owner: Owner<&'a RunQueues>,
    line: VecDeque<Id>,
}

impl<'a> Checked<'a> {
    fn new(queues: &'a RunQueues) -> Self {
        Self { owner: Owner::claim(queues).unwrap(), line: VecDeque::new() }
    }

    fn push_to(&mut self, lane: Lane, count: u64) {
        for _ in 0..count {
            let task = task();
            self.line.push_back(task.id());
            self.owner.push(lane, task);
        }
    }

    fn push(&mut self, count: u64) {
        self.push_to(Lane::Ready, count);
    }

    fn pop(&mut self, count: u64) {
        for _ in 0..count {
            assert_eq!(id(self.owner.pop(Lane::Ready)), self.line.pop_front());
        }
    }
}

#[test]
fn random_operations_keep_the_order_of_a_plain_queue() {
    for stealable in [false, true] {
        let mut random = fastrand::Rng::with_seed(1);
        let queues = [RunQueues::new(stealable), RunQueues::new(stealable)];
        let [mut ours, mut theirs] = queues.each_ref().map(Checked::new);
        for _ in 0..1000 {
            let count = random.usize(..200);
            match random.u8(..7) {
                0 => ours.push(count as u64),
                1 => ours.pop(count as u64),
                2 => {
                    ours.push_to(Lane::Followers, count as u64);
                    ours.owner.take_from(&ours.owner, Lane::Followers, Lane::Ready, count);
                }
                3 if stealable => {
                    ours.owner.take_from(&theirs.owner, Lane::Ready, Lane::Ready, count);
                    ours.line.extend(theirs.line.drain(..count.min(theirs.line.len())));
                }
                3 => {
                    let places = [count, ours.line.len(), 1][count % 3];
                    ours.owner.bring_forward(Lane::Ready, places as u32);
                    if places < ours.line.len() {
                        ours.line.swap(0, places);
                    }
                }
                4 => {
                    for _ in 0..count % 8 {
                        assert_eq!(id(ours.owner.pop_newest(Lane::Ready)), ours.line.pop_back());
                    }
                }
                5 => {
                    let head = ours.owner.span(Lane::Ready).start;
                    assert!(ours.owner.pop_before(Lane::Ready, head).is_none());
                    assert_eq!(
                        id(ours.owner.pop_before(Lane::Ready, head + 1)),
                        ours.line.pop_front()
                    );
                }
                _ => std::mem::swap(&mut ours, &mut theirs),
            }
            assert_eq!([ours.owner.len(Lane::Ready), ours.owner.backlog()], [ours.line.len(); 2]);
        }
        for checked in [ours, theirs] {
            checked.owner.release();
            assert_eq!(ids(checked.owner.drain()), Vec::from(checked.line.clone()));
        }
    }
}

#[test]
fn queues_have_one_owner_at_a_time() {
    let queues = RunQueues::new(false);
    let claim = || Owner::claim(&queues);
    let first = claim().unwrap();
    assert!(first.is_held() && claim().is_none());
    first.release();
    let second = claim().unwrap();
    assert!(!first.reclaim() && !first.is_held());
    drop(first);
    assert!(claim().is_none());
    drop(second);
    assert!(claim().is_some());
}

#[test]
fn an_owner_that_comes_back_uses_the_buffer_that_its_successor_left() {
    let queues = RunQueues::new(false);
    let mut first = Checked::new(&queues);
    first.push(1);
    first.owner.release();
    let mut second = Checked { line: first.line.clone(), ..Checked::new(&queues) };
    second.push(3 * MIN_CAPACITY);
    first.line = second.line.clone();
    drop(second);
    assert!(first.owner.reclaim());
    first.pop(3 * MIN_CAPACITY + 2);
}

#[test]
fn shutdown_drains_every_lane_and_under_an_owner_only_if_thieves_may() {
    for stealable in [false, true] {
        let queues = RunQueues::new(stealable);
        let mut checked = Checked::new(&queues);
        Lane::ALL.into_iter().for_each(|lane| checked.push_to(lane, 2));
        let (expected, early) = (Vec::from(checked.line.clone()), ids(queues.drain()));
        drop(checked);
        assert_eq!(early.len(), if stealable { 2 * Lane::ALL.len() } else { 0 });
        assert_eq!([early, ids(queues.drain())].concat(), expected);
    }
}

#[test]
fn a_thief_makes_room_before_it_takes_its_victims_lock() {
    let (ours, theirs) = (RunQueues::new(true), RunQueues::new(true));
    let mut thief = Checked::new(&ours);
    thief.push(MIN_CAPACITY - 6);
    thief.owner.take_from(&theirs, Lane::Ready, Lane::Ready, 6);
    assert_eq!(capacity(&ours), MIN_CAPACITY);
    thief.owner.take_from(&theirs, Lane::Ready, Lane::Ready, 7);
    assert_eq!(capacity(&ours), 4 * MIN_CAPACITY);
    thief.pop(MIN_CAPACITY);
}

#[test]
fn a_ring_grows_with_the_backlog_and_a_large_one_is_given_back() {
    let queues = RunQueues::new(true);
    let mut checked = Checked::new(&queues);
    let mut after = |pushes, pops| {
        checked.push(pushes);
        checked.pop(pops);
        checked.owner.trim();
        capacity(&queues)
    };
    assert_eq!([after(0, 0), after(1, 1)], [0, MIN_CAPACITY]);
    let first = queues.rings[Lane::Ready as usize].buffer();
    for _ in 0..10 {
        after(25, 25);
        assert_eq!(queues.rings[Lane::Ready as usize].buffer(), first);
    }
    let modest = after(KEPT_CAPACITY / 4, 0);
    assert_eq!(after(0, KEPT_CAPACITY / 4), modest);
    let large = after(4 * KEPT_CAPACITY, 0);
    assert!((4 * KEPT_CAPACITY..=16 * KEPT_CAPACITY).contains(&large), "{large}");
    // It is kept while more than a sixteenth is in use.
    assert_eq!(after(0, 4 * KEPT_CAPACITY - large / 16 - 1), large);
    assert_eq!(after(0, 1), large / 8);
    assert!(after(0, large / 16) <= KEPT_CAPACITY);
}

#[test]
fn injected_wakes_and_spawns_each_keep_their_order() {
    let injection = Injection::default();
    let push = |arrival| {
        let task = task();
        (task.id(), injection.push(arrival, task)).0
    };
    let take = |arrival, most| {
        let mut tasks = Vec::new();
        injection.take((Normal, arrival), most, |task| tasks.push(task));
        (ids(tasks), injection.has((Normal, arrival)))
    };
    let [a, b, c] = [Arrival::Spawned, Arrival::Woken, Arrival::Spawned].map(push);
    assert_eq!(injection.len(Normal), 3);
    assert_eq!(take(Arrival::Woken, 9), (vec![b], false));
    assert!(!injection.is_empty());
    assert_eq!(
        [1, 9].map(|most| take(Arrival::Spawned, most)),
        [(vec![a], true), (vec![c], false)]
    );
    assert!(injection.is_empty());
}
