//! Leaked references abort the process before their count can wrap. Each test starts the count at
//! its limit, as months of leaking would.

use std::future::poll_fn;
use std::mem::forget;
use std::os::unix::process::ExitStatusExt;
use std::task::{Poll, Waker};

use super::apart;
use crate::poll::poll_state;
use crate::task::state::MAX_REFS;
use crate::{JoinHandle, Ran, Roster, spawn};

/// `test` calls its argument just before the step that must abort.
fn assert_aborts(test: impl FnOnce(fn())) {
    let at_the_limit = || {
        // SAFETY: the call takes no pointer. It saves the abort from leaving a core file.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
        eprintln!("at the limit");
    };
    if let Some(output) = apart(&[], || test(at_the_limit)) {
        assert!(String::from_utf8_lossy(&output.stderr).contains("at the limit"), "{output:?}");
        assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    }
}

/// Polls a task whose count is `counted`, and whose poll is `poll`.
fn poll_with(counted: i64, poll: impl Fn(&Waker) + Send + 'static) -> (Ran, JoinHandle<()>) {
    let future = poll_fn(move |cx| {
        poll(cx.waker());
        Poll::Pending
    });
    let (task, handle) = spawn(future, forget);
    task.0.header().state.retain(counted - 1);
    (task.run(&Roster::new()), handle)
}

#[test]
fn too_many_abort_handles_abort() {
    assert_aborts(|at_the_limit| {
        let (_, handle) = poll_with(MAX_REFS - 1, |_| {});
        let last = handle.abort_handle();
        at_the_limit();
        forget(last.clone());
    });
}

#[test]
fn too_many_wakers_over_many_polls_abort() {
    assert_aborts(|at_the_limit| {
        forget(poll_with(MAX_REFS, move |waker| {
            forget(waker.clone());
            at_the_limit();
        }));
    });
}

#[test]
fn too_many_wakers_within_one_poll_abort() {
    assert_aborts(|at_the_limit| {
        forget(poll_with(1, move |waker| {
            poll_state::with(|state| state.refs.set(MAX_REFS - 1));
            forget(waker.clone());
            at_the_limit();
            forget(waker.clone());
            std::process::exit(0);
        }));
    });
}
