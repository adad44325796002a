//! A temporary file whose writes misbehave.

use std::ffi::{c_int, c_long, c_void};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, Weak};

use fastrand::Rng;
use rt_io::fs::File;
use tempfile::NamedTempFile;

pub struct Disk {
    pub temp: NamedTempFile,
    faults: Arc<Mutex<Faults>>,
}

struct Faults {
    rng: Rng,
    /// How many more bytes fit.
    room: usize,
}

/// A device and an inode.
type FileId = (u64, u64);

static DISKS: Mutex<Vec<(FileId, Weak<Mutex<Faults>>)>> = Mutex::new(Vec::new());

impl Disk {
    pub fn new(seed: u64) -> Self {
        let temp = NamedTempFile::new().unwrap();
        let faults = Arc::new(Mutex::new(Faults { rng: Rng::with_seed(seed), room: usize::MAX }));
        let metadata = temp.as_file().metadata().unwrap();
        let mut disks = DISKS.lock().unwrap();
        disks.retain(|(_, faults)| faults.strong_count() > 0);
        disks.push(((metadata.dev(), metadata.ino()), Arc::downgrade(&faults)));
        Self { temp, faults }
    }

    pub fn open(&self, append: bool) -> File {
        let mut options = std::fs::File::options();
        options.read(true).write(true).append(append).open(&self.temp).unwrap().into()
    }

    pub fn leave_room(&self, bytes: usize) {
        self.faults.lock().unwrap().room = bytes;
    }

    pub fn recover(&self) {
        self.leave_room(usize::MAX);
    }

    pub fn contents(&self) -> Vec<u8> {
        std::fs::read(&self.temp).unwrap()
    }
}

/// How many of `len` bytes the descriptor takes, or the error.
fn verdict(fd: c_int, len: usize) -> Result<usize, c_int> {
    // SAFETY: all zeros is a valid `stat`, which the call only fills in.
    let stat = unsafe {
        let mut stat: libc::stat = std::mem::zeroed();
        libc::fstat(fd, &mut stat);
        stat
    };
    let disks = DISKS.lock().unwrap();
    // The newest first: a disk that is being dropped may have given up its inode already.
    let mut ours = disks.iter().rev().filter(|(id, _)| *id == (stat.st_dev, stat.st_ino));
    let Some(faults) = ours.find_map(|(_, faults)| faults.upgrade()) else { return Ok(len) };
    let Faults { rng, room } = &mut *faults.lock().unwrap();
    let count = match rng.u8(..16) {
        0..4 => return Err(libc::EINTR),
        4 => return Err(libc::EAGAIN),
        _ if *room == 0 => return Err(libc::ENOSPC),
        5..12 => rng.usize(1..=len).min(*room),
        _ => len.min(*room),
    };
    *room -= count;
    Ok(count)
}

/// # Safety
/// As for the system `call`.
unsafe fn faulty(call: c_long, fd: c_int, bytes: *const c_void, len: usize, offset: i64) -> isize {
    match verdict(fd, len) {
        // SAFETY: these are the caller's arguments, with a length that is no greater.
        Ok(count) => unsafe { libc::syscall(call, fd, bytes, count, offset) as isize },
        Err(code) => {
            // SAFETY: it is this thread's `errno`.
            unsafe { *libc::__errno_location() = code };
            -1
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const c_void, len: usize) -> isize {
    // SAFETY: the caller meant to make this call.
    unsafe { faulty(libc::SYS_write, fd, bytes, len, 0) }
}

#[cfg_attr(target_env = "musl", unsafe(export_name = "pwrite"))]
#[cfg_attr(not(target_env = "musl"), unsafe(no_mangle))]
unsafe extern "C" fn pwrite64(fd: c_int, bytes: *const c_void, len: usize, offset: i64) -> isize {
    // SAFETY: the caller meant to make this call.
    unsafe { faulty(libc::SYS_pwrite64, fd, bytes, len, offset) }
}
