//! [`DirBuilder`].

#![forbid(unsafe_code)]

use std::io::Result;
use std::path::Path;

use crate::offload::call;

/// Makes directories, with options.
#[derive(Debug, Default)]
pub struct DirBuilder {
    recursive: bool,
    #[cfg(unix)]
    mode: Option<u32>,
}

impl DirBuilder {
    /// Not recursive, and on Unix with mode `0o777`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to make missing parents too, and accept a directory that exists.
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// The permissions of each new directory, before the umask.
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    /// Makes the directory. Not cancel-safe: a dropped call may still take effect.
    pub async fn create(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, mut builder) = (path.as_ref().to_owned(), std::fs::DirBuilder::new());
        builder.recursive(self.recursive);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, self.mode.unwrap_or(0o777));
        call(move || builder.create(path)).await
    }
}
