//! The standard streams on a console, and with no handle. Each test has a process of its own.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;

use rt_io::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin};
use windows_sys::Win32::System::Console::{
    COORD, ReadConsoleOutputCharacterW, STD_ERROR_HANDLE, STD_INPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::isolation::*;
use crate::probes::*;

#[test]
fn a_console_shows_characters_that_were_split_between_writes_and_survives_bad_ones() {
    if let Some(mut command) = own_process() {
        return assert_passes(command.creation_flags(CREATE_NO_WINDOW));
    }
    let screen = File::options().read(true).write(true).open("CONOUT$").unwrap();
    let report = std::io::stderr().as_raw_handle();
    super::redirect(STD_ERROR_HANDLE, &screen);
    let written = current_thread().block_on(async {
        for byte in "é€".bytes().chain(*b"\xffz") {
            stderr().write_u8(byte).await?;
        }
        stderr().flush().await
    });
    let (mut shown, origin) = ([0; 4], COORD { X: 0, Y: 0 });
    // SAFETY: `report` is still open. The second call writes four units, and one count.
    unsafe {
        SetStdHandle(STD_ERROR_HANDLE, report);
        ReadConsoleOutputCharacterW(screen.as_raw_handle(), shown.as_mut_ptr(), 4, origin, &mut 0);
    }
    written.unwrap();
    assert_eq!(String::from_utf16_lossy(&shown), "é€\u{fffd}z");
}

#[test]
fn a_stream_with_no_handle_is_empty_and_takes_everything() {
    alone(|| {
        for stream in [STD_INPUT_HANDLE, STD_ERROR_HANDLE] {
            // SAFETY: the process is this test's own.
            unsafe { SetStdHandle(stream, std::ptr::null_mut()) };
        }
        current_thread().block_on(async {
            assert_eq!(stdin().read(&mut [0]).await.unwrap(), 0);
            stderr().write_all(b"unheard").await.and(stderr().flush().await).unwrap();
        });
    });
}

#[test]
fn a_return_from_main_writes_what_was_accepted_though_no_job_has_run() {
    let Some(mut command) = own_process() else {
        let [runtime, _] = with_one_pool_thread();
        let held = runtime.block_on(async { hold_pool() });
        runtime.block_on(stderr().write_all(b"last words")).unwrap();
        return std::mem::forget((runtime, held));
    };
    assert_eq!(command.output().unwrap().stderr, b"last words");
}

#[test]
fn an_exit_is_not_held_up_by_a_write_that_is_stuck() {
    let Some(mut command) = own_process() else {
        let (mut far, near) = std::io::pipe().unwrap();
        super::redirect(STD_ERROR_HANDLE, &near);
        let runtime = current_thread();
        runtime.block_on(stderr().write_all(&vec![7; 1 << 20])).unwrap();
        std::io::Read::read_exact(&mut far, &mut [0]).unwrap();
        std::process::exit(7);
    };
    assert_eq!(command.output().unwrap().status.code(), Some(7));
}
