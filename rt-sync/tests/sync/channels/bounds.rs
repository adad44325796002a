//! The traits that each type has, and how misuse is reported.

use std::cell::Cell;
use std::fmt::Debug;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};

use rt_sync::{broadcast, mpsc, oneshot, watch};

/// `Send`, and nothing else.
type Awkward = (Cell<u8>, PhantomPinned, Box<dyn Send>);

#[test]
fn handles_and_their_futures_ask_only_that_messages_are_send() {
    fn shareable<T: Send + Sync + Unpin + Debug>() {}
    fn handle<T: Send + Sync + Unpin + Debug + UnwindSafe + RefUnwindSafe>() {}
    fn future(_: impl Future + Send + Sync) {}

    handle::<(mpsc::Sender<Awkward>, mpsc::WeakSender<Awkward>, mpsc::Receiver<Awkward>)>();
    handle::<(mpsc::UnboundedSender<Awkward>, mpsc::WeakUnboundedSender<Awkward>)>();
    handle::<(mpsc::UnboundedReceiver<Awkward>, mpsc::OwnedPermit<Awkward>)>();
    handle::<(mpsc::Permit<'_, Awkward>, mpsc::PermitIterator<'_, Awkward>)>();
    handle::<(broadcast::Sender<Awkward>, broadcast::Receiver<Awkward>)>();
    handle::<broadcast::WeakSender<Awkward>>();
    type Shared = (PhantomPinned, Box<dyn Send + Sync>);
    handle::<(watch::Sender<Shared>, watch::Receiver<Shared>)>();
    shareable::<(oneshot::Sender<Awkward>, oneshot::Receiver<Awkward>)>();

    let (tx, mut rx) = mpsc::channel::<Awkward>(1);
    future(async { (tx.reserve().await.is_ok(), tx.reserve_many(1).await.is_ok()) });
    future(async { (tx.closed().await, tx.clone().reserve_owned().await) });
    future(rx.recv());
    future(mpsc::channel(1).0.send(1));
    let (tx, mut rx) = broadcast::channel(1);
    tx.send(Cell::new(1)).unwrap();
    future(rx.recv());
    future(tx.closed());
    let (tx, mut rx) = watch::channel(1);
    future(rx.changed());
    future(rx.wait_for(|_| true));
    future(tx.closed());
}

#[track_caller]
fn assert_panics_with<R>(fix: &str, misuse: impl FnOnce() -> R) {
    let text = crate::probe::panic_of(misuse);
    assert!(text.contains(fix), "{text}");
}

#[test]
fn a_bad_capacity_names_the_fix() {
    assert_panics_with("at least 1", || mpsc::channel::<()>(0));
    assert_panics_with("unbounded_channel", || mpsc::channel::<()>(usize::MAX));
    assert_panics_with("at least 1", || broadcast::channel::<()>(0));
    assert_panics_with("at most", || broadcast::channel::<()>(usize::MAX));
}

#[test]
fn a_blocking_call_in_a_task_names_the_fix_even_if_it_would_not_block() {
    let _in_a_task = rt_task::park::Driving::begin();
    let (tx, mut rx) = mpsc::channel(2);
    tx.try_send(1).unwrap();
    assert_panics_with("spawn_blocking", || tx.blocking_send(2));
    assert_panics_with("spawn_blocking", || rx.blocking_recv());
    assert_panics_with("spawn_blocking", || rx.blocking_recv_many(&mut Vec::new(), 1));
    assert_panics_with("spawn_blocking", || oneshot::channel::<()>().1.blocking_recv());
    assert_panics_with("spawn_blocking", || { broadcast::channel::<()>(1).1 }.blocking_recv());
    assert_eq!(rx.len(), 1);
}

/// Messages with trait objects or borrows in them are where the compiler's proof of `Send` is frail.
#[test]
fn a_task_that_uses_every_channel_can_be_sent() {
    type Message<'a> = (std::sync::Arc<dyn Fn(&str) -> usize + Send + Sync>, &'a str);
    fn task(message: Message<'_>) -> std::pin::Pin<Box<dyn Future<Output = usize> + Send + '_>> {
        Box::pin(async move {
            let (tx, mut rx) = mpsc::channel(3);
            tx.reserve().await.unwrap().send(message.clone());
            tx.clone().reserve_owned().await.unwrap().send(message.clone());
            tx.send(message).await.unwrap();
            rx.recv_many(&mut Vec::new(), 2).await;
            let message = rx.recv().await.unwrap();
            drop(rx);
            tx.closed().await;
            let (tx, mut rx) = broadcast::channel(1);
            assert!(tx.send(message).is_ok());
            let (_tx, mut rx) = watch::channel(rx.recv().await.unwrap());
            rx.mark_changed();
            rx.changed().await.unwrap();
            let (call, text) = rx.wait_for(|_| true).await.unwrap().clone();
            call(text)
        })
    }
    assert_eq!(crate::probe::now(task((std::sync::Arc::new(str::len), &String::from("abc")))), 3);
}
