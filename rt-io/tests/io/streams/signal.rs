//! Signals. Handlers belong to the process, so each test that installs one has its own.

use std::io::ErrorKind;
use std::pin::pin;
use std::task::Context;

use rt_io::signal::ctrl_c;
use rt_io::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

#[test]
fn no_handler_is_installed_unasked_and_one_that_is_asked_for_stays() {
    alone(|| {
        let mut expected = handled();
        let runtime = rt_core::Builder::new_multi_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let mut interrupted = pin!(ctrl_c());
            assert_eq!(handled(), expected);
            assert!(poll_once(&mut interrupted).is_pending());
            raise(libc::SIGINT);
            interrupted.await.unwrap();
        });
        drop(runtime);
        expected.insert(0, libc::SIGINT);
        assert_eq!(handled(), expected);
        raise(libc::SIGINT);
    });
}

#[test]
fn a_listener_hears_its_own_kind_from_its_making_on_and_a_dropped_call_loses_none() {
    alone(|| {
        let runtime = current_thread();
        let _context = runtime.enter();
        let mut early = signal(SignalKind::user_defined1()).unwrap();
        let mut other = signal(SignalKind::user_defined2()).unwrap();
        assert!(poll_once(early.recv()).is_pending());
        (0..1000).for_each(|_| raise(libc::SIGUSR1));
        let mut late = signal(SignalKind::from(libc::SIGUSR1)).unwrap();
        let mut heard =
            || [&mut early, &mut late, &mut other].map(|s| poll_once(s.recv()).is_ready());
        assert_eq!([heard(), heard()], [[true, false, false], [false; 3]]);
        raise(libc::SIGUSR1);
        assert_eq!(heard(), [true, true, false]);
    });
}

#[test]
fn every_runtime_hears_even_when_the_first_has_ended() {
    alone(|| {
        let listen = || signal(SignalKind::hangup()).unwrap();
        let mut survivor = current_thread().block_on(async { listen() });
        let (woken, waker) = Probe::with_waker();
        assert!(survivor.poll_recv(&mut Context::from_waker(&waker)).is_pending());
        let (heard, hearings) = std::sync::mpsc::channel();
        let threads = both_flavours().map(|runtime| {
            let (mut listener, heard) = (runtime.block_on(async { listen() }), heard.clone());
            let task = runtime.spawn(async move {
                for _ in 0..200 {
                    heard.send(listener.recv().await).unwrap();
                }
            });
            std::thread::spawn(move || runtime.block_on(task).unwrap())
        });
        for _ in 0..200 {
            raise(libc::SIGHUP);
            assert_eq!(hearings.iter().take(2).flatten().count(), 2);
        }
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        eventually(|| woken.is_woken());
    });
}

#[test]
fn a_signal_that_cannot_be_handled_is_an_error_that_names_it() {
    current_thread().block_on(async {
        for number in [libc::SIGKILL, libc::SIGSTOP, libc::SIGSEGV, 0, -1, 1000] {
            let error = signal(SignalKind::from_raw(number)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Other);
            assert!(error.to_string().contains(&number.to_string()));
        }
    });
}

#[test]
#[should_panic = "runtime"]
fn listening_needs_a_runtime() {
    let _ = signal(SignalKind::window_change());
}

#[test]
fn a_handler_that_was_there_before_is_still_called_with_what_it_asked_for() {
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

    static LAST: AtomicI32 = AtomicI32::new(0);
    extern "C" fn plain(number: libc::c_int) {
        LAST.store(number, SeqCst);
    }
    extern "C" fn detailed(_: libc::c_int, info: &libc::siginfo_t, _: *mut libc::c_void) {
        LAST.store(info.si_signo, SeqCst);
    }
    alone(|| {
        let handlers = [
            (libc::SIGUSR1, plain as *const (), 0),
            (libc::SIGUSR2, detailed as *const (), libc::SA_SIGINFO),
        ];
        for (number, handler, flags) in handlers {
            // SAFETY: all zeros is a valid `sigaction`, and each handler suits its flags.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                (action.sa_sigaction, action.sa_flags) = (handler as usize, flags);
                libc::sigaction(number, &action, std::ptr::null_mut());
            }
            let mut listener = current_thread().block_on(async { signal(number.into()) }).unwrap();
            raise(number);
            assert!(LAST.load(SeqCst) == number && poll_once(listener.recv()).is_ready());
        }
    });
}
