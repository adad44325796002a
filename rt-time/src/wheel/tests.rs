//! The wheel against a sorted list.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::task::Wake;

use super::*;

struct Recorder(usize, Arc<Mutex<Vec<usize>>>);

impl Wake for Recorder {
    fn wake(self: Arc<Self>) {
        self.1.lock().unwrap().push(self.0);
    }
}

/// A wheel, and the sorted list that says what it should do.
struct Pair {
    wheel: Arc<Wheel>,
    entries: Vec<Pin<Box<TimerEntry>>>,
    sorted: BTreeSet<(Nanos, usize)>,
    woken: Arc<Mutex<Vec<usize>>>,
    now: Nanos,
}

impl Pair {
    fn new(entries: usize, now: Nanos) -> Self {
        let entries = (0..entries).map(|_| Box::pin(TimerEntry::new(0))).collect();
        let wheel = Arc::new(Wheel::new());
        Self { wheel, entries, sorted: BTreeSet::new(), woken: Arc::default(), now }
    }

    fn set(&mut self, id: usize, deadline: Nanos) {
        let entry = &mut self.entries[id];
        let was_registered = self.sorted.remove(&(entry.deadline(), id));
        let postponed = was_registered && deadline >= entry.deadline();
        assert_eq!(entry.as_mut().set_deadline(deadline).is_some(), was_registered && !postponed);
        if !postponed {
            let waker = Waker::from(Arc::new(Recorder(id, self.woken.clone())));
            entry.as_mut().register(&self.wheel, waker, self.now);
        }
        self.sorted.insert((deadline, id));
    }

    fn try_move(&mut self, id: usize, deadline: Nanos) {
        let registered = self.sorted.remove(&(self.entries[id].deadline(), id));
        assert_eq!(
            self.entries[id].as_mut().try_move(&self.wheel, deadline, self.now).is_some(),
            registered
        );
        self.sorted.extend(registered.then_some((deadline, id)));
    }

    fn cancel(&mut self, id: usize) {
        self.sorted.remove(&(self.entries[id].deadline(), id));
        self.entries[id] = Box::pin(TimerEntry::new(0));
    }

    fn first(&self) -> Nanos {
        self.sorted.first().map_or(NEVER, |first| first.0)
    }

    fn advance_to(&mut self, now: Nanos) {
        assert!(
            self.wheel.earliest() <= self.first().max(self.now),
            "the clock would jump too far"
        );
        assert!(self.wheel.alarm() <= self.first() | ((1 << 20) - 1), "the worker would oversleep");
        self.now = now.clamp(self.now, NEVER - 1);
        let count = self.wheel.expire(self.now, &|| {});
        let woken = std::mem::take(&mut *self.woken.lock().unwrap());
        let mut woken: Vec<_> = woken.iter().map(|&id| (self.entries[id].deadline(), id)).collect();
        assert!(woken.is_sorted_by_key(|timer| timer.0), "out of order: {woken:?}");
        woken.sort_unstable();
        let later = self.sorted.split_off(&(self.now + 1, 0));
        assert_eq!(woken, Vec::from_iter(std::mem::replace(&mut self.sorted, later)));
        assert_eq!(count, woken.len());
        assert!(self.wheel.earliest() > self.now, "the worker would spin");
        assert!(self.wheel.alarm() >= self.wheel.earliest(), "the worker would wake for nothing");
    }
}

/// A time after `now`, at any scale up to `bits`, and often on or beside a slot's boundary.
fn after(now: Nanos, bits: u32, random: &mut fastrand::Rng) -> Nanos {
    let scale = 1 << random.u32(..bits);
    let time = now.saturating_add(random.u64(..=scale));
    let boundary = time.checked_next_multiple_of(scale).unwrap_or(NEVER);
    let choices = [time, time, boundary - u64::from(boundary > 0), boundary, boundary | 1];
    random.choice(choices).unwrap().max(now + 1)
}

#[test]
fn it_fires_what_a_sorted_list_would_at_every_scale() {
    for seed in 0..128 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let bits = 1 + seed as u32 % 64;
        let mut pair = Pair::new(random.usize(1..200), after(0, 64, &mut random).min(NEVER / 2));
        for _ in 0..1000 {
            let id = random.usize(..pair.entries.len());
            match random.u8(..20) {
                0..3 => pair.try_move(id, after(pair.now, bits, &mut random)),
                3..11 => pair.set(id, after(pair.now, bits, &mut random)),
                11 => pair.set(id, NEVER),
                12..15 => pair.cancel(id),
                15..17 => pair.advance_to(after(pair.now, bits.min(56), &mut random)),
                _ if pair.first() == NEVER => {}
                17 => pair.advance_to(pair.first() - 1),
                18 => pair.advance_to(pair.first()),
                _ => pair.advance_to(pair.wheel.earliest()),
            }
        }
        pair.advance_to(NEVER);
        assert_eq!(pair.wheel.len(), pair.sorted.len());
    }
}

#[test]
fn a_lone_timer_needs_one_wake_up_from_any_level() {
    for bit in 0..64 {
        let deadline = (1 << bit) + (1 << bit) / 3;
        let mut pair = Pair::new(1, 0);
        pair.set(0, deadline);
        assert_eq!(pair.wheel.earliest(), deadline);
        pair.advance_to(deadline);
    }
}

#[test]
fn equal_deadlines_fire_in_the_order_of_filing() {
    let mut pair = Pair::new(101, 0);
    for id in 0..100 {
        pair.set(id, 1 << 40 | 12345);
        pair.set(100, pair.now + (1 << 40) / 100);
        pair.advance_to(pair.first());
    }
    pair.wheel.expire(1 << 41, &|| {});
    assert_eq!(*pair.woken.lock().unwrap(), Vec::from_iter(0..100));
}

#[test]
fn a_deadline_that_the_wheel_has_passed_fires_at_the_next_call() {
    let mut pair = Pair::new(2, 1 << 30);
    pair.set(0, 1 << 31);
    pair.set(1, 5);
    pair.advance_to(1 << 30);
}

#[test]
fn entries_come_and_go_while_a_slot_is_drained() {
    /// Registers one entry and drops another when it is woken, which is between two batches.
    struct Meddler(Mutex<Pair>);
    impl Wake for Meddler {
        fn wake(self: Arc<Self>) {
            let mut pair = self.0.lock().unwrap();
            pair.set(0, (1 << 30) + 150);
            pair.cancel(199);
        }
    }
    let mut pair = Pair::new(200, 0);
    let (wheel, woken) = (pair.wheel.clone(), pair.woken.clone());
    let meddler = Arc::new(Meddler(Mutex::new(Pair::new(0, 0))));
    let mut trigger = Box::pin(TimerEntry::new(1 << 30));
    trigger.as_mut().register(&wheel, meddler.clone().into(), 0);
    (1..200).for_each(|id| pair.set(id, (1 << 30) + 100 * id as u64));
    *meddler.0.lock().unwrap() = pair;
    wheel.expire(1 << 31, &|| {});
    assert_eq!(*woken.lock().unwrap(), Vec::from_iter([1, 0].into_iter().chain(2..199)));
}

/// How many times `expire` moves a node to another slot on the way to `now`.
fn moves_until(wheel: &Wheel, now: Nanos) -> usize {
    let steps = std::iter::repeat_with(|| wheel.locked.lock().levels.step(now));
    steps
        .take_while(|step| !matches!(step, ExpiryStep::Done))
        .filter(|s| matches!(s, ExpiryStep::Moved))
        .count()
}

#[test]
fn a_node_moves_at_most_once_for_each_level_however_many_there_are() {
    let (mut pair, mut random) = (Pair::new(10_000, 0), fastrand::Rng::with_seed(0));
    (0..10_000).for_each(|id| pair.set(id, random.u64(..1 << 24)));
    let moves: usize = (0..=64).map(|step| moves_until(&pair.wheel, step << 18)).sum();
    assert!(pair.wheel.len() == 0 && moves <= 3 * 10_000);
}

#[test]
fn near_deadlines_do_not_disturb_far_ones_when_the_wheel_has_not_turned_for_long() {
    const FAR: Nanos = 3 << 36 | 1 << 35;
    let mut pair = Pair::new(3, 1 << 36);
    pair.set(0, FAR);
    pair.now = (2 << 36) + 5;
    (1..3).for_each(|id| pair.set(id, pair.now + id as u64));
    assert_eq!((moves_until(&pair.wheel, pair.now + 2), pair.wheel.len()), (0, 1));
}

#[test]
fn the_cursor_never_enters_a_slot_that_it_has_not_drained() {
    for now in [(5 << 30) - 1, 5 << 30, (5 << 30) + 1] {
        let mut pair = Pair::new(2, 0);
        pair.set(0, (5 << 30) + 100);
        pair.now = now;
        pair.set(1, (5 << 30) + 200);
        pair.advance_to((5 << 30) + 100);
        pair.advance_to(6 << 30);
    }
}

#[test]
fn only_an_entry_that_brings_the_alarm_forward_is_first() {
    let (wheel, waker) = (Arc::new(Wheel::new()), Waker::noop());
    let mut entries = [100, 100, 101, 99].map(|deadline| Box::pin(TimerEntry::new(deadline << 20)));
    let registered =
        entries.each_mut().map(|entry| entry.as_mut().register(&wheel, waker.clone(), 0));
    assert!(matches!(
        registered,
        [
            RegisterOutcome::Earliest,
            RegisterOutcome::Later,
            RegisterOutcome::Later,
            RegisterOutcome::Earliest
        ]
    ));
}

#[test]
fn expire_announces_itself_before_the_first_wake_and_only_if_there_is_one() {
    let mut pair = Pair::new(2, 0);
    let woken = pair.woken.clone();
    let announce = || woken.lock().unwrap().push(usize::MAX);
    pair.set(0, 100);
    pair.set(1, 100);
    pair.set(0, 300);
    pair.cancel(1);
    assert!(pair.wheel.expire(200, &announce) == 0 && woken.lock().unwrap().is_empty());
    assert_eq!(pair.wheel.expire(300, &announce), 1);
    assert_eq!(*woken.lock().unwrap(), [usize::MAX, 0]);
}

#[test]
fn closing_wakes_every_entry_and_refuses_new_ones() {
    let mut pair = Pair::new(100, 0);
    (0..100).for_each(|id| pair.set(id, NEVER >> (id % 64)));
    pair.wheel.close();
    assert_eq!((pair.woken.lock().unwrap().len(), pair.wheel.len()), (100, 0));
    let refused = pair.entries[0].as_mut().register(&pair.wheel, Waker::noop().clone(), 0);
    assert!(matches!(refused, RegisterOutcome::Closed(_)) && !pair.entries[0].is_registered());
}

#[test]
fn an_entry_knows_its_waker_and_its_wheel() {
    let (wheel, other) = (Arc::new(Wheel::new()), Arc::new(Wheel::new()));
    let [ours, theirs] = [0, 1].map(|id| Waker::from(Arc::new(Recorder(id, Arc::default()))));
    let mut entry = Box::pin(TimerEntry::new(100));
    entry.as_mut().register(&other, theirs.clone(), 0);
    entry.as_mut().register(&wheel, ours.clone(), 0);
    assert!(entry.will_wake(&ours) && !entry.will_wake(&theirs) && other.len() == 0);
    assert!(
        entry.as_mut().try_move(&other, 50, 0).is_none()
            && entry.as_mut().try_cancel_on(&other).is_none()
    );
    assert!(entry.as_mut().cancel().is_some_and(|waker| waker.will_wake(&ours)));
    assert!(!entry.will_wake(&ours) && !entry.is_registered() && wheel.len() == 0);
}

#[test]
fn an_entry_cancelled_early_leaves_its_reference_to_the_next_until_the_wheel_closes() {
    let wheel = Arc::new(Wheel::new());
    for _ in 0..2 {
        let mut entry = Box::pin(TimerEntry::new(100));
        entry.as_mut().register(&wheel, Waker::noop().clone(), 0);
        assert_eq!(Arc::strong_count(&wheel), 2);
        assert!(entry.as_mut().try_cancel_on(&wheel).is_some());
        drop(entry);
        assert_eq!((Arc::strong_count(&wheel), wheel.len()), (2, 0));
    }
    wheel.close();
    assert_eq!(Arc::strong_count(&wheel), 1);
}

#[test]
fn an_entry_cancelled_early_while_its_wheel_is_closing_leaves_no_reference() {
    struct CancelOnWake(Arc<Wheel>, Mutex<Pin<Box<TimerEntry>>>);
    impl Wake for CancelOnWake {
        fn wake(self: Arc<Self>) {
            assert!(self.1.lock().unwrap().as_mut().try_cancel_on(&self.0).is_some());
        }
    }
    let mut pair = Pair::new(BATCH, 0);
    let (mut first, mut last) = (Box::pin(TimerEntry::new(1)), Box::pin(TimerEntry::new(NEVER)));
    last.as_mut().register(&pair.wheel, Waker::noop().clone(), 0);
    let cancel_early = Arc::new(CancelOnWake(pair.wheel.clone(), Mutex::new(last)));
    first.as_mut().register(&pair.wheel, cancel_early.clone().into(), 0);
    (0..BATCH).for_each(|id| pair.set(id, 100));
    pair.wheel.close();
    drop((first, cancel_early, pair.entries));
    assert_eq!(Arc::strong_count(&pair.wheel), 1);
}
