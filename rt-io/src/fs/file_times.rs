//! [`FileTimes`].

#![forbid(unsafe_code)]

use std::time::SystemTime;

/// Timestamps for [`File::set_times`](super::File::set_times). One that is not set stays as it is.
#[derive(Clone, Debug, Default)]
pub struct FileTimes(pub(super) std::fs::FileTimes);

impl FileTimes {
    /// With neither set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets when the file was last read.
    pub fn set_accessed(self, t: SystemTime) -> Self {
        Self(self.0.set_accessed(t))
    }

    /// Sets when the file was last written.
    pub fn set_modified(self, t: SystemTime) -> Self {
        Self(self.0.set_modified(t))
    }
}
