//! Calls go to the blocking pool, and go on when nobody waits for them.

use std::io::{ErrorKind, SeekFrom};
use std::panic::catch_unwind;
use std::pin::Pin;

use futures::executor::block_on;
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWriteExt};

use crate::setup::*;

#[test]
fn a_cancelled_call_and_an_unflushed_write_still_happen() {
    let (folder, runtime) = (Folder::new(), with_one_pool_thread());
    let (_context, mut file) = (runtime.enter(), folder.open());
    let held = hold_pool();
    assert!(poll_once(fs::write(folder.at("polled"), "text")).is_pending());
    drop(fs::write(folder.at("unpolled"), "text"));
    block_on(file.write_all(b"n")).unwrap();
    assert!(!folder.at("polled").exists() && folder.text("file") == "text");
    drop(held);
    hold_pool();
    assert_eq!([folder.text("polled"), folder.text("file")], ["text", "next"]);
    assert!(!folder.at("unpolled").exists());
}

#[test]
fn a_shutdown_waits_for_an_accepted_write() {
    let (folder, runtime) = (Folder::new(), with_one_pool_thread());
    let mut file = folder.open();
    runtime.block_on(file.write_all(b"n")).unwrap();
    drop(runtime);
    assert_eq!(folder.text("file"), "next");
}

#[test]
fn what_is_in_flight_stops_try_into_std_and_start_seek() {
    let (folder, runtime) = (Folder::new(), with_one_pool_thread());
    let (_context, mut file) = (runtime.enter(), folder.open());
    let held = hold_pool();
    block_on(file.write_all(b"n")).unwrap();
    fails(Pin::new(&mut file).start_seek(SeekFrom::Start(0)), ErrorKind::Other);
    let mut file = file.try_into_std().unwrap_err();
    drop(held);
    block_on(file.flush()).unwrap();
    file.try_into_std().unwrap();
}

#[test]
fn an_empty_read_starts_nothing() {
    let (folder, runtime) = (Folder::new(), with_one_pool_thread());
    let (_context, mut file) = (runtime.enter(), folder.open());
    let _held = hold_pool();
    assert_eq!(poll_once(file.read(&mut [])).map(Result::unwrap), 0.into());
    file.try_into_std().unwrap();
}

#[test]
fn a_cancelled_read_loses_nothing_and_does_not_move_the_position() {
    let (folder, runtime) = (Folder::new(), with_one_pool_thread());
    let _context = runtime.enter();
    for call in 0..4 {
        let (mut file, held) = (folder.open(), hold_pool());
        assert!(poll_once(file.read(&mut [0; 9])).is_pending());
        drop(held);
        assert_eq!(block_on(file.read_u8()).unwrap(), b't');
        match call {
            0 => assert_eq!(block_on(file.read_u8()).unwrap(), b'e'),
            1 => assert_eq!(block_on(file.seek(SeekFrom::Current(1))).unwrap(), 2),
            2 => fails(block_on(file.seek(SeekFrom::Current(i64::MIN))), negative_seek()),
            _ => block_on(async { file.write_all(b"a").await.and(file.flush().await) }).unwrap(),
        }
    }
    assert_eq!(folder.text("file"), "taxt");
}

#[test]
fn a_runtime_that_has_shut_down_fails_calls_and_leaves_the_file_usable() {
    let (folder, ended) = (Folder::new(), with_one_pool_thread().handle().clone());
    let (context, mut file) = (ended.enter(), folder.open());
    fails(block_on(File::open(folder.at("file"))), ErrorKind::Other);
    fails(block_on(file.write(b"no")), ErrorKind::Other);
    fails(block_on(file.read_u8()), ErrorKind::Other);
    fails(block_on(file.set_len(0)), ErrorKind::Other);
    drop(context);
    assert_eq!(with_one_pool_thread().block_on(file.read_u8()).unwrap(), b't');
}

/// The documentation of `open` and `create` says "an error", and what comes is a panic.
#[test]
fn nothing_is_opened_outside_a_runtime() {
    let folder = Folder::new();
    let (old, new) = (folder.at("file"), folder.at("new"));
    catch_unwind(|| block_on(File::open(&old))).unwrap_err();
    catch_unwind(|| block_on(File::create(&new))).unwrap_err();
    assert!(!new.exists());
}
