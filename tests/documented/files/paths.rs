//! The functions on paths do what their namesakes in `std::fs` do.

use std::fs::Permissions;
use std::io::ErrorKind::*;
use std::io::Result;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use tokio::fs;

use crate::setup::*;

#[tokio::test]
async fn whole_files_are_read_and_replaced() -> Result<()> {
    let folder = Folder::new();
    for (name, text) in [("file", "é"), ("new", "longer text"), ("new", "")] {
        fs::write(folder.at(name), text).await?;
        assert_eq!(fs::read(folder.at(name)).await?, text.as_bytes());
        assert_eq!(fs::read_to_string(folder.at(name)).await?, text);
    }
    fs::write(folder.at("file"), vec![0xff]).await?;
    fails(fs::read_to_string(folder.at("file")).await, InvalidData);
    #[cfg(unix)]
    fails(fs::read(folder.at("dir")).await, IsADirectory);
    #[cfg(target_os = "linux")]
    fails(fs::write("/dev/full", "text").await, StorageFull);
    fails(fs::read("a\0b").await, InvalidInput);
    Ok(())
}

#[tokio::test]
async fn a_missing_path_gives_the_systems_error() {
    let folder = Folder::new();
    let (gone, other) = (&folder.at("no/such"), &folder.at("other"));
    let permissions = folder.at("file").metadata().unwrap().permissions();
    for error in [
        fs::canonicalize(gone).await.err(),
        fs::copy(gone, other).await.err(),
        fs::create_dir(gone).await.err(),
        fs::hard_link(gone, other).await.err(),
        fs::metadata(gone).await.err(),
        fs::read(gone).await.err(),
        fs::read_dir(gone).await.err(),
        fs::read_link(gone).await.err(),
        fs::read_to_string(gone).await.err(),
        fs::remove_dir(gone).await.err(),
        fs::remove_dir_all(gone).await.err(),
        fs::remove_file(gone).await.err(),
        fs::rename(gone, other).await.err(),
        fs::set_permissions(gone, permissions).await.err(),
        #[cfg(unix)]
        fs::symlink(other, gone).await.err(),
        fs::symlink_metadata(gone).await.err(),
        fs::write(gone, "").await.err(),
        fs::File::open(gone).await.err(),
        fs::File::create(gone).await.err(),
    ] {
        assert!(
            error.is_some_and(|error| error.kind() == NotFound && error.raw_os_error().is_some())
        );
    }
}

#[tokio::test]
#[cfg(unix)]
async fn a_copy_replaces_contents_and_permissions_and_a_rename_replaces_the_file() -> Result<()> {
    let folder = Folder::new();
    fs::set_permissions(folder.at("file"), Permissions::from_mode(0o604)).await?;
    for name in ["copy", "moved"] {
        fs::write(folder.at(name), "something longer").await?;
    }
    assert_eq!(fs::copy(folder.at("file"), folder.at("copy")).await?, 4);
    fs::rename(folder.at("file"), folder.at("moved")).await?;
    for name in ["copy", "moved"] {
        assert_eq!((folder.text(name), mode(folder.at(name))), ("text".into(), 0o604));
    }
    assert!(!fs::try_exists(folder.at("file")).await?);
    Ok(())
}

#[tokio::test]
#[cfg(unix)]
async fn links_are_followed_only_where_stated() -> Result<()> {
    let folder = Folder::new();
    let [file, soft, hard] = &["file", "soft", "hard"].map(|name| folder.at(name));
    fs::symlink("file", soft).await?;
    fs::hard_link(file, hard).await?;
    assert_eq!(fs::read_link(soft).await?.as_os_str(), "file");
    assert_eq!(fs::canonicalize(folder.at("dir/.././soft")).await?, file.canonicalize()?);
    assert_eq!(fs::metadata(soft).await?.ino(), fs::metadata(hard).await?.ino());
    assert!(fs::symlink_metadata(soft).await?.is_symlink() && fs::try_exists(soft).await?);
    fails(fs::canonicalize(file.join("below")).await, NotADirectory);
    fails(fs::try_exists(file.join("below")).await, NotADirectory);
    fails(fs::hard_link(folder.at("dir"), folder.at("second")).await, PermissionDenied);
    fs::remove_file(file).await?;
    assert!(!fs::try_exists(soft).await?);
    assert_eq!(folder.text("hard"), "text");
    Ok(())
}
