//! An open `File`.

use std::cell::Cell;
use std::fs::Permissions;
use std::io::ErrorKind::*;
use std::io::{IoSlice, Read, Result, SeekFrom};
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::time::{Duration, UNIX_EPOCH};

use tokio::fs::{File, FileTimes};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt};

use crate::setup::*;

#[tokio::test]
async fn each_of_these_comes_after_the_write_before_it() -> Result<()> {
    for call in 0..8 {
        let folder = Folder::new();
        let mut file = folder.open();
        file.write_all(b"longer").await?;
        match call {
            0 => file.flush().await?,
            1 => file.shutdown().await?,
            2 => file.sync_all().await?,
            3 => file.sync_data().await?,
            4 => assert_eq!(file.metadata().await?.len(), 6),
            5 => file.set_permissions(folder.at("file").metadata()?.permissions()).await?,
            6 => assert_eq!(file.stream_position().await?, 6),
            _ => file = file.into_std().await.into(),
        }
        assert_eq!(folder.text("file"), "longer");
        file.write_all(b"!").await.and(file.flush().await)?;
        assert_eq!(folder.text("file"), "longer!");
    }
    Ok(())
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_write_is_accepted_and_its_error_comes_later() -> Result<()> {
    for call in 0..3 {
        let mut file = File::create("/dev/full").await?;
        assert_eq!(file.write(b"text").await?, 4);
        let result = match call {
            0 => file.flush().await,
            1 => file.shutdown().await,
            _ => file.write_all(b"more").await,
        };
        assert_eq!(result.unwrap_err().raw_os_error(), Some(libc::ENOSPC));
    }
    Ok(())
}

#[tokio::test]
async fn set_len_cuts_or_pads_and_leaves_the_position() -> Result<()> {
    let folder = Folder::new();
    let mut file = folder.open();
    file.read_u8().await?;
    file.set_len(2).await.and(file.set_len(4).await)?;
    assert_eq!((file.stream_position().await?, folder.text("file")), (1, "te\0\0".into()));
    // Wine passes on the error of Linux.
    let refusal = if cfg!(all(windows, not(rt_wine))) { PermissionDenied } else { InvalidInput };
    fails(File::open(folder.at("file")).await?.set_len(0).await, refusal);
    Ok(())
}

#[tokio::test]
async fn a_file_is_as_it_was_after_a_call_that_fails() -> Result<()> {
    let folder = Folder::new();
    let mut file = folder.open();
    file.read_u8().await?;
    fails(file.seek(SeekFrom::Current(-2)).await, negative_seek());
    fails(file.set_len(u64::MAX).await, InvalidInput);
    assert_eq!(file.read_u8().await?, b'e');
    assert_eq!(file.seek(SeekFrom::End(3)).await?, 7);
    for _ in 0..2 {
        assert_eq!(file.read(&mut [0]).await?, 0);
    }
    Ok(())
}

#[tokio::test]
async fn a_clone_shares_the_position_and_has_the_same_limit() -> Result<()> {
    let folder = Folder::new();
    let mut file = folder.open();
    assert_eq!(file.max_buf_size(), 2 << 20);
    file.set_max_buf_size(2);
    let mut clone = file.try_clone().await?;
    assert_eq!((clone.max_buf_size(), clone.read(&mut [0; 9]).await?), (2, 2));
    assert_eq!(file.write(b"stop").await?, 2);
    file.flush().await?;
    assert_eq!((clone.stream_position().await?, folder.text("file")), (4, "test".into()));
    Ok(())
}

#[tokio::test]
async fn one_call_moves_as_much_as_the_limit_allows() -> Result<()> {
    let (folder, mut bytes) = (Folder::new(), vec![7; 5 << 20]);
    let mut file = folder.open();
    for limit in [2 << 20, 3 << 20] {
        file.rewind().await?;
        assert_eq!(file.write(&bytes).await?, limit);
        file.rewind().await?;
        assert_eq!(file.read(&mut bytes).await?, limit);
        file.set_max_buf_size(3 << 20);
    }
    file.set_max_buf_size(usize::MAX);
    file.rewind().await?;
    assert_eq!(file.read_to_end(&mut Vec::new()).await?, 3 << 20);
    Ok(())
}

#[test]
fn a_limit_of_zero_panics_at_the_caller() {
    thread_local!(static PLACE: Cell<Option<(String, u32)>> = const { Cell::new(None) });
    let report = take_hook();
    set_hook(Box::new(move |panic| {
        PLACE.set(panic.location().map(|place| (place.file().into(), place.line())));
        report(panic);
    }));
    let mut file = Folder::new().open();
    catch_unwind(AssertUnwindSafe(|| file.set_max_buf_size(0))).unwrap_err();
    assert_eq!(PLACE.take(), Some((file!().into(), line!() - 1)));
    assert_eq!(file.max_buf_size(), 2 << 20);
}

#[tokio::test]
async fn writes_are_vectored_and_may_be_empty() -> Result<()> {
    let folder = Folder::new();
    let mut file = folder.open();
    assert!(file.is_write_vectored());
    assert_eq!((file.write(&[]).await?, file.write_vectored(&[]).await?), (0, 0));
    assert_eq!(file.write_vectored(&[&b""[..], b"n", b"ea"].map(IoSlice::new)).await?, 3);
    file.flush().await?;
    assert_eq!(folder.text("file"), "neat");
    Ok(())
}

#[tokio::test]
async fn times_and_permissions_change_and_an_unset_time_does_not() -> Result<()> {
    let folder = Folder::new();
    let [first, second, third] = [1, 2, 3].map(|at| UNIX_EPOCH + Duration::from_secs(at));
    let mut file = folder.open();
    file.write_all(b"!").await?;
    file.set_times(FileTimes::new().set_accessed(first).set_modified(second)).await?;
    file.set_times(FileTimes::default()).await?;
    assert_eq!(file.metadata().await?.modified()?, second);
    file.set_modified(third).await?;
    #[cfg(unix)]
    file.set_permissions(Permissions::from_mode(0o604)).await?;
    let metadata = file.metadata().await?;
    assert_eq!((metadata.accessed()?, metadata.modified()?), (first, third));
    #[cfg(unix)]
    assert_eq!(mode(folder.at("file")), 0o604);
    Ok(())
}

#[test]
#[cfg(unix)]
fn conversions_keep_the_descriptor_and_need_no_runtime() {
    let folder = Folder::new();
    let std = std::fs::File::open(folder.at("file")).unwrap();
    let raw = std.as_raw_fd();
    let file = File::from(OwnedFd::from(File::from_std(std).try_into_std().unwrap()));
    // SAFETY: the descriptor is open, and has no other owner.
    let file = unsafe { File::from_raw_fd(file.try_into_std().unwrap().into_raw_fd()) };
    assert_eq!((file.as_raw_fd(), file.as_fd().as_raw_fd()), (raw, raw));
    assert!(format!("{file:?}").contains(&format!("fd: {raw}")));
    assert_eq!(file.try_into_std().unwrap().read(&mut [0; 9]).unwrap(), 4);
}

#[tokio::test]
#[cfg(unix)]
async fn a_flushed_file_is_closed_by_its_drop() -> Result<()> {
    let (near, mut far) = std::os::unix::net::UnixStream::pair()?;
    let (mut file, mut text) = (File::from(OwnedFd::from(near)), String::new());
    file.write_all(b"text").await.and(file.flush().await)?;
    drop(file);
    // This blocks the runtime's thread.
    far.read_to_string(&mut text)?;
    assert_eq!(text, "text");
    Ok(())
}
