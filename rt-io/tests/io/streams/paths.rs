//! The functions on paths, the builders, and listing a directory.

use std::collections::BTreeSet;
use std::io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, InvalidData, InvalidInput, NotFound};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rt_io::fs::{self, DirBuilder, File, OpenOptions};
use rt_io::io::AsyncWriteExt;

use crate::probes::*;

#[test]
#[cfg(unix)]
fn each_function_does_what_stds_does() {
    let temp = tempfile::tempdir().unwrap();
    let at = |name: &str| temp.path().canonicalize().unwrap().join(name);
    let steps = async {
        assert_eq!(kind(fs::create_dir(at("a/b")).await), NotFound);
        fs::create_dir_all(at("a/b")).await?;
        fs::create_dir(at("empty")).await?;
        fs::write(at("a/b/first"), "text").await?;
        assert_eq!(fs::copy(at("a/b/first"), at("copy")).await?, 4);
        fs::rename(at("copy"), at("moved")).await?;
        fs::hard_link(at("moved"), at("hard")).await?;
        fs::symlink("moved", at("soft")).await?;
        assert_eq!(fs::read_link(at("soft")).await?.as_os_str(), "moved");
        assert_eq!(fs::canonicalize(at("soft")).await?, at("moved"));
        assert_eq!(fs::read_to_string(at("soft")).await?, "text");
        fs::set_permissions(at("hard"), PermissionsExt::from_mode(0o604)).await?;
        assert_eq!(fs::metadata(at("soft")).await?.mode() & 0o777, 0o604);
        assert!(fs::symlink_metadata(at("soft")).await?.is_symlink());
        fs::remove_file(at("moved")).await?;
        assert!(!fs::try_exists(at("soft")).await? && fs::try_exists(at("hard")).await?);
        fs::write(at("hard"), [0xff]).await?;
        assert_eq!(fs::read(at("hard")).await?, [0xff]);
        assert_eq!(kind(fs::read_to_string(at("hard")).await), InvalidData);
        assert_eq!(kind(fs::read("with a \0").await), InvalidInput);
        assert_eq!(kind(fs::remove_dir(at("a")).await), DirectoryNotEmpty);
        fs::remove_dir(at("empty")).await?;
        fs::remove_dir_all(at("a")).await
    };
    current_thread().block_on(steps).unwrap();
    assert!(!at("a").exists() && !at("empty").exists());
}

#[test]
#[cfg(unix)]
fn the_builders_apply_their_options() {
    let temp = tempfile::tempdir().unwrap();
    let (dir, path) = (temp.path().join("a/b"), temp.path().join("a/b/file"));
    let steps = async {
        assert_eq!(kind(DirBuilder::new().create(&dir).await), NotFound);
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).await?;
        assert_eq!(kind(OpenOptions::new().open(&path).await), InvalidInput);
        assert_eq!(kind(File::open(&path).await), NotFound);
        for part in ["a", "b"] {
            let mut file =
                File::options().append(true).create(true).mode(0o600).open(&path).await?;
            file.write_all(part.as_bytes()).await?;
            file.flush().await?;
        }
        assert_eq!(fs::read(&path).await?, b"ab");
        assert_eq!(kind(File::create_new(&path).await), AlreadyExists);
        assert!(
            File::options().read(true).custom_flags(libc::O_DIRECTORY).open(&path).await.is_err()
        );
        File::create(&path).await?.metadata().await
    };
    let file = current_thread().block_on(steps).unwrap();
    assert_eq!((file.len(), file.mode() & 0o777), (0, 0o600));
    assert_eq!(dir.metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_listing_gives_each_entry_once_around_every_batch_size_even_when_cancelled() {
    let (runtime, temp) = (current_thread(), tempfile::tempdir().unwrap());
    let (_context, mut made) = (runtime.enter(), BTreeSet::new());
    for count in [0, 1, 127, 128, 129, 256, 300] {
        while made.len() < count {
            let path = temp.path().join(made.len().to_string());
            std::fs::write(&path, "").unwrap();
            made.insert(path);
        }
        let (mut entries, mut found) = (block_on(fs::read_dir(&temp)).unwrap(), BTreeSet::new());
        while let Some(entry) = despite_cancelling!(entries.next_entry()) {
            assert!(block_on(entry.file_type()).unwrap().is_file());
            assert!(entry.path().ends_with(entry.file_name()) && found.insert(entry.path()));
            #[cfg(unix)]
            if count == 1 {
                assert_eq!(block_on(entry.metadata()).unwrap().ino(), entry.ino());
            }
        }
        assert_eq!(found, made);
        assert!(block_on(entries.next_entry()).unwrap().is_none());
    }
}

#[test]
fn a_write_that_waits_for_the_cap_survives_a_shutdown() {
    for runtime in with_one_pool_thread() {
        let temp = tempfile::NamedTempFile::new().unwrap();
        let pool = rt_core::driver::blocking_pool(runtime.handle());
        let held = runtime.block_on(async {
            let held = hold_pool();
            assert!(poll_once(fs::write(&temp, "text")).is_pending());
            held
        });
        pool.close();
        drop(held);
        drop(runtime);
        assert_eq!(std::fs::read(&temp).unwrap(), b"text");
    }
}
