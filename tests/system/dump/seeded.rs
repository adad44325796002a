//! A seeded run that is stuck fails, although a ticker keeps it busy.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rt::sync::{Mutex, Notify};
use rt::time::interval;

use super::*;

/// Runs `main` beside a ticker, and returns the message that it fails with.
fn beside_a_ticker(is_paused: bool, main: impl Future<Output = ()>) -> Option<String> {
    let runtime = Builder::new_current_thread().seed(7).start_paused(is_paused).build().unwrap();
    runtime.spawn(async {
        let mut ticks = interval(Duration::from_millis(10));
        loop {
            ticks.tick().await;
        }
    });
    catch_unwind(AssertUnwindSafe(|| runtime.block_on(main)))
        .err()
        .map(|it| *it.downcast().unwrap())
}

async fn lock_twice() {
    let lock = Arc::new(Mutex::new(()));
    let (_held, wanted) = (lock.lock().await, Arc::clone(&lock));
    rt::spawn(async move { drop(wanted.lock().await) }).await.unwrap();
}

/// The cases take seconds of waiting, so they run side by side.
#[test]
fn it_fails_only_if_the_test_itself_is_stuck() {
    std::thread::scope(|scope| {
        for is_paused in [false, true] {
            scope.spawn(move || {
                let message =
                    beside_a_ticker(is_paused, async { rt::spawn(lock_twice()).await.unwrap() })
                        .unwrap();
                assert!(
                    message.starts_with("with RT_SEED=7 the future of `block_on` waits for ever")
                );
                assert!(message.contains("\ndeadlock:") && message.contains(file!()), "{message}");
            });
        }
        scope.spawn(|| {
            let message = beside_a_ticker(false, async { Notify::new().notified().await }).unwrap();
            assert!(message.contains("only tasks that loop on timers have run"), "{message}");
        });
        let bystander = async {
            rt::spawn(lock_twice());
            sleep(Duration::from_secs(4)).await;
        };
        assert_eq!(beside_a_ticker(false, bystander), None);
        let limited = async { _ = rt::time::timeout(Duration::from_secs(4), lock_twice()).await };
        assert_eq!(beside_a_ticker(false, limited), None);
    });
}
