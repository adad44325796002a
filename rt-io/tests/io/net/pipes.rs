use std::ffi::CString;
use std::io::ErrorKind::{BrokenPipe, InvalidInput, WouldBlock};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::pin::pin;

use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::unix::pipe::{OpenOptions, Receiver, Sender, pipe};
use tempfile::TempDir;

use crate::probes::*;

pub(super) fn fifo() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo");
    let text = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: `text` is a C string.
    assert_eq!(unsafe { libc::mkfifo(text.as_ptr(), 0o600) }, 0);
    (folder, path)
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_then_ends() {
    everywhere(async || {
        let (mut sender, mut receiver) = pipe()?;
        let sent = rt_core::spawn(async move { sender.write_all(&vec![7; 1 << 20]).await });
        let mut got = Vec::new();
        receiver.read_to_end(&mut got).await?;
        assert!(got == vec![7; 1 << 20]);
        sent.await?
    });
}

#[test]
fn a_waiting_writer_learns_that_the_reader_is_gone() {
    everywhere(async || {
        let (mut sender, receiver) = pipe()?;
        sender.writable().await?;
        fill(|buf| sender.try_write(buf));
        let mut write = pin!(sender.write(b"a"));
        let probe = Probe::pending(write.as_mut());
        drop(receiver);
        probe.woken().await;
        assert_fails(write.await, BrokenPipe);
        Ok(())
    });
}

#[test]
fn a_fifo_waits_for_its_first_writer_and_for_a_later_one() {
    everywhere(async || {
        let ((_folder, path), options) = (fifo(), OpenOptions::new());
        assert_eq!(options.open_sender(&path).unwrap_err().raw_os_error(), Some(libc::ENXIO));
        let mut receiver = options.open_receiver(&path)?;
        assert_fails(receiver.try_read(&mut [0]), WouldBlock);
        for byte in [1, 2] {
            let mut sender = options.open_sender(&path)?;
            Probe::pending(pin!(receiver.read_u8()));
            sender.write_u8(byte).await?;
            drop(sender);
            let mut got = Vec::new();
            receiver.read_to_end(&mut got).await?;
            assert_eq!(got, [byte]);
        }
        Ok(())
    });
}

#[test]
fn a_sender_that_may_also_read_needs_no_reader() {
    everywhere(async || {
        let (_folder, path) = fifo();
        let mut sender = OpenOptions::new().read_write(true).open_sender(&path)?;
        sender.write_u8(5).await?;
        assert_eq!(OpenOptions::new().open_receiver(&path)?.read_u8().await?, 5);
        Ok(())
    });
}

#[test]
fn conversions_check_the_end_and_set_the_mode() {
    fn blocks(fd: &OwnedFd) -> bool {
        // SAFETY: this command takes no pointer.
        unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) & libc::O_NONBLOCK == 0 }
    }

    everywhere(async || {
        let file = tempfile::NamedTempFile::new()?;
        assert_fails(OpenOptions::new().open_receiver(file.path()), InvalidInput);
        assert_fails(Sender::from_file(file.reopen()?), InvalidInput);
        let (sender, receiver) = pipe()?;
        let (writer, reader) = (sender.into_blocking_fd()?, receiver.into_nonblocking_fd()?);
        assert!(blocks(&writer) && !blocks(&reader));
        assert_fails(Sender::from_owned_fd(reader), InvalidInput);
        assert_fails(Receiver::from_owned_fd(writer), InvalidInput);
        Ok(())
    });
}
