//! The console's events. Each test has a process and a console of its own, so no other hears them.

use std::ffi::c_void;
use std::future::poll_fn;
use std::io::Result;
use std::mem::transmute;
use std::os::windows::process::CommandExt;
use std::pin::pin;
use std::process::{Command, Output};
use std::ptr::{null, null_mut, without_provenance};
use std::time::Duration;

use tokio::signal::windows::*;
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT, CTRL_SHUTDOWN_EVENT,
    GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CreateThread};
use windows_sys::core::{s, w};

use crate::poll_once;

/// Runs `program` in a copy of the calling test.
fn run(program: impl Future<Output = Result<()>>) -> Output {
    const ROLE: &str = "DOCUMENTED_CONSOLE_CHILD";
    if std::env::var_os(ROLE).is_some() {
        // SAFETY: it only undoes a parent's choice to ignore Ctrl-C, which children inherit.
        unsafe { SetConsoleCtrlHandler(None, 0) };
        tokio::runtime::Runtime::new().unwrap().block_on(program).unwrap();
        println!("it reached its end");
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env(ROLE, "").creation_flags(CREATE_NO_WINDOW).output().unwrap()
}

fn assert_passes(program: impl Future<Output = Result<()>>) {
    let output = run(program);
    assert!(output.stdout.ends_with(b"it reached its end\n"), "{output:?}");
}

/// Does as Windows does for an event that no program can send: it starts a thread in `CtrlRoutine`.
fn simulate(event: u32) {
    type Start = unsafe extern "system" fn(*mut c_void) -> u32;
    // SAFETY: the function is made to be a thread's start, with the event for its argument.
    let thread = unsafe {
        let start = GetProcAddress(GetModuleHandleW(w!("kernelbase.dll")), s!("CtrlRoutine"));
        let start = transmute::<unsafe extern "system" fn() -> isize, Start>(start.unwrap());
        CreateThread(null(), 0, Some(start), without_provenance(event as usize), 0, null_mut())
    };
    assert!(!thread.is_null());
}

fn raise(event: u32) {
    // Wine can send only Ctrl-C.
    if cfg!(rt_wine) && event != CTRL_C_EVENT {
        return simulate(event);
    }
    // SAFETY: the call takes no pointer. This process is alone on its console.
    assert_ne!(unsafe { GenerateConsoleCtrlEvent(event, 0) }, 0);
}

#[test]
fn ctrl_c_listens_from_its_first_poll() {
    assert_passes(async {
        let (mut first, mut later) = (pin!(tokio::signal::ctrl_c()), pin!(tokio::signal::ctrl_c()));
        assert!(poll_once(&mut first).is_pending());
        raise(CTRL_C_EVENT);
        first.await?;
        assert!(poll_once(&mut later).is_pending());
        raise(CTRL_C_EVENT);
        later.await
    });
}

#[test]
fn every_listener_hears_its_own_kind_and_no_other() {
    assert_passes(async {
        let (mut listeners, mut breaks) = ([ctrl_c()?, ctrl_c()?], ctrl_break()?);
        let (mut close, mut logoff, mut shutdown) =
            (ctrl_close()?, ctrl_logoff()?, ctrl_shutdown()?);
        for _ in 0..3 {
            assert!(poll_once(listeners[0].recv()).is_pending());
            raise(CTRL_C_EVENT);
            assert_eq!(listeners[0].recv().await, Some(()));
            assert_eq!(poll_fn(|cx| listeners[1].poll_recv(cx)).await, Some(()));
            assert!(poll_once(breaks.recv()).is_pending());
        }
        raise(CTRL_BREAK_EVENT);
        assert_eq!(breaks.recv().await, Some(()));
        let others = [
            poll_once(listeners[0].recv()),
            poll_once(close.recv()),
            poll_once(logoff.recv()),
            poll_once(shutdown.recv()),
        ];
        assert!(others.iter().all(|poll| poll.is_pending()));
        Ok(())
    });
}

#[test]
fn an_event_whose_listeners_are_gone_ends_the_process() {
    let output = run(async {
        let _other_kind = ctrl_break()?;
        drop(ctrl_c()?);
        raise(CTRL_C_EVENT);
        tokio::time::sleep(Duration::from_secs(60)).await;
        Ok(())
    });
    let status = if cfg!(rt_wine) { 0 } else { STATUS_CONTROL_C_EXIT };
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert!(!output.stdout.ends_with(b"it reached its end\n"));
}

/// Each needs a process of its own: its handler never returns, and so keeps out the next.
macro_rules! last_events {
    ($($test:ident: $listen:ident, $event:ident;)*) => {$(
        #[test]
        fn $test() {
            assert_passes(async {
                let mut listener = $listen()?;
                simulate($event);
                assert_eq!(listener.recv().await, Some(()));
                Ok(())
            });
        }
    )*};
}

last_events! {
    a_close_leaves_time_to_clean_up: ctrl_close, CTRL_CLOSE_EVENT;
    a_logoff_leaves_time_to_clean_up: ctrl_logoff, CTRL_LOGOFF_EVENT;
    a_shutdown_leaves_time_to_clean_up: ctrl_shutdown, CTRL_SHUTDOWN_EVENT;
}

#[test]
fn listening_needs_no_runtime() {
    assert!(poll_once(ctrl_logoff().unwrap().recv()).is_pending());
}
