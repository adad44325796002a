//! The traits that borrow or transfer a handle or a socket.
#![allow(unused_macros, reason = "each feature uses some")]

/// `AsHandle` and `AsRawHandle`, as those of `$inner`.
macro_rules! impl_as_file {
    ($type:ty, |$this:ident| $inner:expr) => {
        impl std::os::windows::io::AsHandle for $type {
            #[inline]
            #[track_caller]
            fn as_handle(&self) -> std::os::windows::io::BorrowedHandle<'_> {
                let $this = self;
                $inner.as_handle()
            }
        }

        impl std::os::windows::io::AsRawHandle for $type {
            #[inline]
            #[track_caller]
            fn as_raw_handle(&self) -> std::os::windows::io::RawHandle {
                let $this = self;
                $inner.as_raw_handle()
            }
        }
    };
}

/// `AsSocket` and `AsRawSocket`, as those of `$inner`.
macro_rules! impl_as_socket {
    ($type:ty, |$this:ident| $inner:expr) => {
        impl std::os::windows::io::AsSocket for $type {
            #[inline]
            #[track_caller]
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                let $this = self;
                $inner.as_socket()
            }
        }

        impl std::os::windows::io::AsRawSocket for $type {
            #[inline]
            #[track_caller]
            fn as_raw_socket(&self) -> std::os::windows::io::RawSocket {
                let $this = self;
                $inner.as_raw_socket()
            }
        }
    };
}

/// Conversions from a handle, for a type that has one from `std::fs::File`.
macro_rules! impl_from_file {
    ($type:ty) => {
        impl From<std::os::windows::io::OwnedHandle> for $type {
            fn from(handle: std::os::windows::io::OwnedHandle) -> Self {
                std::fs::File::from(handle).into()
            }
        }

        impl std::os::windows::io::FromRawHandle for $type {
            unsafe fn from_raw_handle(handle: std::os::windows::io::RawHandle) -> Self {
                // SAFETY: the caller gives us an open handle to own.
                unsafe { std::fs::File::from_raw_handle(handle) }.into()
            }
        }
    };
}

/// Conversions to and from a raw socket, for a type with a field `socket` and a function `adopt`.
macro_rules! impl_raw_socket {
    ($type:ty) => {
        impl std::os::windows::io::IntoRawSocket for $type {
            fn into_raw_socket(self) -> std::os::windows::io::RawSocket {
                self.socket.into_raw_socket()
            }
        }

        impl std::os::windows::io::FromRawSocket for $type {
            unsafe fn from_raw_socket(socket: std::os::windows::io::RawSocket) -> Self {
                // SAFETY: the caller gives us an open socket to own.
                Self::adopt(unsafe { socket2::Socket::from_raw_socket(socket) })
            }
        }
    };
}
