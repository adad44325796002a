//! The channels in the runtime's own tasks.

use std::time::Duration;

use rt_core::{Builder, Runtime, spawn};
use rt_sync::mpsc::{self, error::SendTimeoutError};
use rt_sync::oneshot;
use rt_time::{Instant, advance, sleep};

const SECOND: Duration = Duration::from_secs(1);

fn paused() -> Runtime {
    Builder::new_current_thread().start_paused(true).build().unwrap()
}

#[test]
fn send_timeout_counts_from_the_call_and_hands_the_message_back() {
    paused().block_on(async {
        let (tx, mut rx) = mpsc::channel(1);
        tx.send_timeout(1, Duration::ZERO).await.unwrap();
        let (start, late) = (Instant::now(), tx.send_timeout(2, 3 * SECOND));
        advance(2 * SECOND).await;
        assert_eq!(late.await, Err(SendTimeoutError::Timeout(2)));
        assert_eq!(start.elapsed(), 3 * SECOND);

        spawn(async move {
            sleep(SECOND).await;
            assert_eq!(rx.recv().await, Some(1));
            sleep(SECOND).await;
        });
        assert_eq!(tx.send_timeout(3, Duration::MAX).await, Ok(()));
        assert_eq!(tx.send_timeout(4, Duration::MAX).await, Err(SendTimeoutError::Closed(4)));
    });
}

#[test]
fn send_timeout_can_be_made_outside_the_runtime() {
    let (runtime, (tx, _rx)) = (paused(), mpsc::channel(1));
    tx.try_send(1).unwrap();
    let start = runtime.block_on(async {
        advance(3600 * SECOND).await;
        Instant::now()
    });
    assert_eq!(runtime.block_on(tx.send_timeout(2, SECOND)).unwrap_err().into_inner(), 2);
    assert_eq!(runtime.block_on(async { start.elapsed() }), SECOND);
}

#[test]
fn requests_from_two_runtimes_each_get_their_own_reply() {
    let runtimes =
        [Builder::new_multi_thread().worker_threads(4), &mut Builder::new_current_thread()]
            .map(|builder| builder.build().unwrap());
    for capacity in [1, 64] {
        let (tx, mut rx) = mpsc::channel::<(u32, oneshot::Sender<u32>)>(capacity);
        let server = runtimes[0].spawn(async move {
            let mut served = 0;
            while let Some((n, reply)) = rx.recv().await {
                served += u32::from(reply.send(n + 1).is_ok());
            }
            served
        });
        for (client, tx) in std::iter::repeat_n(tx, 20).enumerate() {
            runtimes[client % 2].spawn(async move {
                for n in 0..200 {
                    let (reply, answer) = oneshot::channel();
                    tx.send((n, reply)).await.unwrap();
                    assert_eq!(answer.await, Ok(n + 1));
                }
            });
        }
        assert_eq!(runtimes[1].block_on(server).unwrap(), 4000);
    }
}

#[test]
fn a_receiver_that_blocks_its_thread_has_already_released_the_sender() {
    let (tx, mut rx) = mpsc::channel(64);
    let (progress, sent) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        (0..).take_while(|&n| tx.blocking_send(n).is_ok()).try_for_each(|n| progress.send(n))
    });
    paused().block_on(async move {
        for n in 0..1000 {
            assert_eq!(rx.recv().await, Some(n));
            assert!(sent.iter().any(|sent| sent == n + 64));
        }
    });
}
