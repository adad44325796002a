//! A forked child has signals and children of its own, whatever its parent was doing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rt_io::process::Command;
use rt_io::signal::ctrl_c;
use rt_io::signal::unix::{Signal, SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

/// Runs `test` in a forked child, which must pass and not hang.
fn forked(test: impl FnOnce()) {
    // SAFETY: the child never returns to the test harness, whose other threads it lacks.
    unsafe {
        let (pid, mut status) = (libc::fork(), -1);
        if pid == 0 {
            libc::alarm(30);
            libc::_exit(catch_unwind(AssertUnwindSafe(test)).is_err().into());
        }
        libc::waitpid(pid, &mut status, 0);
        assert_eq!(status, 0);
    }
}

/// Raises the signal while the listener is waiting, which must be woken.
fn assert_hears(listener: &mut Signal, number: libc::c_int) {
    let mut heard = pin!(listener.recv());
    let probe = Probe::pending(heard.as_mut());
    raise(number);
    eventually(|| probe.is_woken());
    assert!(poll_once(heard).is_ready());
}

fn listen(number: libc::c_int) -> Signal {
    current_thread().block_on(async { signal(SignalKind::from_raw(number)) }).unwrap()
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU crashes if a forked child starts a thread")]
fn a_child_and_its_own_child_hear_their_signals_and_the_parent_hears_only_its_own() {
    alone(|| {
        let (mut interrupt, mut hangup) = (Box::pin(ctrl_c()), listen(libc::SIGHUP));
        let probe = current_thread().block_on(async { Probe::pending(interrupt.as_mut()) });
        let hear_both = || {
            for number in [libc::SIGINT, libc::SIGTERM] {
                assert_hears(&mut listen(number), number);
            }
            // The parent's wakers belong to a runtime that does not run here.
            assert!(!probe.is_woken());
        };
        forked(|| {
            hear_both();
            forked(hear_both);
            assert_hears(&mut hangup, libc::SIGHUP);
        });
        assert_hears(&mut hangup, libc::SIGHUP);
        assert!(!probe.is_woken() && poll_once(&mut interrupt).is_pending());

        raise(libc::SIGHUP);
        forked(|| assert!(poll_once(hangup.recv()).is_pending()));
    });
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU crashes if a forked child starts a thread")]
fn a_child_that_restored_the_default_action_can_listen_again() {
    alone(|| {
        drop(listen(libc::SIGTERM));
        forked(|| {
            // SAFETY: the call takes no pointer.
            unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
            assert_hears(&mut listen(libc::SIGTERM), libc::SIGTERM);
        });
    });
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU crashes if a forked child starts a thread")]
fn a_child_listens_though_it_was_forked_while_other_threads_handled_signals_and_listened() {
    alone(|| {
        let (runtime, is_over) = (current_thread(), AtomicBool::new(false));
        drop(listen(libc::SIGUSR1));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _context = runtime.enter();
                while !is_over.load(SeqCst) {
                    drop(signal(SignalKind::user_defined1()));
                    raise(libc::SIGUSR1);
                }
            });
            let child = || assert_hears(&mut listen(libc::SIGTERM), libc::SIGTERM);
            let outcome = catch_unwind(|| (0..50).for_each(|_| forked(child)));
            is_over.store(true, SeqCst);
            outcome.unwrap();
        });
    });
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU crashes if a forked child starts a thread")]
fn a_child_forked_beside_the_reaper_awaits_and_reaps_its_own_children() {
    let drop_one = || {
        let (child, input) = current_thread().block_on(async { lingering(false) });
        (child.id().unwrap(), input)
    };
    alone(|| {
        let (pid, input) = drop_one();
        forked(|| {
            let status = current_thread().block_on(async { Command::new("true").status().await });
            assert!(status.unwrap().success());
            let (pid, input) = drop_one();
            drop(input);
            eventually(|| !exists(pid));
        });
        drop(input);
        eventually(|| !exists(pid));
    });
}
