//! The bias with the kernel's real barrier, which loom cannot run.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::thread;
use std::time::{Duration, Instant};

use super::alone;
use crate::latch::{Biased, Gate, Latch, Seclusion};

/// Takes the latch until it is biased, which waits for barriers to be affordable.
fn make_local(latch: &Latch<u64>) {
    let biased = (0..500_000_000).any(|_| {
        drop(latch.lock());
        latch.is_local()
    });
    assert!(biased, "is the membarrier system call refused here?");
}

#[test]
fn no_update_is_lost_as_a_bias_ends_and_begins_again() {
    const ROUNDS: u64 = 100;
    let (latch, step) = (Latch::new(0), Barrier::new(2));
    let add = || (0..2000).for_each(|_| *latch.lock() += 1);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..ROUNDS {
                step.wait();
                add();
                step.wait();
            }
        });
        for _ in 0..ROUNDS {
            make_local(&latch);
            step.wait();
            add();
            step.wait();
        }
    });
    assert_eq!(*latch.lock(), ROUNDS * 4000);
}

#[test]
fn an_owner_that_has_gone_holds_nobody_up_and_has_no_successor() {
    let latch = Latch::new(0);
    thread::scope(|scope| drop(scope.spawn(|| make_local(&latch))));
    (0..10_000).for_each(|_| *latch.lock() += 1);
    assert!(!latch.is_local());
}

#[test]
fn the_entry_that_begins_a_bias_keeps_its_own_thread_out() {
    let (gate, left) = (Biased::new(), AtomicBool::new(false));
    let first = (0..500_000_000).map(|_| gate.enter()).find(|flag| {
        flag.store(gate.is_local(), Release);
        gate.is_local()
    });
    let first = first.expect("is the membarrier system call refused here?");
    thread::scope(|scope| {
        scope.spawn(|| {
            // Time for a faulty gate to let the second entry through.
            thread::sleep(Duration::from_millis(20));
            left.store(true, Relaxed);
            first.store(false, Release);
        });
        gate.enter();
        assert!(left.load(Relaxed));
    });
}

/// Has the kernel fail this thread's `membarrier` calls, and those of the threads that it starts.
fn enter_sandbox() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_membarrier as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (on, none): (libc::c_ulong, libc::c_ulong) = (1, 0);
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the kernel only reads the filter, which outlives the call.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, none, none, none), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const filter), 0);
    }
}

/// Adds to the latch on this thread and another, which first runs `prepare`, and checks the sum.
fn contend(latch: &Latch<u64>, prepare: fn()) {
    let (before, start) = (*latch.lock(), Barrier::new(2));
    let add = || {
        start.wait();
        (0..5000).for_each(|_| *latch.lock() += 1);
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            prepare();
            add();
        });
        add();
    });
    assert_eq!(*latch.lock(), before + 10_000);
}

fn can_be_biased() -> bool {
    let latch = Latch::new(());
    (0..5000).for_each(|_| drop(latch.lock()));
    latch.is_local()
}

#[test]
fn no_bias_begins_in_a_sandbox_that_refuses_the_barrier() {
    alone(&[], || {
        enter_sandbox();
        assert!(!can_be_biased());
        contend(&Latch::new(0), || {});
    });
}

#[test]
fn a_bias_from_before_a_sandbox_ends_safely_and_is_the_last() {
    alone(&[], || {
        let (busy, idle) = (Latch::new(0), Latch::new(0));
        make_local(&busy);
        make_local(&idle);
        contend(&busy, enter_sandbox);
        assert!(!busy.is_local() && !can_be_biased());

        let waited = thread::scope(|scope| {
            let evict = || {
                enter_sandbox();
                let start = Instant::now();
                drop(idle.lock());
                start.elapsed()
            };
            scope.spawn(evict).join().unwrap()
        });
        assert!(waited > Duration::from_millis(10), "the owner was not given a tick");
        assert!(!idle.is_local() && !can_be_biased());
    });
}

#[test]
fn a_seclusion_from_before_a_sandbox_ends_and_is_the_last() {
    alone(&[], || {
        let seclusion = Seclusion::default();
        seclusion.begin();
        assert_eq!(seclusion.alone(|| 1), Some(1));
        enter_sandbox();
        seclusion.intrude();
        seclusion.begin();
        assert_eq!(seclusion.alone(|| 1), None);
    });
}

#[test]
fn unsanitized_a_forked_child_ends_inherited_biases_and_begins_its_own() {
    alone(&[], || {
        let (ours, theirs) = (Latch::new(0), Latch::new(0));
        make_local(&ours);
        thread::scope(|scope| scope.spawn(|| make_local(&theirs)).join().unwrap());
        let in_child = || {
            assert!(ours.is_local());
            contend(&ours, || {});
            contend(&theirs, || {});
            make_local(&Latch::new(0));
        };
        // SAFETY: the only other thread is the harness's, which is waiting for this one. The child
        // leaves without returning to it.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(in_child));
                libc::_exit(failed.is_err().into());
            }
            let mut status = -1;
            assert_eq!((libc::waitpid(child, &raw mut status, 0), status), (child, 0));
        }
    });
}
