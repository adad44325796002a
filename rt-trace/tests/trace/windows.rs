//! Paths in Windows' device namespace, `\\.\`.

use std::fs::{self, File};
use std::io::Read;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::ptr::{null, null_mut};
use std::{env, process, thread};

use rt_trace::{Recorder, Timeline};
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Storage::FileSystem::PIPE_ACCESS_INBOUND;
use windows_sys::Win32::System::Pipes::{ConnectNamedPipe, CreateNamedPipeW};

fn timeline() -> (Timeline, Vec<u8>) {
    let runtime = rt_core::Builder::new_current_thread().build().unwrap();
    let (timeline, mut json) = (Recorder::start(runtime.handle()).stop(), Vec::new());
    timeline.write_json(&mut json).unwrap();
    (timeline, json)
}

#[test]
fn a_named_pipe_with_one_instance_gets_the_timeline() {
    let name = format!(r"\\.\pipe\rt-trace-{}", process::id());
    let wide = Vec::from_iter(name.encode_utf16().chain([0]));
    // SAFETY: `wide` ends in NUL, the attributes may be null, and the handle is new.
    let mut server = unsafe {
        let pipe = CreateNamedPipeW(wide.as_ptr(), PIPE_ACCESS_INBOUND, 0, 1, 0, 4096, 0, null());
        assert_ne!(pipe, INVALID_HANDLE_VALUE);
        File::from_raw_handle(pipe)
    };
    let reader = thread::spawn(move || {
        // SAFETY: the handle is open, and is not overlapped.
        unsafe { ConnectNamedPipe(server.as_raw_handle(), null_mut()) };
        let mut got = Vec::new();
        server.read_to_end(&mut got).map(|_| got)
    });
    let (timeline, json) = timeline();
    timeline.save(&name).unwrap();
    assert_eq!(reader.join().unwrap().unwrap(), json);
}

#[test]
fn a_file_that_is_named_through_its_drives_device_is_replaced() {
    let path = env::temp_dir().join(format!("rt-trace-{}.json", process::id()));
    let (timeline, json) = timeline();
    fs::write(&path, vec![b'x'; 2 * json.len()]).unwrap();
    timeline.save(format!(r"\\.\{}", path.display())).unwrap();
    let saved = fs::read(&path).unwrap();
    fs::remove_file(&path).unwrap();
    assert_eq!(saved, json);
}
