//! Making, listing and removing directories.

use std::collections::BTreeSet;
use std::io::ErrorKind::*;
use std::io::Result;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake};

use tokio::fs::{self, DirBuilder};

use crate::setup::*;

const MANY: usize = 500;

fn crowded() -> Folder {
    let folder = Folder::new();
    (0..MANY).for_each(|name| std::fs::write(folder.at(&format!("dir/{name}")), "").unwrap());
    folder
}

#[tokio::test]
async fn only_the_recursive_forms_make_parents_and_accept_what_exists() -> Result<()> {
    let folder = Folder::new();
    for (name, kind) in [("dir", AlreadyExists), ("file", AlreadyExists), ("a/b", NotFound)] {
        fails(fs::create_dir(folder.at(name)).await, kind);
        fails(DirBuilder::default().create(folder.at(name)).await, kind);
    }
    fails(fs::create_dir_all(folder.at("file")).await, AlreadyExists);
    fails(DirBuilder::new().recursive(true).create(folder.at("file")).await, AlreadyExists);
    let racers = (0..8).map(|_| fs::create_dir_all(folder.at("a/b/c/d")));
    futures::future::try_join_all(racers).await?;
    fs::create_dir_all(folder.at("a/b/c/d")).await?;
    assert!(folder.at("a/b/c/d").is_dir());
    Ok(())
}

#[tokio::test]
#[cfg(unix)]
async fn a_builders_mode_goes_to_each_new_directory() -> Result<()> {
    let folder = Folder::new();
    DirBuilder::new().recursive(true).mode(0o700).create(folder.at("a/b")).await?;
    DirBuilder::new().create(folder.at("plain")).await?;
    let modes = ["a", "a/b", "plain"].map(|name| mode(folder.at(name)));
    assert_eq!(modes, [0o700, 0o700, mode(folder.at("dir"))]);
    Ok(())
}

#[tokio::test]
async fn only_remove_dir_all_removes_contents() -> Result<()> {
    let folder = Folder::new();
    fs::create_dir_all(folder.at("a/b")).await?;
    fails(fs::remove_dir(folder.at("a")).await, DirectoryNotEmpty);
    fs::remove_dir_all(folder.at("a")).await?;
    fs::remove_dir(folder.at("dir")).await?;
    assert!(!folder.at("a").exists() && !folder.at("dir").exists());
    Ok(())
}

#[tokio::test]
#[cfg(unix)]
async fn an_entry_describes_a_link_and_not_its_target() -> Result<()> {
    let folder = Folder::new();
    let link = folder.at("dir/link");
    fs::symlink("../file", &link).await?;
    let mut entries = fs::read_dir(folder.at("dir")).await?;
    let entry = entries.next_entry().await?.unwrap();
    assert_eq!(entry.ino(), link.symlink_metadata()?.ino());
    assert_eq!((entry.path(), entry.file_name()), (link, "link".into()));
    for _ in 0..2 {
        assert!(entries.next_entry().await?.is_none());
    }
    drop(entries);
    assert!(entry.file_type().await?.is_symlink() && entry.metadata().await?.is_symlink());
    fails(fs::read_dir(folder.at("file")).await, NotADirectory);
    Ok(())
}

#[tokio::test]
async fn next_entry_is_cancel_safe() -> Result<()> {
    let (folder, mut names) = (crowded(), BTreeSet::new());
    let mut entries = fs::read_dir(folder.at("dir")).await?;
    loop {
        match poll_once(entries.next_entry())? {
            Poll::Ready(Some(entry)) => assert!(names.insert(entry.file_name())),
            Poll::Ready(None) => break,
            Poll::Pending => tokio::task::yield_now().await,
        }
    }
    assert_eq!(names.len(), MANY);
    Ok(())
}

#[test]
fn only_the_latest_waker_is_woken() {
    struct Count(AtomicUsize);
    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    let (folder, runtime) = (crowded(), with_one_pool_thread());
    let mut entries = runtime.block_on(fs::read_dir(folder.at("dir"))).unwrap();
    let _context = runtime.enter();
    let held = hold_pool();
    while poll_once(entries.next_entry()).is_ready() {}
    let counts = [0, 0].map(|zero| Arc::new(Count(zero.into())));
    for count in &counts {
        let waker = count.clone().into();
        assert!(entries.poll_next_entry(&mut Context::from_waker(&waker)).is_pending());
    }
    drop(held);
    hold_pool();
    assert_eq!(counts.map(|count| count.0.load(SeqCst)), [0, 1]);
}

#[test]
fn a_listing_can_be_polled_again_after_its_runtime_has_failed_it() {
    let (folder, runtime) = (crowded(), with_one_pool_thread());
    let mut entries = runtime.block_on(fs::read_dir(folder.at("dir"))).unwrap();
    let ended = runtime.handle().clone();
    drop(runtime);
    let _context = ended.enter();
    let mut next = || futures::executor::block_on(entries.next_entry());
    assert!((0..MANY).any(|_| next().is_err()));
    assert!(!matches!(next(), Ok(Some(_))));
}
