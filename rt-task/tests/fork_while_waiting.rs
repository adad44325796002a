//! A fork while a thread waits for a lock. It is a program of its own, so that no other thread runs.
#![cfg(all(target_os = "linux", not(miri), not(rt_loom)))]

use std::sync::mpsc;
use std::{fs, thread};

use rt_task::loom::Mutex;

/// Calls `meanwhile` with the lock held and another thread asleep on it. Then lets that one have it.
fn contend(lock: &Mutex<()>, stack: usize, meanwhile: impl FnOnce()) {
    let (name, named) = mpsc::channel();
    thread::scope(|scope| {
        let _held = lock.lock();
        let wait = || {
            name.send(fs::canonicalize("/proc/thread-self/stat").unwrap()).unwrap();
            drop(lock.lock());
        };
        thread::Builder::new().stack_size(stack).spawn_scoped(scope, wait).unwrap();
        let status = named.recv().unwrap();
        while !fs::read_to_string(&status).unwrap().contains(") S ") {
            thread::yield_now();
        }
        meanwhile();
    });
}

#[test]
fn a_new_lock_at_the_same_address_works_in_an_unsanitized_child() {
    let lock = Mutex::new(());
    // SAFETY: the child never goes back to the old lock, whose other user it lacks, and whose bytes
    // are all in cells. It ends with `_exit`, and its alarm bounds a hang.
    contend(&lock, 1 << 20, || unsafe {
        let (pid, mut status) = (libc::fork(), 0);
        if pid == 0 {
            libc::alarm(30);
            (&raw const lock).cast_mut().write(Mutex::new(()));
            // With a larger stack, its waiter does not take the lost one's place in memory.
            contend(&lock, 4 << 20, || ());
            libc::_exit(0);
        }
        assert_eq!((libc::waitpid(pid, &raw mut status, 0), status), (pid, 0));
    });
}
