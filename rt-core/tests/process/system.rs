//! An OS that refuses and interrupts.

use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Barrier};
use std::{fs, thread};

use rt_core::driver::{self, Interest, Readiness};
use rt_core::{Builder, block_in_place, spawn, spawn_blocking};

use crate::probes::*;
use crate::{alone, threads_and_descriptors};

#[cfg(target_env = "gnu")]
type Resource = libc::__rlimit_resource_t;
#[cfg(not(target_env = "gnu"))]
type Resource = libc::c_int;

pub fn limit(resource: Resource, most: usize) {
    let limit = libc::rlimit { rlim_cur: most as _, rlim_max: most as _ };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

#[test]
fn unsanitized_build_fails_cleanly_when_the_os_refuses_a_thread_or_a_descriptor() {
    alone(|| {
        let before = threads_and_descriptors();
        let refusal = |builder: &mut Builder| builder.build().unwrap_err().to_string();
        limit(libc::RLIMIT_AS, 64 << 30);
        // Room for no worker's stack, and then for some.
        for stack in [128 << 30, 4 << 30] {
            let message =
                refusal(Builder::new_multi_thread().worker_threads(32).thread_stack_size(stack));
            assert!(message.starts_with("could not start a worker thread"), "{message}");
        }
        for count in [65_537, usize::MAX] {
            let error = Builder::new_multi_thread().worker_threads(count).build().unwrap_err();
            assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput);
        }
        // Room for one more descriptor, which takes the lowest number that is free.
        wait_until(|| threads_and_descriptors() == before);
        let lowest = fs::File::open("/dev/null").unwrap().as_raw_fd();
        limit(libc::RLIMIT_NOFILE, lowest as usize + 1);
        for mut builder in builders() {
            let message = refusal(builder.enable_io());
            assert!(message.starts_with("could not open the runtime's descriptors"), "{message}");
        }
        wait_until(|| threads_and_descriptors() == before);
    });
}

#[test]
fn unsanitized_after_enable_io_every_worker_registers_a_socket_with_no_descriptor_to_spare() {
    alone(|| {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_io().build().unwrap();
        let (without_io, both_run) = (workers(2), Arc::new(Barrier::new(2)));
        let (refused, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
        let pairs = [(); 2].map(|()| std::os::unix::net::UnixStream::pair().unwrap());
        limit(libc::RLIMIT_NOFILE, 0);
        let refusal = Readiness::new(without_io.handle(), refused).unwrap_err();
        assert_eq!(refusal.raw_os_error(), Some(libc::EMFILE));
        let on_each_worker = pairs.map(|(socket, mut peer)| {
            let (handle, both_run) = (runtime.handle().clone(), Arc::clone(&both_run));
            runtime.spawn(async move {
                both_run.wait();
                let socket = Readiness::new(&handle, socket).unwrap();
                peer.write_all(&[1]).unwrap();
                socket.ready(Interest::READABLE).await.unwrap();
            })
        });
        runtime.block_on(futures::future::try_join_all(on_each_worker)).unwrap();
    });
}

#[test]
fn a_current_thread_runtime_opens_descriptors_when_asked_to_or_when_it_first_waits() {
    alone(|| {
        let before = threads_and_descriptors().1;
        let runtime = Builder::new_current_thread().build().unwrap();
        assert_eq!(in_task(&runtime, async { threads_and_descriptors().1 }), before);
        let _timed = Builder::new_current_thread().enable_time().build().unwrap();
        assert!(threads_and_descriptors().1 > before);

        // Refused, it fails sockets and still serves everything else.
        let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
        limit(libc::RLIMIT_NOFILE, 0);
        let refusal = Readiness::new(runtime.handle(), socket).unwrap_err();
        assert_eq!(refusal.raw_os_error(), Some(libc::EMFILE));
        let metrics = runtime.metrics();
        let job = runtime.spawn_blocking(move || wait_until(|| metrics.worker_park_count(0) > 2));
        runtime.block_on(job).unwrap();
    });
}

#[test]
fn a_panic_in_the_hook_for_every_build_harms_no_runtime() {
    alone(|| {
        let before = threads_and_descriptors();
        driver::on_every_build(|_| explode());
        assert_eq!(all_runtimes().map(|runtime| in_task(&runtime, async { 1 })), [1; 3]);
        wait_until(|| threads_and_descriptors() == before);
    });
}

/// Interrupts whatever each of this process's threads is waiting in.
fn interrupt_every_thread() {
    for thread in fs::read_dir("/proc/self/task").unwrap() {
        let id: libc::pid_t = thread.unwrap().file_name().to_str().unwrap().parse().unwrap();
        // SAFETY: the calls take no pointers, and the signal has a handler.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, libc::SIGUSR1) };
    }
}

#[test]
fn a_storm_of_signals_loses_no_event_and_cuts_no_wait_short() {
    extern "C" fn ignore(_: libc::c_int) {}
    alone(|| {
        // SAFETY: all zeroes is an action with no `SA_RESTART`, and the handler does nothing.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = ignore as *const () as usize;
            assert_eq!(libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut()), 0);
        }
        let storm = || (0..10).for_each(|_| (interrupt_every_thread(), thread::yield_now()).0);
        for mut builder in builders() {
            let runtime = builder.build().unwrap();
            let (socket, mut peer) = socket_pair(runtime.handle());
            let echo = thread::spawn(move || {
                let mut byte = [0];
                while peer.read_exact(&mut byte).is_ok() {
                    storm();
                    peer.write_all(&byte).unwrap();
                }
            });
            let is_shared = driver::workers(runtime.handle()) > 1;
            in_task(&runtime, async move {
                for byte in 0..10 {
                    socket.get_ref().write_all(&[byte]).unwrap();
                    assert_eq!(read_byte(&socket, &Counter::default()).await.unwrap(), Some(byte));
                    spawn(spawn_blocking(storm)).await.unwrap().unwrap();
                    is_shared.then(|| block_in_place(storm));
                }
            });
            echo.join().unwrap();

            let (started, handle) = (Counter::default(), runtime.handle().clone());
            let start = started.on_drop();
            let job = runtime.spawn_blocking(move || {
                drop(start);
                wait_until(|| handle.try_spawn(async {}, drop).is_err());
                storm();
            });
            wait_until(|| started.get() == 1);
            assert!(runtime.shutdown_within(Some(PATIENCE)) && job.is_finished());
        }
    });
}
