//! Pipes and FIFOs.

use std::ffi::CString;
use std::fs::File;
use std::future::poll_fn;
use std::io::ErrorKind::{BrokenPipe, InvalidInput, NotFound, WouldBlock};
use std::io::{IoSlice, IoSliceMut, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::pin::pin;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender, pipe};

use crate::probes::*;

fn fifo() -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fifo");
    let text = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `text` is a C string.
    assert_eq!(unsafe { libc::mkfifo(text.as_ptr(), 0o600) }, 0);
    Ok((folder, path))
}

#[tokio::test]
async fn try_calls_move_what_they_can_and_small_writes_are_whole() -> Result<()> {
    let (sender, receiver) = pipe()?;
    assert_fails(receiver.try_read(&mut [0]), WouldBlock);
    assert_fails(receiver.try_io::<()>(|| panic!("it is not ready")), WouldBlock);
    poll_fn(|cx| sender.poll_write_ready(cx)).await?;
    assert!(sender.is_write_vectored() && sender.try_io(|| Ok(true))?);
    assert_eq!(sender.try_write_vectored(&[b"ab", b"cd"].map(|it| IoSlice::new(it)))?, 4);
    poll_fn(|cx| receiver.poll_read_ready(cx)).await?;
    let (mut first, mut rest) = ([0], Vec::new());
    assert_eq!(receiver.try_read(&mut [])?, 0);
    receiver.try_read_vectored(&mut [IoSliceMut::new(&mut first)])?;
    receiver.try_read_buf(&mut rest)?;
    assert_eq!((&first, &rest[..]), (b"a", &b"bcd"[..]));

    assert_eq!(fill(|buf| sender.try_write(&buf[..3000])) % 3000, 0);
    let mut writable = pin!(sender.writable());
    Probe::pending(writable.as_mut());
    while receiver.try_read(&mut [0; 4096]).is_ok() {}
    writable.await
}

#[tokio::test]
async fn each_end_learns_that_the_other_is_gone() -> Result<()> {
    let ((_, mut receiver), (mut sender, _)) = (pipe()?, pipe()?);
    assert!(receiver.ready(Interest::READABLE).await?.is_read_closed());
    assert_eq!((receiver.read(&mut [0]).await?, receiver.try_read(&mut [0])?), (0, 0));
    assert!(sender.ready(Interest::WRITABLE).await?.is_write_closed());
    assert_fails(sender.write(b"a").await, BrokenPipe);
    Ok(())
}

#[tokio::test]
async fn shutdown_closes_the_pipe_and_what_follows_is_broken() -> Result<()> {
    for convert in [Sender::into_blocking_fd, Sender::into_nonblocking_fd] {
        let (mut sender, mut receiver) = pipe()?;
        sender.write_all(b"a").await.and(sender.shutdown().await)?;
        assert_eq!(receiver.read_to_end(&mut Vec::new()).await?, 1);
        let slices = [IoSlice::new(b"a")];
        let calls = [
            sender.write(b"a").await.map(drop),
            sender.write(b"").await.map(drop),
            sender.write_vectored(&slices).await.map(drop),
            sender.try_write(b"a").map(drop),
            sender.try_write_vectored(&slices).map(drop),
            sender.try_io(|| panic!("it is closed")),
            sender.writable().await,
            sender.ready(Interest::WRITABLE).await.map(drop),
            poll_fn(|cx| sender.poll_write_ready(cx)).await,
        ];
        calls.into_iter().for_each(|result| assert_fails(result, BrokenPipe));
        sender.flush().await.and(sender.shutdown().await)?;
        assert!(!format!("{sender:?}").is_empty());
        assert_fails(convert(sender), BrokenPipe);
    }
    Ok(())
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_short_read_of_a_pipe_of_packets_hides_no_later_one() -> Result<()> {
    let (sender, mut receiver) = pipe()?;
    let fd = std::os::fd::AsRawFd::as_raw_fd(&sender);
    // SAFETY: this command takes no pointer.
    assert_eq!(unsafe { libc::fcntl(fd, libc::F_SETFL, libc::O_DIRECT | libc::O_NONBLOCK) }, 0);
    sender.writable().await.and(sender.try_write(b"a")).and(sender.try_write(b"bc"))?;
    assert_eq!((receiver.read(&mut [0; 8]).await?, receiver.read(&mut [0; 8]).await?), (1, 2));
    Ok(())
}

#[tokio::test]
async fn opening_says_what_is_wrong() -> Result<()> {
    let ((folder, path), file) = (fifo()?, tempfile::NamedTempFile::new()?);
    let options = OpenOptions::default();
    assert_fails(options.open_sender(folder.path().join("none")), NotFound);
    assert_fails(options.open_sender(file.path()), InvalidInput);
    assert_fails(options.open_receiver(file.path()), InvalidInput);
    assert_eq!(options.open_sender(&path).unwrap_err().raw_os_error(), Some(libc::ENXIO));
    // A terminal is no FIFO, but can be polled.
    assert_fails(options.open_receiver("/dev/ptmx"), InvalidInput);
    OpenOptions::new().unchecked(true).open_receiver("/dev/ptmx").map(drop)
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_fifo_waits_for_a_first_writer_and_in_read_write_mode_for_the_next() -> Result<()> {
    for read_write in [false, true] {
        let (_folder, path) = fifo()?;
        let mut receiver = OpenOptions::new().read_write(read_write).open_receiver(&path)?;
        for byte in [1, 2] {
            assert!(byte == 2 || poll_once(receiver.read_u8()).is_pending());
            OpenOptions::new().open_sender(&path)?.write_u8(byte).await?;
            assert_eq!(receiver.read_u8().await?, byte);
            assert_eq!(poll_once(receiver.read(&mut [0])).is_pending(), read_write);
        }
    }
    let (_folder, path) = fifo()?;
    let mut sender = OpenOptions::new().read_write(true).open_sender(&path)?;
    sender.write_u8(3).await?;
    assert_eq!(OpenOptions::new().open_receiver(&path)?.read_u8().await?, 3);
    Ok(())
}

#[tokio::test]
async fn conversions_check_the_end_and_set_the_mode() -> Result<()> {
    let (sender, receiver) = pipe()?;
    let (writer, reader) = (sender.into_blocking_fd()?, receiver.into_blocking_fd()?);
    assert!(!is_nonblocking(&writer) && !is_nonblocking(&reader));
    assert_fails(Sender::from_owned_fd(reader.try_clone()?), InvalidInput);
    assert_fails(Receiver::from_owned_fd(writer.try_clone()?), InvalidInput);
    assert_fails(Sender::from_file(tempfile::tempfile()?), InvalidInput);
    assert_fails(Receiver::from_file(tempfile::tempfile()?), InvalidInput);

    let writer = Sender::from_file(writer.into())?.into_nonblocking_fd()?;
    let reader = Receiver::from_owned_fd(reader)?.into_nonblocking_fd()?;
    assert!(is_nonblocking(&writer) && is_nonblocking(&reader));
    Sender::from_owned_fd_unchecked(writer)?.write_u8(1).await?;
    assert_eq!(Receiver::from_file_unchecked(File::from(reader))?.read_u8().await?, 1);
    Ok(())
}
