//! Owning the host's pointers, such as messages and the values of tasks.

#![forbid(unsafe_code)]

use rt_task::park::Driving;

use super::current_fiber;
use crate::boundary::pointer::Opaque;
use crate::boundary::sanitizer::TsanSide;
use crate::sys::Uncancellable;

/// Frees what a pointer owns.
#[doc(alias = "rt_drop_fn")]
pub type DropFn = Option<extern "C" fn(pointer: Opaque)>;

/// An owned pointer of the host's. Dropping this calls its drop function, unless it was released.
pub(crate) struct Value {
    pointer: Opaque,
    drop: DropFn,
}

impl Value {
    pub(crate) const NONE: Self = Self::new(Opaque::NULL, None);

    #[inline]
    pub(crate) const fn new(pointer: Opaque, drop: DropFn) -> Self {
        Self { pointer, drop }
    }

    #[inline]
    pub(crate) fn release(self) -> Opaque {
        std::mem::ManuallyDrop::new(self).pointer
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop) = self.drop.filter(|_| !self.pointer.0.is_null()) {
            call_drop(drop, self.pointer);
        }
    }
}

/// Out of line, so that a `Value` whose drop is inlined can stay in registers.
#[inline(never)]
fn call_drop(drop: extern "C" fn(Opaque), pointer: Opaque) {
    let _uncancellable = (!Driving::is_active()).then(Uncancellable::new);
    // The sanitizer stays on the library's side, since some drop functions, such as a stream's, are
    // the library's own.
    current_fiber::without_suspending(|| TsanSide::Library.run(|| drop(pointer)));
}
