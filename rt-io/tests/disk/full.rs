//! What a program can do with a file whose disk is full.

use std::io::ErrorKind::StorageFull;
use std::io::SeekFrom;
use std::time::UNIX_EPOCH;

use rt_io::fs::File;
use rt_io::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::faulty::Disk;
use crate::probes::*;

/// A file that has accepted "0123456789", of which the disk has taken four.
async fn overfull(append: bool) -> (Disk, File) {
    let disk = Disk::new(0);
    disk.leave_room(4);
    let mut file = disk.open(append);
    file.write_all(b"0123456789").await.unwrap();
    assert_fails(file.metadata().await, StorageFull);
    (disk, file)
}

#[test]
fn what_depends_on_the_bytes_fails_until_they_are_written() {
    everywhere(async || {
        let (disk, mut file) = overfull(false).await;
        for _ in 0..2 {
            assert_fails(file.flush().await, StorageFull);
            assert_fails(file.shutdown().await, StorageFull);
            assert_fails(file.sync_all().await, StorageFull);
            assert_fails(file.sync_data().await, StorageFull);
            assert_fails(file.write(b"never").await, StorageFull);
            assert_fails(file.seek(SeekFrom::End(0)).await, StorageFull);
            assert_fails(file.set_len(5).await, StorageFull);
            assert_fails(file.try_clone().await, StorageFull);
            assert_fails(file.set_modified(UNIX_EPOCH).await, StorageFull);
            assert_eq!((file.metadata().await?.len(), file.stream_position().await?), (4, 10));
        }
        disk.recover();
        file.write_all(b"!").await.and(file.flush().await)?;
        assert_eq!(disk.contents(), b"0123456789!");
        Ok(())
    });
}

#[test]
fn a_device_that_is_always_full_never_flushes() {
    everywhere(async || {
        let mut file = File::options().write(true).open("/dev/full").await?;
        file.write_all(b"text").await?;
        assert_fails(file.metadata().await, StorageFull);
        file.metadata().await?;
        assert_fails(file.flush().await, StorageFull);
        assert_fails(file.flush().await, StorageFull);
        assert_fails(file.sync_all().await, StorageFull);
        Ok(())
    });
}

#[test]
fn the_rest_of_the_file_can_be_read() {
    everywhere(async || {
        let ((disk, mut file), mut got) = (overfull(false).await, Vec::new());
        file.rewind().await?;
        assert_fails(file.read_to_end(&mut got).await, StorageFull);
        disk.recover();
        file.read_to_end(&mut got).await?;
        assert_eq!(got, b"0123456789");
        Ok(())
    });
}

#[test]
fn a_record_can_be_rolled_back_while_the_disk_is_full() {
    everywhere(async || {
        for append in [false, true] {
            let (disk, mut file) = overfull(append).await;
            file.seek(SeekFrom::Start(2)).await?;
            file.set_len(2).await?;
            file.sync_all().await?;
            disk.recover();
            file.write_all(b"!").await.and(file.flush().await)?;
            assert_eq!(disk.contents(), b"01!");
        }
        Ok(())
    });
}

#[test]
fn the_end_of_a_file_is_one_last_try() {
    everywhere(async || {
        for (way, recovers) in (0..3).flat_map(|way| [(way, false), (way, true)]) {
            let (disk, file) = overfull(false).await;
            disk.leave_room(if recovers { 6 } else { 0 });
            match way {
                0 => drop(file),
                1 => drop(file.into_std().await),
                _ => drop(file.try_into_std().unwrap()),
            }
            assert_eq!(disk.contents(), b"0123456789"[..if recovers { 10 } else { 4 }]);
        }
        Ok(())
    });
}
