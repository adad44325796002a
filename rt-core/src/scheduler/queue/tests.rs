use std::collections::VecDeque;

use rt_task::Id;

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

fn capacity(queue: &RunQueue) -> u64 {
    queue.ring.lock().len() as u64
}

/// A queue, and what it should hold.
struct Checked<'a> {
    owner: Owner<'a>,
    line: VecDeque<Id>,
    slot: Option<Id>,
}

impl<'a> Checked<'a> {
    fn new(queue: &'a RunQueue) -> Self {
        Self { owner: queue.claim().unwrap(), line: VecDeque::new(), slot: None }
    }

    fn push(&mut self, count: u64) {
        for _ in 0..count {
            let task = task();
            self.line.push_back(task.id());
            self.owner.push(task);
        }
    }

    fn pop(&mut self, count: u64) {
        for _ in 0..count {
            assert_eq!(id(self.owner.pop()), self.line.pop_front());
        }
    }

    fn fill_slot(&mut self) {
        let task = task();
        let tenant = self.slot.replace(task.id());
        assert_eq!(id(self.owner.fill_slot(task)), tenant);
    }

    fn contents(&self) -> Vec<Id> {
        self.slot.into_iter().chain(self.line.iter().copied()).collect()
    }
}

#[test]
fn random_operations_keep_the_order_of_a_plain_queue() {
    for stealable in [false, true] {
        let mut random = fastrand::Rng::with_seed(1);
        let queues = [RunQueue::new(stealable), RunQueue::new(stealable)];
        let [mut ours, mut theirs] = queues.each_ref().map(Checked::new);
        for _ in 0..1000 {
            let count = random.usize(..200);
            match random.u8(..9) {
                0 => ours.push(count as u64),
                1 => ours.pop(count as u64),
                2 => ours.fill_slot(),
                3 => assert_eq!(id(ours.owner.take_slot()), ours.slot.take()),
                4 if stealable => {
                    ours.owner.steal_from(theirs.owner.queue, count);
                    ours.line.extend(theirs.line.drain(..count.min(theirs.line.len())));
                }
                5 if stealable => assert_eq!(id(ours.owner.queue.steal_slot()), ours.slot.take()),
                4 | 5 => {
                    let places = [count, ours.line.len(), 1][count % 3];
                    ours.owner.bring_forward(places as u32);
                    if places < ours.line.len() {
                        ours.line.swap(0, places);
                    }
                }
                6 => {
                    for _ in 0..count % 8 {
                        let end = ours.owner.end() - u64::from(!ours.line.is_empty());
                        assert_eq!(id(ours.owner.pop_newest()), ours.line.pop_back());
                        assert_eq!(ours.owner.end(), end);
                    }
                }
                7 if stealable => ours.owner.set_secluded(count < 50),
                _ => std::mem::swap(&mut ours, &mut theirs),
            }
            let queue = ours.owner.queue;
            assert_eq!(queue.len(), ours.line.len());
            assert_eq!(queue.slot_is_filled(), ours.slot.is_some());
        }
        for checked in [ours, theirs] {
            checked.owner.release();
            assert_eq!(ids(checked.owner.queue.drain()), checked.contents());
        }
    }
}

#[test]
fn a_queue_has_one_owner_at_a_time() {
    let queue = RunQueue::new(false);
    let first = queue.claim().unwrap();
    assert!(first.is_held() && queue.claim().is_none());
    first.release();
    let second = queue.claim().unwrap();
    assert!(!first.reclaim() && !first.is_held());
    drop(first);
    assert!(queue.claim().is_none());
    drop(second);
    assert!(queue.claim().is_some());
}

#[test]
fn an_owner_that_comes_back_uses_the_ring_that_its_successor_left() {
    let queue = RunQueue::new(false);
    let mut first = Checked::new(&queue);
    first.push(1);
    first.owner.release();
    let mut second = Checked { line: first.line.clone(), ..Checked::new(&queue) };
    second.push(3 * MIN_CAPACITY);
    first.line = second.line.clone();
    drop(second);
    assert!(first.owner.reclaim());
    first.pop(3 * MIN_CAPACITY + 2);
}

#[test]
fn shutdown_drains_a_queue_under_its_owner_only_if_thieves_may() {
    for stealable in [false, true] {
        let queue = RunQueue::new(stealable);
        let mut checked = Checked::new(&queue);
        checked.push(3);
        checked.fill_slot();
        let expected = checked.contents();
        let early = ids(queue.drain());
        drop(checked);
        assert_eq!(early.len(), if stealable { 4 } else { 0 });
        assert_eq!([early, ids(queue.drain())].concat(), expected);
    }
}

#[test]
fn a_seclusion_lasts_until_its_owner_or_a_thief_ends_it() {
    let queue = RunQueue::new(true);
    let owner = queue.claim().unwrap();
    let is_alone = || queue.alone(|| ()).is_some();
    // It does not begin while other tests have used up the process's ration of barriers.
    let seclude = || assert!((0..100_000_000).any(|_| (owner.set_secluded(true), is_alone()).1));
    assert!(!is_alone());
    seclude();
    owner.set_secluded(false);
    assert!(!is_alone());
    seclude();
    queue.steal(1, drop);
    assert!(!is_alone());
}

#[test]
fn a_thief_makes_room_before_it_takes_its_victims_lock() {
    let (ours, theirs) = (RunQueue::new(true), RunQueue::new(true));
    let mut thief = Checked::new(&ours);
    thief.push(MIN_CAPACITY - 6);
    thief.owner.steal_from(&theirs, 6);
    assert_eq!(capacity(&ours), MIN_CAPACITY);
    thief.owner.steal_from(&theirs, 7);
    assert_eq!(capacity(&ours), 4 * MIN_CAPACITY);
    thief.pop(MIN_CAPACITY);
}

#[test]
fn the_ring_grows_with_the_backlog_and_a_large_one_is_given_back() {
    let queue = RunQueue::new(true);
    let mut checked = Checked::new(&queue);
    let mut after = |pushes, pops| {
        checked.push(pushes);
        checked.pop(pops);
        checked.owner.trim();
        capacity(&queue)
    };
    assert_eq!([after(0, 0), after(1, 1)], [0, MIN_CAPACITY]);
    let first = queue.ring.lock().as_ptr();
    for _ in 0..10 {
        assert_eq!(after(100, 100), MIN_CAPACITY);
        assert_eq!(queue.ring.lock().as_ptr(), first);
    }
    assert_eq!(after(KEPT_CAPACITY / 2, KEPT_CAPACITY / 2), KEPT_CAPACITY);
    assert_eq!(after(KEPT_CAPACITY + 1, 0), 4 * KEPT_CAPACITY);
    // It is kept while more than a sixteenth is in use.
    assert_eq!(after(0, KEPT_CAPACITY * 3 / 4), 4 * KEPT_CAPACITY);
    assert_eq!(after(0, 1), KEPT_CAPACITY / 2);
    after(0, KEPT_CAPACITY);
}
