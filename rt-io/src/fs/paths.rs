//! The functions that make one call of `std::fs` on a path or two.

#![forbid(unsafe_code)]

use std::fs::{self, Metadata, Permissions};
use std::io::Result;
use std::path::{Path, PathBuf};

use crate::offload::{call, never_ran, with_pool};

macro_rules! on_paths {
    ($note:literal: $($(#[$doc:meta])* $name:ident($($path:ident),+) -> $output:ty = $std:path;)*) => {$(
        $(#[$doc])*
        ///
        #[doc = concat!("As [`", stringify!($std), "`]. ", $note)]
        pub async fn $name($($path: impl AsRef<Path>),+) -> Result<$output> {
            $(let $path = $path.as_ref().to_owned();)+
            call(move || $std($($path),+)).await
        }
    )*};
}

on_paths! { "Cancel-safe.":
    /// The absolute path, with every link resolved.
    canonicalize(path) -> PathBuf = std::fs::canonicalize;
    /// What is known of a file or directory, following links.
    metadata(path) -> Metadata = std::fs::metadata;
    /// All of a file.
    read(path) -> Vec<u8> = std::fs::read;
    /// Where a symbolic link points.
    read_link(path) -> PathBuf = std::fs::read_link;
    /// All of a file, which must be UTF-8.
    read_to_string(path) -> String = std::fs::read_to_string;
    /// What is known of a file, a directory, or a link itself.
    symlink_metadata(path) -> Metadata = std::fs::symlink_metadata;
    /// Whether something is there, following links.
    try_exists(path) -> bool = std::fs::exists;
}

on_paths! { "Not cancel-safe: a dropped call may still take effect.":
    /// Copies a file's contents and permissions over `to`, and gives the count of bytes.
    copy(from, to) -> u64 = std::fs::copy;
    /// Makes a directory, whose parent must exist.
    create_dir(path) -> () = std::fs::create_dir;
    /// Makes a directory and its parents, where they are missing.
    create_dir_all(path) -> () = std::fs::create_dir_all;
    /// Gives a file a second name.
    hard_link(original, link) -> () = std::fs::hard_link;
    /// Removes an empty directory.
    remove_dir(path) -> () = std::fs::remove_dir;
    /// Removes a directory and all that is in it, without following links.
    remove_dir_all(path) -> () = std::fs::remove_dir_all;
    /// Removes a file's name.
    remove_file(path) -> () = std::fs::remove_file;
    /// Moves a file or directory within its file system, replacing `to`.
    rename(from, to) -> () = std::fs::rename;
    /// Makes `link` a symbolic link to `original`.
    #[cfg(unix)]
    symlink(original, link) -> () = std::os::unix::fs::symlink;
    /// Makes `link` a symbolic link to the directory `original`.
    #[cfg(windows)]
    symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir;
    /// Makes `link` a symbolic link to the file `original`.
    #[cfg(windows)]
    symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;
}

/// Changes the permissions of a file or directory.
///
/// As [`std::fs::set_permissions`]. Not cancel-safe: a dropped call may still take effect.
pub async fn set_permissions(path: impl AsRef<Path>, perm: Permissions) -> Result<()> {
    let path = path.as_ref().to_owned();
    call(move || fs::set_permissions(path, perm)).await
}

/// Makes `contents` the whole of a file, which is created if it is missing.
///
/// As [`std::fs::write`]. Not cancel-safe: once polled, it goes on after a drop or a shutdown.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    let job = with_pool(|pool| pool.spawn_mandatory(move || fs::write(path, contents)));
    job.await.map_err(never_ran)?
}
