//! [`OpenOptions`].

#![forbid(unsafe_code)]

use std::io::Result;
#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use super::File;
use crate::offload::call;

/// How to open a [`File`], with the rules of [`std::fs::OpenOptions`].
#[derive(Clone, Debug)]
pub struct OpenOptions(std::fs::OpenOptions);

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident($value:ident: $type:ty);)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $value: $type) -> &mut Self {
            self.0.$name($value);
            self
        }
    )*};
}

impl OpenOptions {
    /// With every option off.
    pub fn new() -> Self {
        Self(std::fs::OpenOptions::new())
    }

    options! {
        /// Whether the file can be read.
        read(read: bool);
        /// Whether the file can be written.
        write(write: bool);
        /// Whether the file can be written, with every write going to its end.
        append(append: bool);
        /// Whether to empty the file. It needs `write`.
        truncate(truncate: bool);
        /// Whether to create a missing file. It needs `write` or `append`.
        create(create: bool);
        /// Whether to create the file, and fail if anything is there. It needs `write` or `append`.
        create_new(create_new: bool);
    }

    #[cfg(unix)]
    options! {
        /// The permissions of a new file, before the umask. The default is `0o666`.
        mode(mode: u32);
        /// More flags for `open`, in place of any given before.
        custom_flags(flags: i32);
    }

    #[cfg(windows)]
    options! {
        /// The access rights to ask for (`dwDesiredAccess`), in place of those that `read`, `write`
        /// and `append` imply.
        access_mode(access: u32);
        /// What other handles may do with the file while it is open (`dwShareMode`). By default they
        /// may read, write and delete it.
        share_mode(share: u32);
        /// The `FILE_FLAG_*` bits for `CreateFile`, in place of any given before.
        custom_flags(flags: u32);
        /// The `FILE_ATTRIBUTE_*` bits of a new file.
        attributes(attributes: u32);
        /// The `SECURITY_*` bits, which limit how the server of a named pipe may act as this process.
        security_qos_flags(flags: u32);
    }

    /// Opens the file. Not cancel-safe: a dropped call may still create or empty it.
    pub async fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let (path, options) = (path.as_ref().to_owned(), self.0.clone());
        call(move || options.open(path)).await.map(File::from_std)
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<std::fs::OpenOptions> for OpenOptions {
    fn from(options: std::fs::OpenOptions) -> Self {
        Self(options)
    }
}
