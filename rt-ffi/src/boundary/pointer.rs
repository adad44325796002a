//! The pointers that C passes, one type for each promise that `rt.h` asks of it.
//!
//! Rust code cannot make one: a value exists only as an argument from C, and is NULL or keeps its
//! type's promise. The header shows each as a plain pointer.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::path::Path;
use std::ptr::NonNull;
use std::slice;

use super::error::{Result, ensure};
use super::invalid::Invalid;
use crate::memory::block::{self, CachedArc};

fn required<T>(pointer: Option<NonNull<T>>) -> Result<NonNull<T>> {
    pointer.ok_or(Invalid::NullHandle.into())
}

/// A value that the call may use, and that nothing else uses meanwhile.
#[repr(transparent)]
pub(crate) struct InOut<T>(Option<NonNull<T>>);

impl<T> InOut<T> {
    #[inline]
    pub(crate) fn get(&mut self) -> Result<&mut T> {
        // SAFETY: the type's promise.
        Ok(unsafe { self.0.ok_or(Invalid::NullContext)?.as_mut() })
    }
}

/// A handle from [`block::create`]. `rt.h` says which calls may overlap on it, and which end it.
#[repr(transparent)]
pub(crate) struct Owned<T>(Option<NonNull<T>>);

impl<T> Owned<T> {
    #[inline]
    pub(crate) fn raw(&self) -> Result<NonNull<T>> {
        required(self.0)
    }

    #[inline]
    pub(crate) fn get(&self) -> Result<&T> {
        // SAFETY: the handle is live.
        Ok(unsafe { self.raw()?.as_ref() })
    }

    /// For a call that `rt.h` allows no other to overlap.
    #[inline]
    pub(crate) fn get_mut(&mut self) -> Result<&mut T> {
        // SAFETY: the handle is live, and ours alone.
        Ok(unsafe { self.raw()?.as_mut() })
    }

    /// For a call that `rt.h` says ends the handle.
    #[inline]
    pub(crate) fn free(self) -> Result<()> {
        // SAFETY: the caller has given the handle up.
        self.raw().map(|block| unsafe { block::destroy(block) })
    }
}

/// A handle from [`CachedArc::into_raw`], which stands for one reference.
#[repr(transparent)]
pub(crate) struct Counted<T>(Option<NonNull<T>>);

impl<T> Counted<T> {
    /// Borrows the value. A call that wakes a task or a thread uses [`share`](Self::share) instead:
    /// whoever it wakes may free the handle before the call returns.
    #[inline(always)]
    pub(crate) fn get(&self) -> Result<&T> {
        // SAFETY: the handle is live.
        Ok(unsafe { required(self.0)?.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn share(&self) -> Result<CachedArc<T>> {
        // SAFETY: the handle is live, and its own reference is not dropped.
        Ok(CachedArc::clone(&ManuallyDrop::new(unsafe { CachedArc::from_raw(required(self.0)?) })))
    }

    /// For a call that `rt.h` says ends the handle.
    #[inline(always)]
    pub(crate) fn take(self) -> Result<CachedArc<T>> {
        // SAFETY: the caller has given up its reference.
        Ok(unsafe { CachedArc::from_raw(required(self.0)?) })
    }
}

/// Where to store a result. It may be uninitialised.
#[repr(transparent)]
pub(crate) struct Out<T>(Option<NonNull<MaybeUninit<T>>>);

impl<T> Out<T> {
    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(crate) fn require(&self) -> Result<()> {
        ensure(self.is_wanted(), Invalid::NullOut)
    }

    /// Stores what `make` gives, if the caller wants it.
    #[inline]
    pub(crate) fn set(&self, make: impl FnOnce() -> T) {
        if let Some(target) = self.0 {
            // SAFETY: the type's promise.
            unsafe { target.write(MaybeUninit::new(make())) };
        }
    }

    /// The array of `count` elements that starts here, for an argument that `rt.h` says is an op's
    /// until that ends or is freed.
    pub(crate) fn for_op(self, count: usize) -> Result<&'static mut [MaybeUninit<T>]> {
        // SAFETY: that promise.
        Ok(unsafe { slice::from_raw_parts_mut(extent(self.0, count)?.as_ptr(), count) })
    }
}

/// One value or an array, which stays as it is during the call.
#[repr(transparent)]
pub(crate) struct In<T>(Option<NonNull<T>>);

impl<T> In<T> {
    pub(crate) fn get(&self) -> Option<&T> {
        self.array(1).ok()?.first()
    }

    /// `count` is the caller's argument for this array, or the length that `rt.h` states.
    pub(crate) fn array(&self, count: usize) -> Result<&[T]> {
        // SAFETY: the type's promise.
        Ok(unsafe { slice::from_raw_parts(extent(self.0, count)?.as_ptr(), count) })
    }
}

/// A string that ends with a NUL, and lasts for the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text(Option<NonNull<c_char>>);

impl Text {
    fn c_str(&self) -> Option<&CStr> {
        // SAFETY: the type's promise.
        self.0.map(|text| unsafe { CStr::from_ptr(text.as_ptr()) })
    }

    /// `None` for NULL, and an error if it is not UTF-8.
    pub(crate) fn get(&self) -> Result<Option<&str>> {
        self.c_str().map(CStr::to_str).transpose().map_err(|_| Invalid::NotUtf8.into())
    }

    pub(crate) fn required(&self) -> Result<&str> {
        self.get()?.ok_or(Invalid::NullText.into())
    }

    pub(crate) fn path(&self) -> Result<&Path> {
        os_str(self.c_str().ok_or(Invalid::NullText)?.to_bytes()).map(Path::new)
    }
}

pub(crate) fn os_str(bytes: &[u8]) -> Result<&OsStr> {
    crate::sys::os_str(bytes).ok_or(Invalid::NotUtf8.into())
}

/// Copies `bytes` to the start of `target`.
pub(crate) fn fill(target: &mut [std::mem::MaybeUninit<u8>], bytes: &[u8]) {
    rt_io::io::ReadBuf::uninit(target).put_slice(bytes);
}

/// An array of strings that ends with NULL, and lasts for the call.
#[repr(transparent)]
pub(crate) struct Strings(Option<NonNull<Text>>);

impl Strings {
    /// `None` for NULL.
    pub(crate) fn get(&self) -> Option<impl Iterator<Item = &[u8]>> {
        let first = self.0?;
        // SAFETY: the type's promise. Nothing past the NULL is read.
        let texts = (0..).map(move |index| unsafe { first.add(index).as_ref() });
        Some(texts.map_while(|text| text.c_str().map(CStr::to_bytes)).fuse())
    }
}

/// A string from `CString::into_raw`, which the caller gives up.
#[repr(transparent)]
pub(crate) struct OwnedText(Option<NonNull<c_char>>);

impl OwnedText {
    pub(crate) fn take(self) -> Result<CString> {
        // SAFETY: the type's promise.
        Ok(unsafe { CString::from_raw(required(self.0)?.as_ptr()) })
    }
}

/// A `void *` that the library stores and passes back, and never reads through. `rt.h` says that it
/// may reach any thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Opaque(pub(crate) *mut c_void);

// SAFETY: nothing here reads through it.
unsafe impl Send for Opaque {}
// SAFETY: as for `Send`.
unsafe impl Sync for Opaque {}

impl Opaque {
    pub(crate) const NULL: Self = Self(std::ptr::null_mut());
}

/// A structure to read, to which later versions may add fields. It begins with its own size, a
/// `usize`, and zeroes are valid for each field.
#[repr(transparent)]
pub(crate) struct VersionedIn<T>(Option<NonNull<T>>);

impl<T> VersionedIn<T> {
    /// A copy, with zeroes for NULL and for the fields that the caller's header lacks.
    pub(crate) fn read(&self, least: usize) -> Result<T> {
        let mut copy = MaybeUninit::<T>::zeroed();
        if let Some(given) = self.0 {
            // SAFETY: the type's promise.
            let size = unsafe { known_size(given, least) }?;
            // SAFETY: both structures have `size` bytes.
            unsafe { copy.as_mut_ptr().cast::<u8>().copy_from(given.as_ptr().cast(), size) };
        }
        // SAFETY: each field is zero, or as the caller set it.
        Ok(unsafe { copy.assume_init() })
    }
}

/// A structure to fill, to which later versions may add fields. It begins with its own size, a
/// `usize`, which the caller has set.
#[repr(transparent)]
pub(crate) struct VersionedOut<T>(Option<NonNull<T>>);

impl<T> VersionedOut<T> {
    /// Stores as much of what `make` gives as the caller's header knows of.
    pub(crate) fn write(&self, make: impl FnOnce(usize) -> T) -> Result<()> {
        let target = self.0.ok_or(Invalid::NullOut)?;
        // SAFETY: the type's promise, and both structures then have `size` bytes.
        unsafe {
            let size = known_size(target, 2 * size_of::<usize>())?;
            target.cast::<u8>().copy_from(NonNull::from(&make(size)).cast(), size);
        }
        Ok(())
    }
}

/// The structure's `size` field. One above this library's size is refused, as it may be
/// uninitialised.
///
/// # Safety
/// `structure` begins with a `usize`.
unsafe fn known_size<T>(structure: NonNull<T>, least: usize) -> Result<usize> {
    // SAFETY: the caller's promise.
    let size = unsafe { structure.cast::<usize>().read() };
    ensure(size != 0, Invalid::SizeUnset)?;
    let known = (least..=size_of::<T>()).contains(&size) && size % align_of::<T>() == 0;
    ensure(known, Invalid::SizeUnknown).map(|()| size)
}

/// Bytes for an op to fill. They are the op's alone until it ends or is freed.
#[repr(transparent)]
pub(crate) struct OutBytes(Option<NonNull<MaybeUninit<u8>>>);

/// Bytes for an op to read. They stay as they are until it ends or is freed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct InBytes(Option<NonNull<u8>>);

#[inline]
fn extent<T>(start: Option<NonNull<T>>, count: usize) -> Result<NonNull<T>> {
    ensure(count <= isize::MAX as usize / size_of::<T>(), Invalid::HugeBuffer)?;
    let start = if count == 0 { Some(NonNull::dangling()) } else { start };
    start.ok_or(Invalid::NullBuffer.into())
}

impl OutBytes {
    /// `size` is the one that came with it, and the slice is for the op alone.
    pub(crate) fn for_op(self, size: usize) -> Result<&'static mut [MaybeUninit<u8>]> {
        // SAFETY: the type's promise.
        Ok(unsafe { slice::from_raw_parts_mut(extent(self.0, size)?.as_ptr(), size) })
    }
}

impl InBytes {
    /// `size` is the one that came with it, and the slice is for the op alone.
    pub(crate) fn for_op(self, size: usize) -> Result<&'static [u8]> {
        // SAFETY: the type's promise.
        Ok(unsafe { slice::from_raw_parts(extent(self.0, size)?.as_ptr(), size) })
    }
}
