//! Random sequences of operations, each compared with a simple model after every step.

use std::any::Any;
use std::task::Poll;

use fastrand::Rng;
use rt_sync::{Barrier, CancellationToken, Mutex, Notify, RwLock, Semaphore, TaskTracker};

use crate::probe::Probe;

const STEPS: usize = 200;

fn for_each_seed(check: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..100 {
        let outcome = std::panic::catch_unwind(|| check(&mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    rng.choice(0..items.len()).map(|index| items.remove(index))
}

/// Polls a future that the model says is `ready`, or not, and gives its output.
#[track_caller]
fn expect<T>(probe: &mut Probe<'_, T>, ready: bool) -> Option<T> {
    let poll = probe.poll();
    assert_eq!(poll.is_ready(), ready);
    if let Poll::Ready(output) = poll { Some(output) } else { None }
}

type Held = Box<dyn Any>;

/// A request for `size` out of a fixed number of permits.
struct Request<'a> {
    size: u32,
    granted: bool,
    state: Result<Held, Probe<'a, Held>>,
}

/// The model: the requests that are granted are the longest run of the oldest ones that fits.
fn check_permits(
    rng: &mut Rng,
    total: u32,
    sizes: &[u32],
    take: impl AsyncFn(u32) -> Held,
    try_take: impl Fn(u32) -> bool,
) {
    let mut requests: Vec<Request<'_>> = Vec::new();
    for _ in 0..STEPS {
        let size = *rng.choice(sizes).unwrap();
        let fits = requests.iter().map(|it| it.size).sum::<u32>() + size <= total;
        assert_eq!(try_take(size), fits);
        match rng.u8(..5) {
            0 | 1 => {
                let mut probe = Probe::new(take(size));
                let state = expect(&mut probe, fits).ok_or(probe);
                requests.push(Request { size, granted: fits, state });
            }
            2 | 3 => drop(take_any(rng, &mut requests)),
            _ => {
                let Some(request) = rng.choice(&mut requests) else { continue };
                if let Err(probe) = &mut request.state
                    && let Some(held) = expect(probe, request.granted)
                {
                    request.state = Ok(held);
                }
            }
        }
        let mut sum = 0;
        for request in &mut requests {
            sum += request.size;
            request.granted = sum <= total;
            assert_eq!(request.state.as_ref().map_or_else(Probe::is_woken, |_| true), sum <= total);
        }
    }
}

#[test]
fn semaphore() {
    for_each_seed(|rng| {
        let total = rng.u32(3..9);
        let it = std::sync::Arc::new(Semaphore::new(total as usize));
        let take = async |n| Box::new(it.clone().acquire_many_owned(n).await.unwrap()) as Held;
        check_permits(rng, total, &[1, 1, 2, 3], take, |n| it.try_acquire_many(n).is_ok());
        assert_eq!(it.available_permits(), total as usize);
    });
}

#[test]
fn mutex() {
    for_each_seed(|rng| {
        let it = std::sync::Arc::new(Mutex::new(()));
        let take = async |_| Box::new(it.clone().lock_owned().await) as Held;
        check_permits(rng, 1, &[1], take, |_| it.try_lock().is_ok());
    });
}

#[test]
fn rwlock() {
    for_each_seed(|rng| {
        let all = rng.u32(2..6);
        let it = std::sync::Arc::new(RwLock::with_max_readers((), all));
        let take = async |n| match n {
            1 => Box::new(it.clone().read_owned().await) as Held,
            _ => Box::new(it.clone().write_owned().await),
        };
        let try_take = |n| if n == 1 { it.try_read().is_ok() } else { it.try_write().is_ok() };
        check_permits(rng, all, &[1, 1, 1, all], take, try_take);
    });
}

#[test]
fn notify() {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Waiting,
        Single { last: bool },
        Round,
    }
    type Fifo<'a> = Vec<(State, Probe<'a, ()>)>;

    fn notify_single(line: &mut Fifo<'_>, kept: &mut bool, last: bool) {
        let mut waiting = line.iter_mut().filter(|it| it.0 == State::Waiting);
        match if last { waiting.next_back() } else { waiting.next() } {
            Some(waiter) => waiter.0 = State::Single { last },
            None => *kept = true,
        }
    }

    for_each_seed(|rng| {
        let notify = Notify::new();
        let (mut line, mut kept) = (Fifo::new(), false);
        for _ in 0..STEPS {
            match rng.u8(..12) {
                0..5 => {
                    let mut probe = Probe::new(notify.notified());
                    if expect(&mut probe, std::mem::take(&mut kept)).is_none() {
                        line.push((State::Waiting, probe));
                    }
                }
                5..8 => {
                    let last = rng.bool();
                    if last {
                        notify.notify_last()
                    } else {
                        notify.notify_one()
                    }
                    notify_single(&mut line, &mut kept, last);
                }
                8 => {
                    notify.notify_waiters();
                    let waiting = line.iter_mut().filter(|it| it.0 == State::Waiting);
                    waiting.for_each(|it| it.0 = State::Round);
                }
                _ => match take_any(rng, &mut line) {
                    Some((state, mut probe)) if rng.bool() => {
                        expect(&mut probe, state != State::Waiting);
                    }
                    Some((State::Single { last }, _)) => notify_single(&mut line, &mut kept, last),
                    _ => {}
                },
            }
            assert!(line.iter().all(|(state, it)| it.is_woken() == (*state != State::Waiting)));
        }
    });
}

#[test]
fn barrier() {
    for_each_seed(|rng| {
        let n = rng.usize(1..6);
        let (barrier, mut line) = (Barrier::new(n), Vec::new());
        for arrivals in 1..STEPS {
            let mut probe = Probe::new(barrier.wait());
            match expect(&mut probe, arrivals % n == 0) {
                Some(result) => assert!(result.is_leader()),
                None => line.push((arrivals.next_multiple_of(n), probe)),
            }
            assert!(line.iter().all(|(due, it)| it.is_woken() == (arrivals >= *due)));
            if rng.bool()
                && let Some((due, mut probe)) = take_any(rng, &mut line)
            {
                assert!(expect(&mut probe, arrivals >= due).is_none_or(|it| !it.is_leader()));
            }
        }
    });
}

#[test]
fn tokens() {
    for_each_seed(|rng| {
        // Each token ever made: its parent, and whether it was itself cancelled.
        let mut made: Vec<(Option<usize>, bool)> = vec![(None, false)];
        let mut tokens = vec![(0, CancellationToken::new())];
        let mut waiters = Vec::new();
        for _ in 0..STEPS {
            let Some((id, token)) = rng.choice(&tokens).cloned() else { break };
            match rng.u8(..40) {
                0..18 => {
                    tokens.push((made.len(), token.child_token()));
                    made.push((Some(id), false));
                }
                18..21 => tokens.push((id, token)),
                21..34 => drop(take_any(rng, &mut tokens)),
                34..37 if !token.is_cancelled() => {
                    waiters.push((id, Probe::waiting(token.cancelled_owned())));
                }
                34..39 => drop(take_any(rng, &mut waiters)),
                _ => {
                    token.cancel();
                    made[id].1 = true;
                }
            }
            let cancelled =
                |id: usize| std::iter::successors(Some(id), |&id| made[id].0).any(|id| made[id].1);
            assert!(tokens.iter().all(|(id, token)| token.is_cancelled() == cancelled(*id)));
            assert!(waiters.iter().all(|(id, waiter)| waiter.is_woken() == cancelled(*id)));
        }
    });
}

#[test]
fn tracker() {
    for_each_seed(|rng| {
        let tracker = TaskTracker::new();
        let (mut tasks, mut closed, mut waits) = (Vec::new(), false, Vec::new());
        for _ in 0..STEPS {
            match rng.u8(..10) {
                0 | 1 => tasks.push(tracker.token()),
                2..5 => drop(take_any(rng, &mut tasks)),
                5 => assert_eq!(tracker.close(), !std::mem::replace(&mut closed, true)),
                6 => assert_eq!(tracker.reopen(), std::mem::take(&mut closed)),
                7 => waits.push((false, false, Probe::new(tracker.wait()))),
                _ => {
                    let Some((due, _, mut probe)) = take_any(rng, &mut waits) else { continue };
                    if expect(&mut probe, due).is_none() {
                        waits.push((false, true, probe));
                    }
                }
            }
            assert_eq!((tracker.len(), tracker.is_closed()), (tasks.len(), closed));
            for (due, polled, probe) in &mut waits {
                *due |= closed && tasks.is_empty();
                assert_eq!(probe.is_woken(), *due && *polled);
            }
        }
    });
}
