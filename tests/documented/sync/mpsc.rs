//! What the bounded and the unbounded channel both promise.

/// `$send` must not wait.
macro_rules! promises {
    ($kind:ident, $channel:expr, $send:ident) => {
        mod $kind {
            use std::panic::{RefUnwindSafe, UnwindSafe};
            use std::pin::pin;
            use std::sync::Arc;
            use std::task::Poll;

            use tokio::sync::mpsc::error::TryRecvError::{Disconnected, Empty};
            use tokio::sync::mpsc::*;

            use crate::probe::{Flag, OnDrop, now, panics, waiting};

            #[test]
            fn messages_arrive_in_order_and_then_the_end_lasts() {
                let (tx, mut rx) = $channel;
                let senders = [tx.clone(), tx];
                for n in 0..100 {
                    assert_eq!((rx.len(), rx.is_empty()), (n, n == 0));
                    senders[n % 2].$send(n).unwrap();
                }
                assert!(!rx.is_closed());
                drop(senders);
                assert!(rx.is_closed());
                for n in 0..100 {
                    assert_eq!((now(rx.recv()), rx.len()), (Some(n), 99 - n));
                }
                for _ in 0..2 {
                    assert_eq!((now(rx.recv()), rx.blocking_recv()), (None, None));
                    assert_eq!(
                        (rx.try_recv(), rx.len(), rx.is_empty()),
                        (Err(Disconnected), 0, true)
                    );
                }
            }

            #[test]
            fn a_receiver_is_woken_by_a_message_or_by_the_last_sender() {
                let (tx, mut rx) = $channel;
                assert_eq!(rx.try_recv(), Err(Empty));
                let receive = waiting(rx.recv());
                tx.$send(1).unwrap();
                assert_eq!(receive.finish(), Some(1));
                let (mut receive, other) = (waiting(rx.recv()), tx.clone());
                drop(tx);
                receive.still_waits();
                drop(other);
                assert_eq!(receive.finish(), None);
            }

            #[test]
            fn a_dropped_receive_takes_nothing() {
                let ((tx, mut rx), mut buffer) = ($channel, Vec::new());
                let receive = waiting(rx.recv());
                tx.$send(1).unwrap();
                drop(receive);
                assert_eq!(rx.try_recv(), Ok(1));
                let receive = waiting(rx.recv_many(&mut buffer, 9));
                tx.$send(2).unwrap();
                drop(receive);
                assert_eq!((rx.try_recv(), buffer), (Ok(2), vec![]));
            }

            /// Hand-written `poll` methods rely on this.
            #[test]
            fn a_dropped_receive_leaves_its_task_to_be_woken() {
                let ((tx, mut rx), flag) = ($channel, Flag::new());
                assert!(flag.poll(|cx| pin!(rx.recv()).poll(cx)).is_pending() && !flag.is_set());
                tx.$send(1).unwrap();
                assert!(flag.is_set());
            }

            #[test]
            fn many_are_appended_up_to_the_limit_without_waiting_for_more() {
                let ((tx, mut rx), mut buffer) = ($channel, vec![0]);
                assert_eq!(now(rx.recv_many(&mut buffer, 0)), 0);
                assert_eq!(rx.blocking_recv_many(&mut buffer, 0), 0);
                let receive = waiting(rx.recv_many(&mut buffer, 3));
                tx.$send(1).unwrap();
                assert_eq!(receive.finish(), 1);
                (2..100).for_each(|n| tx.$send(n).unwrap());
                assert_eq!(now(rx.recv_many(&mut buffer, 0)), 0);
                assert_eq!(rx.blocking_recv_many(&mut buffer, 3), 3);
                drop(tx);
                assert_eq!(now(rx.recv_many(&mut buffer, usize::MAX)), 95);
                assert_eq!(now(rx.recv_many(&mut buffer, 1)), 0);
                assert_eq!(buffer, Vec::from_iter(0..100));
            }

            #[test]
            fn only_the_latest_poll_is_woken() {
                let ((tx, mut rx), mut buffer) = ($channel, Vec::new());
                let [first, last] = [Flag::new(), Flag::new()];
                assert_eq!(first.poll(|cx| rx.poll_recv_many(cx, &mut buffer, 0)), Poll::Ready(0));
                assert!(first.poll(|cx| rx.poll_recv(cx)).is_pending());
                assert!(last.poll(|cx| rx.poll_recv_many(cx, &mut buffer, 2)).is_pending());
                (0..3).for_each(|n| tx.$send(n).unwrap());
                assert!(last.is_set() && !first.is_set());
                assert_eq!(last.poll(|cx| rx.poll_recv_many(cx, &mut buffer, 2)), Poll::Ready(2));
                assert_eq!(last.poll(|cx| rx.poll_recv(cx)), Poll::Ready(Some(2)));
                drop(tx);
                assert_eq!(last.poll(|cx| rx.poll_recv(cx)), Poll::Ready(None));
            }

            #[test]
            fn a_close_refuses_new_messages_and_keeps_the_old() {
                let ((tx, mut rx), mut buffer) = ($channel, vec![0]);
                tx.$send(1).unwrap();
                let closed = waiting(tx.closed());
                assert!(!tx.is_closed());
                rx.close();
                rx.close();
                closed.finish();
                now(tx.closed());
                assert!(tx.is_closed() && rx.is_closed() && tx.$send(2).is_err());
                assert_eq!((rx.len(), now(rx.recv_many(&mut buffer, 9))), (1, 1));
                assert_eq!((now(rx.recv_many(&mut buffer, 9)), rx.len()), (0, 0));
                assert_eq!((now(rx.recv()), rx.try_recv()), (None, Err(Disconnected)));
            }

            #[test]
            fn a_dropped_receiver_drops_its_messages_and_its_waker() {
                let ((tx, mut rx), message, flag) = ($channel, Arc::new(()), Flag::new());
                assert!(flag.poll(|cx| rx.poll_recv(cx)).is_pending());
                drop(rx);
                assert!(Arc::strong_count(&flag) == 1 && tx.$send(message.clone()).is_err());

                let (tx, rx) = $channel;
                (0..99).for_each(|_| tx.$send(message.clone()).unwrap());
                let closed = waiting(tx.closed());
                drop(rx);
                closed.finish();
                assert!(tx.is_closed() && Arc::strong_count(&message) == 1);
            }

            #[test]
            fn a_message_that_panics_in_drop_does_not_leak_the_others() {
                let ((tx, rx), message) = ($channel, Arc::new(()));
                for n in 0..99 {
                    assert!(tx.$send((message.clone(), OnDrop(move || assert!(n != 40)))).is_ok());
                }
                panics(|| drop(rx));
                drop(tx);
                assert_eq!(Arc::strong_count(&message), 1);
            }

            #[test]
            fn a_weak_sender_is_counted_apart_and_keeps_nothing_open() {
                let (tx, mut rx) = $channel;
                let weak = tx.downgrade();
                let (others, strong) = ([weak.clone(), weak.clone()], weak.upgrade().unwrap());
                assert_eq!(
                    [tx.strong_count(), weak.strong_count(), rx.sender_strong_count()],
                    [2; 3]
                );
                assert_eq!([tx.weak_count(), weak.weak_count(), rx.sender_weak_count()], [3; 3]);
                assert!(strong.same_channel(&tx) && !strong.same_channel(&$channel.0));
                strong.$send(1).unwrap();
                drop((tx, strong, others));
                assert!(weak.upgrade().is_none());
                assert_eq!((weak.strong_count(), weak.weak_count()), (0, 1));
                assert_eq!((now(rx.recv()), now(rx.recv())), (Some(1), None));
            }

            #[test]
            fn a_weak_sender_upgrades_after_the_receiver_has_gone() {
                let (tx, _) = $channel;
                assert!(tx.downgrade().upgrade().unwrap().$send(()).is_err());
            }

            #[test]
            fn both_ends_are_unwind_safe_whatever_the_message() {
                fn check<T: UnwindSafe + RefUnwindSafe + Send + Sync + Unpin>(it: T) -> T {
                    it
                }
                let (tx, mut rx) = check($channel);
                check(tx.downgrade()).upgrade().unwrap().$send(std::cell::Cell::new(1)).unwrap();
                assert_eq!(rx.try_recv().unwrap().get(), 1);
            }
        }
    };
}

promises!(bounded, channel(100), try_send);
promises!(unbounded, unbounded_channel(), send);
