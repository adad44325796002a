//! Calls on a few handles to one file.

use std::fs::Permissions;
use std::io::{IoSlice, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fastrand::Rng;
use futures::FutureExt;
use tokio::fs::{File, OpenOptions};
use tokio::io::{self, AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::notes::{Bytes, note, one_of, outcome};
use super::scratch::Scratch;
use super::{ON_RT, flush_on_tokio, random_bytes};
use crate::plan::spread;

pub async fn play(mut rng: Rng) {
    let (rng, scratch) = (&mut rng, Scratch::new());
    let path = scratch.path("file");
    if rng.bool() {
        std::fs::write(&path, random_bytes(rng, 14)).unwrap();
    }
    for _ in 0..rng.u32(1..5) {
        let Some(mut file) = open(rng, &path).await else { continue };
        for _ in 0..rng.u32(..24) {
            file = match rng.u8(..16) {
                0 => through_std(file).await,
                1 => clone(rng, file).await,
                _ => {
                    call(rng, &mut file).await;
                    file
                }
            };
        }
        flush_on_tokio(&mut file).await;
        drop(file);
        note(format_args!("after the drop: {}", outcome(std::fs::read(&path).map(Bytes))));
    }
    match rng.u8(..4) {
        0 => refused_write(rng, File::create("/dev/full").await).await,
        1 => refused_write(rng, File::open(&path).await).await,
        _ => {}
    }
}

/// Gives only a file that can be written, since the two report a failed write at different calls.
async fn open(rng: &mut Rng, path: &Path) -> Option<File> {
    let flags @ [read, write, append, truncate, create, create_new] =
        [7, 7, 2, 1, 6, 1].map(|eighths| rng.u8(..8) < eighths);
    let mut options = OpenOptions::new();
    options.read(read).write(write).append(append).truncate(truncate);
    let opened = options.create(create).create_new(create_new).mode(0o600).open(path).await;
    let mut file = None;
    note(format_args!("open {flags:?}: {}", outcome(opened.map(|opened| file = Some(opened)))));
    let mut file = file.filter(|_| write || append)?;
    if rng.u8(..4) == 0 {
        file.set_max_buf_size(64 * spread(rng, 8));
    }
    Some(file)
}

async fn call(rng: &mut Rng, file: &mut File) {
    let ([a, b], offset) = ([16, 6].map(|bits| random_bytes(rng, bits)), rng.i64(-300..300));
    let (size, mode) = (spread(rng, 16) - 1, 0o600 | rng.u32(..0o100));
    note(format_args!("with {:?}, offset {offset}, size {size}", [&a, &b].map(Bytes)));
    one_of!(rng, outcome, {
        4 => file.write(&a).await,
        4 => file.write_all(&a).await,
        2 => file.write_vectored(&[&b[..], &a].map(IoSlice::new)).await,
        5 => read(file, size).await,
        1 => read_exact(file, size).await,
        1 => read_to_end(file).await,
        2 => read_after_dropped_read(file, size).await,
        2 => write_after_dropped_read(file, size, &b).await,
        1 => seek_after_dropped_seek(file, size as u64).await,
        1 => file.flush().now_or_never().unwrap_or(Ok(())),
        3 => file.seek(SeekFrom::Start(size as u64)).await,
        2 => file.seek(SeekFrom::Current(offset)).await,
        2 => file.seek(SeekFrom::End(offset)).await,
        2 => file.rewind().await,
        2 => file.stream_position().await,
        2 => file.set_len(size as u64).await,
        2 => file.flush().await,
        1 => file.shutdown().await,
        2 => length_and_mode(file).await,
        1 => file.set_permissions(Permissions::from_mode(mode)).await,
    });
    // Rare, since it waits for the disk.
    if rng.u8(..100) == 0 {
        one_of!(rng, outcome, {
            1 => file.sync_all().await,
            1 => file.sync_data().await,
        });
    }
}

async fn read(file: &mut File, size: usize) -> io::Result<Bytes<Vec<u8>>> {
    let mut bytes = vec![0; size];
    let count = file.read(&mut bytes).await?;
    bytes.truncate(count);
    Ok(Bytes(bytes))
}

async fn read_exact(file: &mut File, size: usize) -> io::Result<Bytes<Vec<u8>>> {
    let mut bytes = vec![0; size];
    file.read_exact(&mut bytes).await.map(|_| Bytes(bytes))
}

async fn read_to_end(file: &mut File) -> io::Result<Bytes<Vec<u8>>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).await.map(|_| Bytes(bytes))
}

/// Whether or not the first read finishes at once, its bytes come out exactly once.
async fn read_after_dropped_read(file: &mut File, size: usize) -> io::Result<Bytes<Vec<u8>>> {
    match read(file, size).now_or_never() {
        Some(result) => result,
        None => read(file, size).await,
    }
}

/// The write lands where the dropped read began.
async fn write_after_dropped_read(file: &mut File, size: usize, bytes: &[u8]) -> io::Result<u64> {
    if let Some(Ok(Bytes(read))) = read(file, size).now_or_never() {
        file.seek(SeekFrom::Current(-(read.len() as i64))).await?;
    }
    file.write_all(bytes).await?;
    file.stream_position().await
}

async fn seek_after_dropped_seek(file: &mut File, to: u64) -> io::Result<u64> {
    drop(file.seek(SeekFrom::End(1)).now_or_never());
    file.seek(SeekFrom::Start(to)).await
}

async fn length_and_mode(file: &mut File) -> io::Result<(u64, u32)> {
    flush_on_tokio(file).await;
    file.metadata().await.map(|metadata| (metadata.len(), metadata.permissions().mode()))
}

async fn through_std(file: File) -> File {
    let mut file = file.into_std().await;
    let (at, length) = (file.stream_position().unwrap(), file.metadata().unwrap().len());
    note(format_args!("`into_std`: at {at} of {length}"));
    File::from_std(file)
}

/// The clone shares the position. Both are used, and one is kept.
async fn clone(rng: &mut Rng, file: File) -> File {
    let mut clone = file.try_clone().await.unwrap();
    note(format_args!("`try_clone`"));
    call(rng, &mut clone).await;
    if rng.bool() {
        return clone;
    }
    flush_on_tokio(&mut clone).await;
    file
}

/// The write is accepted, and the OS then refuses it.
async fn refused_write(rng: &mut Rng, file: io::Result<File>) {
    let Ok(mut file) = file else { return };
    file.write_all(b"refused").await.unwrap();
    // Tokio reports the error once, so it is asked once.
    for _ in 0..rng.u8(..3) {
        match rng.bool() {
            true if ON_RT => drop(file.metadata().await),
            false if ON_RT => drop(file.flush().await),
            _ => {}
        }
    }
    note(format_args!("flush of a refused write: {}", outcome(file.flush().await)));
}
