//! Tests with bugs that only some schedules show. Several are meant to fail.

use std::process::ExitCode;
use std::sync::Arc;

use rt::sync::{Mutex, Notify};

/// The bug: an audit can come between the debit and the credit. First in, first out, it is too
/// late for that.
async fn audit_a_transfer() -> u32 {
    let accounts = Arc::new([Mutex::new(100), Mutex::new(0)]);
    let (ours, theirs) = (Arc::clone(&accounts), accounts);
    let transfer = rt::spawn(async move {
        *ours[0].lock().await -= 30;
        rt::task::yield_now().await;
        *ours[1].lock().await += 30;
    });
    let audit = rt::spawn(async move {
        for _ in 0..5 {
            rt::task::yield_now().await;
        }
        *theirs[0].lock().await + *theirs[1].lock().await
    });
    transfer.await.unwrap();
    audit.await.unwrap()
}

#[rt::test]
async fn once() {
    assert_eq!(audit_a_transfer().await, 100);
}

#[rt::test(seeds = 1000)]
async fn panics() {
    println!("a run");
    assert_eq!(audit_a_transfer().await, 100);
}

#[rt::test(seeds = 1000)]
async fn errs() -> Result<(), Box<dyn std::error::Error>> {
    println!("a run");
    if audit_a_transfer().await != 100 {
        return Err("money is missing".into());
    }
    Ok(())
}

#[rt::test(seeds = 1000, flavor = "local", start_paused = true)]
async fn exits() -> ExitCode {
    println!("a run");
    ExitCode::from(u8::from(audit_a_transfer().await != 100))
}

#[rt::test(seeds = 25)]
async fn passes() {
    println!("a run");
}

#[rt::test(flavor = "multi_thread")]
async fn threads() {}

/// The bug: the notification is lost if it comes first.
#[rt::test(seeds = 1000)]
async fn hangs() {
    let ready = Arc::new(Notify::new());
    let theirs = Arc::clone(&ready);
    let waiter = rt::spawn(async move { theirs.notified().await });
    rt::spawn(async move { ready.notify_waiters() });
    waiter.await.unwrap();
}

#[rt::test]
async fn order() {
    let log = Arc::new(std::sync::Mutex::new(Vec::new()));
    let tasks = ["a", "b", "c", "d"].map(|name| {
        let log = Arc::clone(&log);
        rt::spawn(async move {
            let branch = rt::select! { () = async {} => "left", () = async {} => "right" };
            log.lock().unwrap().push((name, branch));
        })
    });
    for task in tasks {
        task.await.unwrap();
    }
    println!("order: {:?}", log.lock().unwrap());
}

#[rt::test(seeds = 1000, unhandled_panic = "shutdown_runtime")]
async fn detached() {
    let (done, is_done) = rt::sync::oneshot::channel::<()>();
    println!("spawned at line {}", line!() + 1);
    rt::spawn(async move {
        let _done = done;
        assert!(audit_a_transfer().await == 100, "money is missing");
    });
    _ = is_done.await;
}
