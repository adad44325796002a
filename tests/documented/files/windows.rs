//! The options, links and handles that only Windows has.

use std::io::{ErrorKind, Result};
use std::os::windows::fs::MetadataExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::time::{Duration, UNIX_EPOCH};

use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin, stdout};
use windows_sys::Win32::Foundation::{ERROR_SHARING_VIOLATION, GENERIC_READ};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_READONLY, FILE_FLAG_DELETE_ON_CLOSE, SECURITY_IDENTIFICATION,
};

use crate::setup::*;

#[tokio::test]
async fn each_option_is_passed_on() -> Result<()> {
    let folder = Folder::new();
    let [old, marked, brief] = &["file", "marked", "brief"].map(|name| folder.at(name));
    let mut options = File::options();
    options.write(true).access_mode(GENERIC_READ).security_qos_flags(SECURITY_IDENTIFICATION);
    let mut only = options.share_mode(0).open(old).await?;
    let refusal = File::open(old).await.unwrap_err();
    assert_eq!(refusal.raw_os_error(), Some(ERROR_SHARING_VIOLATION as i32));
    assert_eq!(only.read_u8().await?, b't');
    fails(only.write_all(b"!").await.and(only.flush().await), ErrorKind::PermissionDenied);

    let mut options = File::options();
    options.write(true).create(true);
    options.clone().attributes(FILE_ATTRIBUTE_READONLY).open(marked).await?;
    assert_ne!(marked.metadata()?.file_attributes() & FILE_ATTRIBUTE_READONLY, 0);
    options.custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(brief).await?;
    assert!(!brief.exists());
    Ok(())
}

#[tokio::test]
#[cfg_attr(rt_wine, ignore = "Wine makes no links")]
async fn links_to_files_and_to_directories_are_made() -> Result<()> {
    let folder = Folder::new();
    fs::symlink_file("file", folder.at("to file")).await?;
    fs::symlink_dir("dir", folder.at("to dir")).await?;
    assert_eq!(fs::read_link(folder.at("to file")).await?.as_os_str(), "file");
    assert!(folder.text("to file") == "text" && folder.at("to dir").is_dir());
    Ok(())
}

#[tokio::test]
#[cfg_attr(rt_wine, ignore = "Wine does not keep it")]
async fn the_time_of_creation_can_be_set() -> Result<()> {
    let (folder, time) = (Folder::new(), UNIX_EPOCH + Duration::from_secs(1 << 30));
    let file = File::create(folder.at("new")).await?;
    file.set_times(fs::FileTimes::new().set_created(time)).await?;
    assert_eq!(file.metadata().await?.created()?, time);
    Ok(())
}

#[test]
fn conversions_keep_the_handle_and_need_no_runtime() {
    let folder = Folder::new();
    let std = std::fs::File::open(folder.at("file")).unwrap();
    let raw = std.as_raw_handle();
    let file = File::from(OwnedHandle::from(std));
    // SAFETY: the handle is open, and has no other owner.
    let file = unsafe { File::from_raw_handle(file.try_into_std().unwrap().into_raw_handle()) };
    assert_eq!([file.as_raw_handle(), file.as_handle().as_raw_handle()], [raw; 2]);
    assert_eq!(stdin().as_raw_handle(), std::io::stdin().as_raw_handle());
    assert_eq!(stdout().as_handle().as_raw_handle(), std::io::stdout().as_raw_handle());
    assert_eq!(stderr().as_raw_handle(), std::io::stderr().as_raw_handle());
}
