//! A `File` over a socket, a pipe or a terminal, in either mode: it waits, and holds nothing up.

use std::fs::File as StdFile;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::ptr::null_mut;

use futures::future::try_join;
use rt_core::driver::blocking_pool;
use rt_core::is_rt_shutdown_err;
use rt_io::fs::File;
use rt_io::io::{AsyncReadExt, AsyncWriteExt, split};

use crate::probes::*;

pub fn set_nonblocking(fd: &impl AsRawFd, on: bool) {
    // SAFETY: this request reads one `int`.
    assert_eq!(unsafe { libc::ioctl(fd.as_raw_fd(), libc::FIONBIO, &libc::c_int::from(on)) }, 0);
}

/// A raw terminal whose reads wait for `least` bytes, and its other end.
fn terminal(least: u8) -> [OwnedFd; 2] {
    let (mut near, mut far) = (0, 0);
    // SAFETY: every pointer is valid or an allowed null, all zeros is a valid `termios`, and the
    // descriptors are new.
    unsafe {
        assert_eq!(libc::openpty(&mut far, &mut near, null_mut(), null_mut(), null_mut()), 0);
        let mut modes = std::mem::zeroed();
        libc::tcgetattr(near, &mut modes);
        libc::cfmakeraw(&mut modes);
        modes.c_cc[libc::VMIN] = least;
        assert_eq!(libc::tcsetattr(near, libc::TCSANOW, &modes), 0);
        [near, far].map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

fn socket() -> [OwnedFd; 2] {
    <[UnixStream; 2]>::from(UnixStream::pair().unwrap()).map(Into::into)
}

fn pipe() -> [OwnedFd; 2] {
    std::io::pipe().map(|(reader, writer)| [reader.into(), writer.into()]).unwrap()
}

const TWO_WAY: [fn() -> [OwnedFd; 2]; 2] = [socket, || terminal(1)];
const ALL: [fn() -> [OwnedFd; 2]; 3] = [TWO_WAY[0], TWO_WAY[1], pipe];

/// Each of `kinds` in each mode: an end to read, and one to write.
fn ends(kinds: &[fn() -> [OwnedFd; 2]]) -> impl Iterator<Item = (File, StdFile)> {
    kinds.iter().flat_map(|make| [(make, false), (make, true)]).map(|(make, nonblocking)| {
        let [near, far] = make();
        set_nonblocking(&near, nonblocking);
        (near.into(), far.into())
    })
}

#[test]
fn reads_and_writes_wait_in_either_mode() {
    let sent: Vec<u8> = (0..500_000u32).map(|at| (at % 251) as u8).collect();
    for (mut reader, far) in ends(&ALL) {
        set_nonblocking(&far, true);
        let (mut writer, mut got) = (File::from(far), vec![0; sent.len()]);
        let write = async { writer.write_all(&sent).await.and(writer.flush().await) };
        current_thread().block_on(try_join(reader.read_exact(&mut got), write)).unwrap();
        assert!(got == sent);
    }
}

#[test]
fn a_dropped_read_holds_up_no_other_call_and_loses_nothing() {
    for (mut file, mut far) in ends(&TWO_WAY) {
        current_thread().block_on(async {
            for call in 0..4 {
                assert!(poll_once(file.read(&mut [0; 8])).is_pending());
                match call {
                    0 => file.flush().await.unwrap(),
                    1 => drop(file.metadata().await.unwrap()),
                    2 => file.write_u8(b'?').await.and(file.flush().await).unwrap(),
                    _ => file = file.into_std().await.into(),
                }
            }
            assert_eq!(far.read(&mut [0; 8]).unwrap(), 1);
            assert!(poll_once(file.read(&mut [0; 8])).is_pending());
            far.write_all(b"a").unwrap();
            eventually(|| blocking_pool(&rt_core::Handle::current()).is_idle());
            file.write_u8(b'?').await.unwrap();
            assert_eq!(file.read_u8().await.unwrap(), b'a');
        });
    }
}

#[test]
fn a_waiting_read_gives_way_to_the_other_half() {
    for (file, mut far) in ends(&TWO_WAY) {
        let (mut reader, mut writer) = split(file);
        let echo = std::thread::spawn(move || {
            far.read_exact(&mut [0]).and(far.write_all(b"!")).map(|()| far)
        });
        let both = current_thread().block_on(try_join(reader.read_u8(), writer.write_u8(b'?')));
        assert_eq!(both.unwrap().0, b'!');
        echo.join().unwrap().unwrap();
    }
}

#[test]
fn a_waiting_read_ends_with_its_file() {
    for (mut file, _far) in ends(&ALL) {
        let runtime = current_thread();
        assert!(runtime.block_on(async { poll_once(file.read_u8()) }).is_pending());
        drop(file);
        eventually(|| blocking_pool(runtime.handle()).is_idle());
    }
}

#[test]
fn a_waiting_read_ends_with_its_runtime() {
    for (mut file, mut far) in ends(&ALL) {
        for runtime in both_flavours() {
            let handle = runtime.handle().clone();
            let context = handle.enter();
            let mut read = pin!(file.read_u8());
            Probe::pending(read.as_mut());
            eventually(|| !blocking_pool(&handle).running().is_empty());
            drop(runtime);
            assert!(is_rt_shutdown_err(&block_on(read).unwrap_err()));
            drop(context);
        }
        far.write_all(b"a").unwrap();
        assert_eq!(current_thread().block_on(file.read_u8()).unwrap(), b'a');
    }
}

#[test]
fn a_read_that_would_not_wait_for_input_does_not() {
    let ([timed, _far], [_reader, write_only]) = (terminal(0), pipe());
    current_thread().block_on(async {
        assert_eq!(File::from(timed).read(&mut [0]).await.unwrap(), 0);
        let error = File::from(write_only).read(&mut [0]).await.unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::EBADF));
    });
}

#[test]
fn what_came_before_a_hang_up_can_be_read_after_a_failed_write() {
    let (near, mut far) = UnixStream::pair().unwrap();
    far.write_all(b"a").and(far.shutdown(std::net::Shutdown::Both)).unwrap();
    let mut file = File::from(OwnedFd::from(near));
    current_thread().block_on(async {
        file.write_u8(0).await.unwrap();
        assert_fails(file.flush().await, std::io::ErrorKind::BrokenPipe);
        assert_eq!(file.read_u8().await.unwrap(), b'a');
        assert_fails(file.flush().await, std::io::ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_read_that_fails_gives_its_error_though_poll_reports_nothing() {
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let (mut file, runtime) = (File::from(OwnedFd::from(listener)), current_thread());
    assert_fails(runtime.block_on(file.read_u8()), std::io::ErrorKind::NotConnected);
}

#[test]
#[cfg(target_os = "linux")]
fn a_message_that_is_rejected_stops_no_later_one_and_still_fails_each_flush() {
    let (near, far) = std::os::unix::net::UnixDatagram::pair().unwrap();
    socket2::SockRef::from(&near).set_send_buffer_size(4096).unwrap();
    let mut file = File::from(OwnedFd::from(near));
    let is_rejection = |result: std::io::Result<()>| {
        result.is_err_and(|error| error.raw_os_error() == Some(libc::EMSGSIZE))
    };
    current_thread().block_on(async {
        file.write_all(&[0; 1 << 16]).await.unwrap();
        assert!(is_rejection(file.write_all(b"not accepted").await));
        for _ in 0..2 {
            file.write_all(b"ok").await.unwrap();
            assert!(is_rejection(file.flush().await));
            assert_eq!(far.recv(&mut [0; 99]).unwrap(), 2);
        }
        assert!(is_rejection(file.sync_all().await));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_setting_can_be_written_after_an_invalid_one() {
    let (path, invalid) = ("/proc/self/oom_score_adj", std::io::ErrorKind::InvalidInput);
    crate::isolation::alone(|| {
        current_thread().block_on(async {
            let mut file = File::create(path).await.unwrap();
            file.write_all(b"much").await.unwrap();
            assert_fails(file.flush().await, invalid);
            file.write_all(b"999").await.unwrap();
            assert_fails(file.flush().await, invalid);
            assert_eq!(std::fs::read(path).unwrap(), b"999\n");
        });
    });
}
