use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rt_sync::oneshot::{channel, error::TryRecvError};

use crate::probe::{Event, Flag, MessageCounter, Probe, hooked_waker, now, panic_of};

/// Every sequence of six operations, against what the documentation says of each.
#[test]
fn every_short_program_matches_the_model() {
    const OPERATIONS: u32 = 8;
    let mut program = 0;
    while program < OPERATIONS.pow(6) {
        let mut alike = 1;
        let counter = MessageCounter::default();
        let (tx, rx) = channel();
        let (mut tx, mut rx) = (Some(tx), Some(rx));
        let (mut held, mut closed, mut ended) = (false, false, false);
        // The flag of each end's latest poll, if that was pending.
        let (mut tx_waits, mut rx_waits): (Option<Arc<Flag>>, Option<Arc<Flag>>) = (None, None);
        let mut flags = Vec::new();
        for unit in (0..6).rev().map(|left| OPERATIONS.pow(left)) {
            let settled = tx.is_none() || closed;
            let flag = Arc::<Flag>::default();
            match (program / unit % OPERATIONS, &mut tx, &mut rx) {
                (0, Some(_), _) => {
                    held = tx.take().unwrap().send(counter.message()).is_ok();
                    assert_eq!(held, !closed);
                }
                (1, Some(_), _) => tx = None,
                (2, Some(tx), _) => {
                    assert_eq!(flag.poll(|cx| tx.poll_closed(cx)).is_ready(), closed);
                    tx_waits = Some(flag.clone()).filter(|_| !closed);
                }
                (op @ (3 | 4), _, Some(rx)) if !ended => {
                    let flag = rx_waits.take().filter(|_| op == 4).unwrap_or(flag.clone());
                    let poll = flag.poll(|cx| Pin::new(rx).poll(cx)).map(|result| result.is_ok());
                    assert_eq!(poll, if settled { Poll::Ready(held) } else { Poll::Pending });
                    (ended, held, rx_waits) = (settled, false, Some(flag).filter(|_| !settled));
                }
                (5, _, Some(rx)) => {
                    let error = if settled { TryRecvError::Closed } else { TryRecvError::Empty };
                    assert_eq!(rx.try_recv().map(drop), if held { Ok(()) } else { Err(error) });
                    (ended, held) = (settled, false);
                }
                (6, _, Some(rx)) => {
                    rx.close();
                    closed = true;
                }
                (7, _, Some(_)) => (rx, closed, held) = (None, true, false),
                // It cannot be done, so neither can any other program that begins like this.
                _ => {
                    alike = unit;
                    break;
                }
            }
            flags.push(flag);
            assert_eq!(counter.alive(), usize::from(held), "program {program}");
            if let Some(tx) = &tx {
                assert_eq!(tx.is_closed(), closed);
                assert!(tx_waits.iter().all(|flag| flag.is_set() == closed));
            }
            if let Some(rx) = &rx {
                assert_eq!((rx.is_empty(), rx.is_terminated()), (!held, ended));
                assert!(closed || rx_waits.iter().all(|flag| flag.is_set() == tx.is_none()));
            }
        }
        drop((tx, rx, tx_waits, rx_waits));
        assert!(counter.alive() == 0 && flags.iter().all(|flag| Arc::strong_count(flag) == 1));
        program += alike;
    }
}

#[test]
fn a_dropped_wait_loses_no_value() {
    let (mut tx, mut rx) = channel();
    drop((Probe::waiting(&mut rx), Probe::waiting(tx.closed())));
    let woken = Probe::waiting(&mut rx);
    tx.send(1).unwrap();
    assert!(woken.is_woken());
    drop(woken);
    assert_eq!(now(rx), Ok(1));
}

#[test]
fn a_refused_value_is_dropped_even_if_the_receivers_waker_panics() {
    let (counter, (tx, mut rx)) = (MessageCounter::default(), channel());
    let waker = hooked_waker(|event| assert!(event != Event::Wake, "faulty"));
    assert!(Pin::new(&mut rx).poll(&mut Context::from_waker(&waker)).is_pending());
    rx.close();
    assert_eq!((panic_of(|| tx.send(counter.message())), counter.alive()), ("faulty".into(), 0));
}

#[test]
fn values_of_any_size_and_alignment_arrive() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(256))]
    struct Aligned(u8);
    fn check<T: Clone + PartialEq + std::fmt::Debug>(value: T) {
        let (tx, rx) = channel();
        tx.send(value.clone()).unwrap();
        assert_eq!(rx.blocking_recv(), Ok(value));
    }
    check(());
    check([7_u8; 4096]);
    check(Aligned(7));
}

#[test]
#[should_panic(expected = "is_terminated")]
fn polling_after_the_result_names_the_fix() {
    let (_, mut rx) = channel::<()>();
    now(&mut rx).unwrap_err();
    let _ = now(&mut rx);
}
