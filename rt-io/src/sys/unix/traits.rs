//! The traits that borrow or transfer a descriptor. Files and sockets have the same ones.
#![allow(unused_macros, reason = "each feature uses some")]

/// `AsFd` and `AsRawFd`, as those of `$inner`.
macro_rules! impl_as_file {
    ($type:ty, |$this:ident| $inner:expr) => {
        impl std::os::fd::AsFd for $type {
            #[inline]
            #[track_caller]
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                let $this = self;
                $inner.as_fd()
            }
        }

        impl std::os::fd::AsRawFd for $type {
            #[inline]
            #[track_caller]
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                let $this = self;
                $inner.as_raw_fd()
            }
        }
    };
}

macro_rules! impl_as_socket {
    ($($arguments:tt)*) => { impl_as_file!($($arguments)*); };
}

/// Conversions from a descriptor, for a type that has one from `std::fs::File`.
macro_rules! impl_from_file {
    ($type:ty) => {
        impl From<std::os::fd::OwnedFd> for $type {
            fn from(fd: std::os::fd::OwnedFd) -> Self {
                std::fs::File::from(fd).into()
            }
        }

        impl std::os::fd::FromRawFd for $type {
            unsafe fn from_raw_fd(fd: std::os::fd::RawFd) -> Self {
                // SAFETY: the caller gives us an open descriptor to own.
                unsafe { std::fs::File::from_raw_fd(fd) }.into()
            }
        }
    };
}

/// Conversions to and from a descriptor, for a type with a field `socket` and a function `adopt`.
macro_rules! impl_raw_socket {
    ($type:ty) => {
        impl std::os::fd::IntoRawFd for $type {
            fn into_raw_fd(self) -> std::os::fd::RawFd {
                self.socket.into_raw_fd()
            }
        }

        impl std::os::fd::FromRawFd for $type {
            unsafe fn from_raw_fd(fd: std::os::fd::RawFd) -> Self {
                // SAFETY: the caller gives us an open descriptor to own.
                Self::adopt(unsafe { socket2::Socket::from_raw_fd(fd) })
            }
        }
    };
}
