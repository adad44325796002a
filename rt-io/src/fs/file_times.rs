//! [`FileTimes`].

#![forbid(unsafe_code)]

use std::time::SystemTime;

/// Timestamps for [`File::set_times`](super::File::set_times). One that is not set stays as it is.
#[derive(Clone, Debug, Default)]
pub struct FileTimes(pub(super) std::fs::FileTimes);

impl FileTimes {
    /// With none set.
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

    /// Sets when the file was made.
    #[cfg(any(target_vendor = "apple", windows))]
    pub fn set_created(self, t: SystemTime) -> Self {
        #[cfg(target_vendor = "apple")]
        use std::os::darwin::fs::FileTimesExt;
        #[cfg(windows)]
        use std::os::windows::fs::FileTimesExt;

        Self(self.0.set_created(t))
    }
}
