//! No thread spins on another, whatever their priorities.
//!
//! A `SCHED_FIFO` thread keeps its processor until it sleeps. If it spins on an ordinary thread that
//! it has preempted there, it spins for ever.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use rt_core::{Builder, Handle};

use crate::alone;
use crate::probes::*;
use crate::system::limit;

const SPAWNS: usize = 3000;

/// The threads that this one starts inherit it.
fn pin_to_one_processor() {
    // SAFETY: all zeroes is an empty set, and the calls use it only at its own size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

/// The threads that this one starts inherit it.
fn become_real_time() -> io::Result<()> {
    // SAFETY: all zeroes is a valid set of parameters, and the call only reads it.
    match unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = 1;
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &parameters)
    } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn spawn_a_task_and_a_job(runtime: &Handle, ran: &Counter) {
    let (task, job) = (ran.clone(), ran.clone());
    runtime.spawn(async move { task.bump() });
    runtime.spawn_blocking(move || job.bump());
}

fn share_a_processor(mut builder: Builder) -> io::Result<()> {
    let ((give, given), (finish, finished)) = (mpsc::channel::<Handle>(), oneshot::channel());
    let ordinary = thread::spawn(move || {
        let (Ok(runtime), ran) = (given.recv(), Counter::default()) else { return };
        (0..SPAWNS).for_each(|_| spawn_a_task_and_a_job(&runtime, &ran));
        wait_until(|| ran.get() == 2 * SPAWNS);
        finish.send(()).unwrap();
    });
    let real_time = thread::spawn(move || {
        become_real_time()?;
        let runtime = builder.max_blocking_threads(4).build().unwrap();
        give.send(runtime.handle().clone()).unwrap();
        let stop = Counter::default();
        thread::scope(|scope| {
            let _stop = stop.on_drop();
            // It wakes the runtime at arbitrary points in the ordinary thread's spawns.
            scope.spawn(|| {
                while stop.get() == 0 {
                    thread::sleep(Duration::from_micros(150));
                    spawn_a_task_and_a_job(runtime.handle(), &Counter::default());
                }
            });
            runtime.block_on(finished).unwrap();
        });
        Ok(())
    });
    ordinary.join().unwrap();
    real_time.join().unwrap()
}

#[test]
fn unsanitized_a_real_time_runtime_shares_a_processor_with_an_ordinary_thread_that_spawns_on_it() {
    let messages = alone(|| {
        // The kernel ends the process if a real-time thread runs for so many microseconds without
        // sleeping, or if the alarm rings.
        limit(libc::RLIMIT_RTTIME, 500_000);
        // SAFETY: the call takes no pointers.
        unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
        pin_to_one_processor();
        if let Err(error) = builders().into_iter().try_for_each(share_a_processor) {
            assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
            writeln!(io::stderr(), "skipped, as the OS refuses SCHED_FIFO: {error}").unwrap();
        }
    });
    // Unlike `eprint!`, this is shown for a test that passes.
    io::stderr().write_all(messages.unwrap_or_default().as_bytes()).unwrap();
}
