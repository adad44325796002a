//! WebAssembly, where no path names a pipe or a device.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::path::Path;

use super::NoReader;

pub(crate) struct AppendStream;

impl AppendStream {
    pub(crate) fn open(_: &Path, _: NoReader) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub(crate) fn lock_for_append(self) -> Self {
        self
    }
}

impl Write for AppendStream {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
