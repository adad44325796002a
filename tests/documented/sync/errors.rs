//! What errors print, which programs log and tests compare.

use std::error::Error;

use tokio::sync::*;

use crate::probe::now;

#[track_caller]
fn check(error: impl Error, display: &str, debug: &str) {
    assert_eq!((&*error.to_string(), format!("{error:?}").trim_matches('"')), (display, debug));
    assert!(error.source().is_none());
}

#[test]
fn each_channel_error_prints_its_cause() {
    use mpsc::error::*;
    check(SendError(1), "channel closed", "SendError { .. }");
    check(TrySendError::Full(1), "no available capacity", "Full(..)");
    check(TrySendError::Closed(1), "channel closed", "Closed(..)");
    check(SendTimeoutError::Timeout(1), "timed out waiting on send operation", "Timeout(..)");
    check(SendTimeoutError::Closed(1), "channel closed", "Closed(..)");
    check(TryRecvError::Empty, "receiving on an empty channel", "Empty");
    check(TryRecvError::Disconnected, "receiving on a closed channel", "Disconnected");

    let (_, rx) = oneshot::channel::<()>();
    check(now(rx).unwrap_err(), "channel closed", "RecvError(())");
    check(oneshot::error::TryRecvError::Empty, "channel empty", "Empty");
    check(oneshot::error::TryRecvError::Closed, "channel closed", "Closed");

    check(broadcast::error::SendError(1), "channel closed", "SendError(1)");
    check(broadcast::error::RecvError::Closed, "channel closed", "Closed");
    check(broadcast::error::RecvError::Lagged(2), "channel lagged by 2", "Lagged(2)");
    check(broadcast::error::TryRecvError::Empty, "channel empty", "Empty");
    check(broadcast::error::TryRecvError::Closed, "channel closed", "Closed");
    check(broadcast::error::TryRecvError::Lagged(2), "channel lagged by 2", "Lagged(2)");

    let (_, rx) = watch::channel(());
    check(watch::error::SendError(1), "channel closed", "SendError { .. }");
    check(rx.has_changed().unwrap_err(), "channel closed", "RecvError(())");
}

#[test]
fn each_lock_error_prints_its_cause() {
    let (mutex, semaphore) = (Mutex::new(()), Semaphore::new(0));
    let _held = mutex.try_lock();
    semaphore.close();
    check(mutex.try_lock().unwrap_err(), "operation would block", "TryLockError(())");
    check(now(semaphore.acquire()).unwrap_err(), "semaphore closed", "AcquireError(())");
    check(TryAcquireError::Closed, "semaphore closed", "Closed");
    check(TryAcquireError::NoPermits, "no permits available", "NoPermits");
}

#[test]
fn a_send_error_gives_its_message_back() {
    use mpsc::error::{SendError, SendTimeoutError, TrySendError};
    assert_eq!([TrySendError::Full(1), TrySendError::Closed(2)].map(|it| it.into_inner()), [1, 2]);
    let timed = [SendTimeoutError::Timeout(1), SendTimeoutError::Closed(2)];
    assert_eq!(timed.map(|it| it.into_inner()), [1, 2]);
    assert_eq!(TrySendError::from(SendError(1)), TrySendError::Closed(1));
}
