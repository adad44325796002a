//! Creating a pipe, and opening one.

use std::ffi::{OsStr, c_void};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, IntoRawHandle, OwnedHandle, RawHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    CreateFileW, FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, FILE_WRITE_ATTRIBUTES,
    OPEN_EXISTING, PIPE_ACCESS_DUPLEX, PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND,
    SECURITY_IDENTIFICATION, SECURITY_SQOS_PRESENT, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, PIPE_READMODE_MESSAGE, PIPE_REJECT_REMOTE_CLIENTS, PIPE_TYPE_MESSAGE,
    PIPE_UNLIMITED_INSTANCES, SetNamedPipeHandleState,
};
use windows_sys::Win32::System::SystemServices::ACCESS_SYSTEM_SECURITY;

use super::{NamedPipeClient, NamedPipeServer, PipeMode};
use crate::sys::check;

const DEFAULT_BUFFER_SIZE: u32 = 64 << 10;

/// Options that each turn some bits of a field on or off.
macro_rules! switches {
    ($($(#[$doc:meta])* $name:ident($on:ident) = $field:ident & $bits:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $on: bool) -> &mut Self {
            self.$field = switched(self.$field, $bits, $on);
            self
        }
    )*};
}

fn switched(field: u32, bits: u32, on: bool) -> u32 {
    if on { field | bits } else { field & !bits }
}

/// How to create an instance of a pipe. The first instance fixes the directions, the mode and the
/// number of instances for the others.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    open_mode: u32,
    write_owner: bool,
    pipe_mode: u32,
    max_instances: u32,
    out_buffer_size: u32,
    in_buffer_size: u32,
}

impl ServerOptions {
    /// A stream of bytes in both directions, for any number of clients on this machine.
    pub fn new() -> Self {
        Self {
            open_mode: FILE_FLAG_OVERLAPPED | PIPE_ACCESS_DUPLEX,
            write_owner: false,
            pipe_mode: PIPE_REJECT_REMOTE_CLIENTS,
            max_instances: PIPE_UNLIMITED_INSTANCES,
            out_buffer_size: DEFAULT_BUFFER_SIZE,
            in_buffer_size: DEFAULT_BUFFER_SIZE,
        }
    }

    switches! {
        /// Whether clients can write to the server. If not, one that asks to is `PermissionDenied`.
        access_inbound(allowed) = open_mode & PIPE_ACCESS_INBOUND;
        /// Whether clients can read from the server. If not, one that asks to is `PermissionDenied`.
        access_outbound(allowed) = open_mode & PIPE_ACCESS_OUTBOUND;
        /// Whether to fail, with `PermissionDenied`, if the pipe already has an instance.
        first_pipe_instance(first) = open_mode & FILE_FLAG_FIRST_PIPE_INSTANCE;
        /// Whether the handle may change the pipe's discretionary access control list.
        write_dac(requested) = open_mode & WRITE_DAC;
        /// Whether the handle may change the pipe's system access control list.
        access_system_security(requested) = open_mode & ACCESS_SYSTEM_SECURITY;
        /// Whether to refuse clients on other machines. The default is true.
        reject_remote_clients(reject) = pipe_mode & PIPE_REJECT_REMOTE_CLIENTS;
    }

    /// Whether the handle may change the pipe's owner. Windows gives this the same bit as
    /// [`first_pipe_instance`](Self::first_pipe_instance), so asking for either asks for both.
    pub fn write_owner(&mut self, requested: bool) -> &mut Self {
        self.write_owner = requested;
        self
    }

    /// How the pipe divides what is written to it. The default is [`PipeMode::Byte`].
    pub fn pipe_mode(&mut self, pipe_mode: PipeMode) -> &mut Self {
        let bits = PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE;
        self.pipe_mode = switched(self.pipe_mode, bits, pipe_mode == PipeMode::Message);
        self
    }

    /// How many instances there may be at once. By default there is no limit.
    ///
    /// # Panics
    /// If `instances` is more than 254.
    #[track_caller]
    pub fn max_instances(&mut self, instances: usize) -> &mut Self {
        assert!(
            instances < PIPE_UNLIMITED_INSTANCES as usize,
            "`max_instances` can be at most 254: for no limit, do not call it"
        );
        self.max_instances = instances as u32;
        self
    }

    /// How many bytes Windows should buffer on their way to the client. The default is 64 KiB.
    pub fn out_buffer_size(&mut self, buffer: u32) -> &mut Self {
        self.out_buffer_size = buffer;
        self
    }

    /// How many bytes Windows should buffer on their way to the server. The default is 64 KiB.
    pub fn in_buffer_size(&mut self, buffer: u32) -> &mut Self {
        self.in_buffer_size = buffer;
        self
    }

    /// Creates an instance of the pipe `addr`, which has the form `\\.\pipe\name`.
    #[track_caller]
    pub fn create(&self, addr: impl AsRef<OsStr>) -> io::Result<NamedPipeServer> {
        // SAFETY: null stands for the default attributes.
        unsafe { self.create_with_security_attributes_raw(addr, null_mut()) }
    }

    /// [`create`](Self::create), with a choice of who may open the pipe.
    ///
    /// # Safety
    /// `attrs` must be null, or point to a valid `SECURITY_ATTRIBUTES`.
    #[track_caller]
    pub unsafe fn create_with_security_attributes_raw(
        &self,
        addr: impl AsRef<OsStr>,
        attrs: *mut c_void,
    ) -> io::Result<NamedPipeServer> {
        let name = wide(addr.as_ref())?;
        // SAFETY: `name` ends in NUL, and the caller vouches for `attrs`. The handle is new, and overlapped.
        unsafe {
            let pipe = opened(CreateNamedPipeW(
                name.as_ptr(),
                self.open_mode | if self.write_owner { WRITE_OWNER } else { 0 },
                self.pipe_mode,
                self.max_instances,
                self.out_buffer_size,
                self.in_buffer_size,
                0,
                attrs.cast(),
            ))?;
            NamedPipeServer::from_raw_handle(pipe.into_raw_handle())
        }
    }
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// How to open a pipe as its client.
#[derive(Clone, Debug)]
pub struct ClientOptions {
    access: u32,
    security_qos_flags: u32,
    pipe_mode: PipeMode,
}

impl ClientOptions {
    /// To read and write bytes, with a server that may learn who the client is, but not act as it.
    pub fn new() -> Self {
        Self {
            access: GENERIC_READ | GENERIC_WRITE,
            security_qos_flags: SECURITY_IDENTIFICATION,
            pipe_mode: PipeMode::Byte,
        }
    }

    switches! {
        /// Whether the client can read.
        read(allowed) = access & GENERIC_READ;
        /// Whether the client can write.
        write(allowed) = access & GENERIC_WRITE;
    }

    /// The `SECURITY_*` bits, which limit how the server may act as this process. They replace the
    /// default, `SECURITY_IDENTIFICATION`.
    pub fn security_qos_flags(&mut self, flags: u32) -> &mut Self {
        self.security_qos_flags = flags;
        self
    }

    /// How the client reads. [`PipeMode::Message`] needs a pipe that was created in that mode.
    pub fn pipe_mode(&mut self, pipe_mode: PipeMode) -> &mut Self {
        self.pipe_mode = pipe_mode;
        self
    }

    /// Connects to an instance of the pipe `addr`.
    ///
    /// # Errors
    /// `NotFound` if there is no such pipe. The OS error `ERROR_PIPE_BUSY` (231) if every instance has
    /// a client: sleep a moment, and try again.
    #[track_caller]
    pub fn open(&self, addr: impl AsRef<OsStr>) -> io::Result<NamedPipeClient> {
        // SAFETY: null stands for the default attributes.
        unsafe { self.open_with_security_attributes_raw(addr, null_mut()) }
    }

    /// [`open`](Self::open), with attributes for the handle.
    ///
    /// # Safety
    /// `attrs` must be null, or point to a valid `SECURITY_ATTRIBUTES`.
    #[track_caller]
    pub unsafe fn open_with_security_attributes_raw(
        &self,
        addr: impl AsRef<OsStr>,
        attrs: *mut c_void,
    ) -> io::Result<NamedPipeClient> {
        let (name, reads_messages) = (wide(addr.as_ref())?, self.pipe_mode == PipeMode::Message);
        // Setting the mode takes this right, which `GENERIC_READ` does not include.
        let access = switched(self.access, FILE_WRITE_ATTRIBUTES, reads_messages);
        let flags = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | self.security_qos_flags;
        // SAFETY: `name` ends in NUL, and the caller vouches for `attrs`. The handle is new, and
        // overlapped. Of its state, only the one `u32` is read.
        unsafe {
            let pipe = opened(CreateFileW(
                name.as_ptr(),
                access,
                0,
                attrs.cast(),
                OPEN_EXISTING,
                flags,
                null_mut(),
            ))?;
            if reads_messages {
                check(SetNamedPipeHandleState(
                    pipe.as_raw_handle(),
                    &PIPE_READMODE_MESSAGE,
                    null(),
                    null(),
                ))?;
            }
            NamedPipeClient::from_raw_handle(pipe.into_raw_handle())
        }
    }
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// `name` as Windows takes it.
fn wide(name: &OsStr) -> io::Result<Vec<u16>> {
    if name.encode_wide().any(|unit| unit == 0) {
        let cause = "a pipe's name cannot have a NUL in it";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    Ok(name.encode_wide().chain([0]).collect())
}

/// # Safety
/// `returned` must be from the last call that this thread made, which opens a handle.
unsafe fn opened(returned: RawHandle) -> io::Result<OwnedHandle> {
    // SAFETY: nobody owns a new handle.
    unsafe { HandleOrInvalid::from_raw_handle(returned) }
        .try_into()
        .map_err(|_| io::Error::last_os_error())
}
