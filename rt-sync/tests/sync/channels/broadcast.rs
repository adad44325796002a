use std::collections::VecDeque;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use fastrand::Rng;
use rt_sync::broadcast::error::{RecvError, TryRecvError};
use rt_sync::broadcast::{Receiver, Sender, channel};

use crate::allocator::growth;
use crate::probe::{MessageCounter, OnDrop, Probe, now};

#[test]
fn a_broadcast_matches_a_queue_for_each_receiver() {
    struct Follower {
        rx: Receiver<(u32, Arc<()>)>,
        queue: VecDeque<u32>,
        missed: u64,
    }
    for seed in 0..80 {
        println!("seed {seed}");
        let (mut rng, counter) = (Rng::with_seed(seed), MessageCounter::default());
        let capacity: usize = rng.choice([1, 2, 3, 31, 32, 33, 200]).unwrap();
        let (tx, mut followers, mut sent) = (Sender::new(capacity), Vec::<Follower>::new(), 0);
        for _ in 0..200 {
            let (chosen, count) = (rng.usize(..followers.len().max(1)), 1 << rng.u32(..7));
            match rng.u32(..16) {
                0 | 1 => {
                    let rx =
                        followers.first().map_or_else(|| tx.subscribe(), |f| f.rx.resubscribe());
                    followers.push(Follower { rx, queue: VecDeque::new(), missed: 0 });
                }
                2 | 3 if !followers.is_empty() => drop(followers.swap_remove(chosen)),
                4..8 => (0..count).for_each(|_| {
                    sent += 1;
                    assert_eq!(tx.send((sent, counter.message())).unwrap_or(0), followers.len());
                    for follower in &mut followers {
                        follower.queue.push_back(sent);
                        if follower.queue.len() > capacity.next_power_of_two() {
                            follower.queue.pop_front();
                            follower.missed += 1;
                        }
                    }
                }),
                _ if chosen < followers.len() => (0..count).for_each(|_| {
                    let follower = &mut followers[chosen];
                    let expected = match std::mem::take(&mut follower.missed) {
                        0 => follower.queue.pop_front().ok_or(TryRecvError::Empty),
                        missed => Err(TryRecvError::Lagged(missed)),
                    };
                    assert_eq!(follower.rx.try_recv().map(|(n, _)| n), expected);
                }),
                _ => {}
            }
            let held = followers.iter().map(|it| it.queue.len()).max().unwrap_or(0);
            assert_eq!((counter.alive(), tx.len(), tx.is_empty()), (held, held, held == 0));
            assert_eq!(tx.receiver_count(), followers.len());
            assert!(followers.iter().all(|it| it.rx.len() == it.queue.len() + it.missed as usize));
        }
    }
}

#[test]
fn a_dropped_receive_loses_no_message_and_no_other_wake() {
    let (tx, mut a) = channel(1);
    let (mut b, mut c) = (tx.subscribe(), tx.subscribe());
    let [early, late, kept] = [&mut a, &mut b, &mut c].map(|rx| Probe::waiting(rx.recv()));
    let flag = early.flag.clone();
    drop(early);
    assert_eq!(Arc::strong_count(&flag), 1);
    tx.send(1).unwrap();
    drop(late);
    assert_eq!([kept.finish(), now(a.recv()), now(b.recv())], [Ok(1), Ok(1), Ok(1)]);
}

#[test]
fn receivers_drain_before_they_see_the_end() {
    let (tx, mut behind) = channel(1);
    (1..=2).for_each(|n| drop(tx.send(n)));
    let (mut current, weak) = (tx.subscribe(), tx.downgrade());
    assert!(weak.upgrade().unwrap().same_channel(&tx) && current.same_channel(&behind));
    let waiting = Probe::waiting(current.recv());
    drop(tx);
    assert_eq!(waiting.finish(), Err(RecvError::Closed));
    assert!(behind.is_closed() && weak.upgrade().is_none());
    assert_eq!((behind.sender_strong_count(), behind.sender_weak_count()), (0, 1));
    assert_eq!(now(behind.recv()).unwrap_err().to_string(), "channel lagged by 1");
    assert_eq!((behind.blocking_recv(), behind.try_recv()), (Ok(2), Err(TryRecvError::Closed)));
}

#[test]
fn closed_follows_the_receivers() {
    let tx = Sender::<()>::new(1);
    now(tx.closed());
    let rx = tx.subscribe();
    let (mut closed, dropped) = (Probe::waiting(tx.closed()), Probe::waiting(tx.closed()));
    drop((rx, dropped));
    let rx = tx.subscribe();
    assert!(closed.poll().is_pending());
    drop(rx);
    closed.finish();
}

#[test]
fn a_message_whose_clone_panics_is_passed_over() {
    #[derive(Debug, PartialEq)]
    struct Fragile(u32);
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            assert!(self.0 != 0);
            Self(self.0)
        }
    }
    let (tx, first) = channel(4);
    let last = tx.subscribe();
    (0..2).for_each(|n| drop(tx.send(Fragile(n))));
    for mut rx in [first, last] {
        assert!(catch_unwind(std::panic::AssertUnwindSafe(|| rx.try_recv())).is_err());
        assert_eq!(rx.try_recv(), Ok(Fragile(1)));
    }
    assert!(tx.is_empty());
}

#[test]
fn a_message_may_use_its_channel_when_cloned_or_dropped() {
    #[derive(Debug)]
    struct Visitor(Sender<Visitor>);
    impl Clone for Visitor {
        fn clone(&self) -> Self {
            assert!(self.0.receiver_count() <= 2);
            Self(self.0.clone())
        }
    }
    impl Drop for Visitor {
        fn drop(&mut self) {
            assert!(self.0.len() <= 2);
        }
    }
    let (tx, mut rx) = channel(2);
    let other = tx.subscribe();
    (0..100).for_each(|_| drop(tx.send(Visitor(tx.clone()))));
    assert!(rx.try_recv().is_err() && rx.try_recv().is_ok());
    drop((rx, other));
    assert_eq!(tx.strong_count(), 1);
}

#[test]
fn a_message_that_panics_in_drop_leaves_no_other_behind() {
    let (counter, tx) = (MessageCounter::default(), Sender::new(128));
    let rx = tx.subscribe();
    for n in 0..100 {
        assert!(tx.send((counter.message(), OnDrop(move || assert!(n != 3)))).is_ok());
    }
    assert!(catch_unwind(|| drop(rx)).is_err());
    assert_eq!((counter.alive(), tx.len()), (0, 0));
}

/// A message whose first clone runs a closure.
struct Hooked(Mutex<Option<Box<dyn FnOnce() + Send>>>, Arc<()>);

impl Hooked {
    fn new(counter: &MessageCounter, hook: impl FnOnce() + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::new(hook))), counter.message())
    }
}

impl Clone for Hooked {
    fn clone(&self) -> Self {
        let hook = self.0.lock().unwrap().take();
        hook.into_iter().for_each(|hook| hook());
        Self(Mutex::default(), self.1.clone())
    }
}

#[test]
fn a_clone_may_evict_its_own_message_or_drop_its_other_receivers() {
    for evicts in [false, true] {
        let (counter, (tx, mut rx)) = (MessageCounter::default(), channel(1));
        let (sender, mut other) = (tx.clone(), Some(tx.subscribe()));
        let _kept = other.take_if(|_| evicts);
        let hook = move || match other {
            Some(other) => drop(other),
            None => assert!(sender.send(Hooked::new(&MessageCounter::default(), || ())).is_ok()),
        };
        assert!(tx.send(Hooked::new(&counter, hook)).is_ok() && rx.try_recv().is_ok());
        assert_eq!((counter.alive(), tx.len()), (0, usize::from(evicts)));
    }
}

#[test]
fn a_clone_may_receive_its_own_message() {
    type Receive = fn(&mut Receiver<Hooked>) -> bool;
    let ways: [Receive; 3] =
        [|rx| rx.try_recv().is_ok(), |rx| rx.blocking_recv().is_ok(), |rx| now(rx.recv()).is_ok()];
    for (receive, is_awaited_elsewhere) in ways.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let (counter, (tx, mut outer)) = (MessageCounter::default(), channel(2));
        let (inner, third) = (Arc::new(Mutex::new(tx.subscribe())), tx.subscribe());
        let (hooked, third) = (inner.clone(), is_awaited_elsewhere.then_some(third));
        let hook = move || assert!(receive(&mut hooked.lock().unwrap()));
        assert!(tx.send(Hooked::new(&counter, hook)).is_ok() && receive(&mut outer));
        assert!(inner.lock().unwrap().is_empty());
        assert_eq!((counter.alive(), tx.len()), (third.iter().len(), third.iter().len()));
        assert!(third.is_none_or(|mut rx| receive(&mut rx)) && counter.alive() == 0);
    }
}

#[test]
fn a_clone_may_receive_the_message_whose_clone_received_it() {
    let (counter, (tx, mut outer)) = (MessageCounter::default(), channel(2));
    let (mut inner, _keeps_both) = (tx.subscribe(), tx.subscribe());
    let (hand_over, handed) = mpsc::channel::<Receiver<Hooked>>();
    let first = move || assert!(handed.recv().unwrap().try_recv().is_ok());
    assert!(tx.send(Hooked::new(&counter, first)).is_ok());
    hand_over.send(tx.subscribe()).unwrap();
    let second = move || assert!(inner.try_recv().is_ok());
    assert!(
        tx.send(Hooked::new(&MessageCounter::default(), second)).is_ok()
            && outer.try_recv().is_ok()
    );
    drop(_keeps_both);
    assert_eq!((counter.alive(), tx.len()), (0, 1));
}

#[test]
fn a_clone_that_blocks_holds_up_no_sender_and_no_other_thread() {
    for evicts in [false, true] {
        let (counter, (tx, mut slow)) = (MessageCounter::default(), channel(1));
        let (mut waiting, leaving) = (tx.subscribe(), tx.subscribe());
        let ((began, has_begun), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
        let hook = move || began.send(()).map(|()| may_go_on.recv().unwrap()).unwrap();
        assert!(tx.send(Hooked::new(&counter, hook)).is_ok());
        let cloning = thread::spawn(move || (slow.try_recv().is_ok(), slow));
        has_begun.recv().unwrap();

        let mut receive = Probe::new(waiting.recv());
        assert!(receive.poll().is_pending());
        drop(leaving);
        if evicts {
            assert!(tx.send(Hooked::new(&MessageCounter::default(), || ())).is_ok());
        }
        go_on.send(()).unwrap();
        let (received, _slow) = cloning.join().unwrap();
        assert!(received && counter.alive() == usize::from(!evicts));
        assert_eq!(receive.finish().err(), evicts.then_some(RecvError::Lagged(1)));
        assert_eq!(counter.alive(), 0);
    }
}

#[test]
fn a_message_that_others_gave_up_during_a_clone_that_panics_goes_with_its_receiver() {
    let (counter, (tx, mut rx)) = (MessageCounter::default(), channel(1));
    let other = tx.subscribe();
    let hook = move || {
        drop(other);
        panic!("in clone");
    };
    assert!(tx.send(Hooked::new(&counter, hook)).is_ok());
    assert!(catch_unwind(move || rx.try_recv().is_ok()).is_err());
    assert_eq!(counter.alive(), 0);
}

#[test]
fn the_last_receivers_clone_is_dropped_even_if_the_original_panics_in_drop() {
    struct Original(bool, Arc<()>);
    impl Clone for Original {
        fn clone(&self) -> Self {
            Self(false, self.1.clone())
        }
    }
    impl Drop for Original {
        fn drop(&mut self) {
            assert!(!self.0);
        }
    }
    let (counter, (tx, mut rx)) = (MessageCounter::default(), channel(1));
    assert!(tx.send(Original(true, counter.message())).is_ok());
    assert!(catch_unwind(move || rx.try_recv().is_ok()).is_err());
    assert_eq!(counter.alive(), 0);
}

#[test]
fn memory_stays_bounded_while_a_clone_goes_on() {
    // The first and the last slot of a block.
    for earlier in [0, 31] {
        let (counter, (tx, mut rx)) = (MessageCounter::default(), channel(1));
        let plain = || Hooked::new(&MessageCounter::default(), || ());
        (0..earlier).for_each(|_| assert!(tx.send(plain()).is_ok() && rx.try_recv().is_ok()));
        let (sender, others) = (tx.clone(), [(); 300].map(|()| tx.subscribe()));
        let hook = move || {
            let grown = growth();
            drop(others);
            (0..2000).for_each(|_| assert!(sender.send(plain()).is_ok()));
            assert!(grown() < 6 * 1024);
        };
        assert!(tx.send(Hooked::new(&counter, hook)).is_ok() && rx.try_recv().is_ok());
        assert_eq!(counter.alive(), 0);
    }
}

#[test]
fn a_receiver_does_not_spin_while_another_clones() {
    let (tx, mut slow) = channel(1);
    let mut waiting = tx.subscribe();
    let ((began, has_begun), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
    let hook = move || began.send(()).map(|()| may_go_on.recv().unwrap()).unwrap();
    assert!(tx.send(Hooked::new(&MessageCounter::default(), hook)).is_ok());
    let cloning = thread::spawn(move || slow.try_recv().is_ok());
    has_begun.recv().unwrap();

    let (mut receive, start) = (Probe::new(waiting.recv()), std::time::Instant::now());
    (0..50).for_each(|_| assert!(receive.poll().is_pending()));
    // Only a lower bound, which a slow machine cannot break.
    assert!(start.elapsed().as_millis() >= 15);
    go_on.send(()).unwrap();
    assert!(cloning.join().unwrap() && receive.finish().is_ok());
}
