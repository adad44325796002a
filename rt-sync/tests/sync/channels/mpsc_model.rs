//! Seeded random programs, run on a bounded channel and on a plain description of one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use fastrand::Rng;
use rt_sync::mpsc::error::{TryRecvError, TrySendError};
use rt_sync::mpsc::{self, Permit, Receiver, Sender};

use crate::probe::{Flag, Probe};

/// A `send`, which gives no permits, or a `reserve_many`.
struct Request<'a> {
    probe: Probe<'a, Option<Vec<Permit<'a, u32>>>>,
    message: Option<u32>,
    slots: usize,
    granted: bool,
}

struct World<'a> {
    tx: &'a Sender<u32>,
    rx: Receiver<u32>,
    rx_flag: Arc<Flag>,
    rx_waits: bool,
    queue: VecDeque<u32>,
    permits: Vec<Permit<'a, u32>>,
    line: Vec<Request<'a>>,
    closed: bool,
}

impl World<'_> {
    fn free(&self) -> usize {
        let granted: usize = self.line.iter().filter(|it| it.granted).map(|it| it.slots).sum();
        self.tx.max_capacity() - self.queue.len() - self.permits.len() - granted
    }

    fn available(&self) -> usize {
        if self.closed || self.line.iter().all(|it| it.granted) { self.free() } else { 0 }
    }

    fn has_answer(&self) -> bool {
        !self.queue.is_empty() || (self.closed && self.permits.is_empty())
    }

    fn grant(&mut self) {
        while let Some(next) = self.line.iter().position(|it| !it.granted)
            && !self.closed
            && self.line[next].slots <= self.free()
        {
            self.line[next].granted = true;
        }
    }

    fn request(&mut self, message: Option<u32>, slots: usize) {
        let tx = self.tx;
        let probe = Probe::new(async move {
            match message {
                Some(message) => tx.send(message).await.ok().map(|()| Vec::new()),
                None => tx.reserve_many(slots).await.ok().map(Iterator::collect),
            }
        });
        self.line.push(Request { probe, message, slots, granted: false });
        self.grant();
        self.poll_request(self.line.len() - 1);
    }

    fn poll_request(&mut self, index: usize) {
        let request = &mut self.line[index];
        let outcome = request.probe.poll();
        assert_eq!(outcome.is_ready(), request.granted || self.closed);
        if let Poll::Ready(permits) = outcome {
            let request = self.line.remove(index);
            assert_eq!(permits.is_none(), self.closed);
            if let Some(permits) = permits {
                assert_eq!(permits.len() + request.message.iter().len(), request.slots);
                self.queue.extend(request.message);
                self.permits.extend(permits);
            }
        }
    }

    fn receive(&mut self, limit: usize) {
        let mut got = Vec::new();
        let poll = self.rx_flag.poll(|cx| match limit {
            1 => self.rx.poll_recv(cx).map(|message| got.extend(message)),
            _ => self.rx.poll_recv_many(cx, &mut got, limit).map(|n| assert_eq!(n, got.len())),
        });
        assert_eq!(poll.is_ready(), self.has_answer());
        self.rx_waits = poll.is_pending();
        assert!(self.queue.drain(..limit.min(self.queue.len())).eq(got));
    }

    fn step(&mut self, rng: &mut Rng, message: u32) {
        match rng.u32(..100) {
            0..15 => {
                let expected = match self.available() {
                    _ if self.closed => Err(TrySendError::Closed(message)),
                    0 => Err(TrySendError::Full(message)),
                    _ => Ok(()),
                };
                assert_eq!(self.tx.try_send(message), expected);
                self.queue.extend(expected.ok().map(|()| message));
            }
            15..30 => self.request(Some(message), 1),
            30..35 => self.request(None, rng.usize(1..=self.tx.max_capacity().min(4))),
            35..55 if !self.line.is_empty() => self.poll_request(rng.usize(..self.line.len())),
            55..60 if !self.line.is_empty() => drop(self.line.remove(rng.usize(..self.line.len()))),
            60..68 if !self.permits.is_empty() => {
                self.permits.pop().unwrap().send(message);
                self.queue.push_back(message);
            }
            68..72 => drop(self.permits.pop()),
            72..80 => {
                let error = if self.has_answer() {
                    TryRecvError::Disconnected
                } else {
                    TryRecvError::Empty
                };
                assert_eq!(self.rx.try_recv(), self.queue.pop_front().ok_or(error));
            }
            80..90 => self.receive(1),
            90..94 => self.receive(rng.usize(2..6)),
            // Not after every step: it makes the channel count what it would otherwise put off.
            94..97 => assert_eq!(self.tx.capacity(), self.available()),
            97 if rng.u32(..8) == 0 => {
                self.rx.close();
                (self.closed, self.rx_waits) = (true, false);
            }
            _ => {}
        }
        self.grant();
        assert_eq!(self.rx.len(), self.queue.len());
        assert!(!(self.rx_waits && self.has_answer()) || self.rx_flag.is_set());
        assert!(self.line.iter().all(|it| it.probe.is_woken() == (it.granted || self.closed)));
    }
}

#[test]
fn a_bounded_channel_matches_its_model() {
    for seed in 0..500 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let (tx, rx) = mpsc::channel(rng.choice([1, 2, 3, 5, 16]).unwrap());
        let mut world = World {
            tx: &tx,
            rx,
            rx_flag: Arc::default(),
            rx_waits: false,
            queue: VecDeque::new(),
            permits: Vec::new(),
            line: Vec::new(),
            closed: false,
        };
        (0..400).for_each(|message| world.step(&mut rng, message));
    }
}

#[test]
fn an_unbounded_channel_matches_a_queue() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let ((tx, mut rx), mut queue) = (mpsc::unbounded_channel(), VecDeque::new());
        for _ in 0..60 {
            let count = 1 << rng.u32(..12);
            match rng.u32(..4) {
                0 | 1 => std::iter::repeat_with(|| rng.u64(..)).take(count).for_each(|message| {
                    tx.send(message).unwrap();
                    queue.push_back(message);
                }),
                2 => (0..count).for_each(|_| assert_eq!(rx.try_recv().ok(), queue.pop_front())),
                _ => {
                    let mut got = Vec::new();
                    let _ = Probe::new(rx.recv_many(&mut got, count)).poll();
                    assert!(queue.drain(..count.min(queue.len())).eq(got), "seed {seed}");
                }
            }
            assert_eq!((rx.len(), rx.is_empty()), (queue.len(), queue.is_empty()), "seed {seed}");
        }
    }
}
