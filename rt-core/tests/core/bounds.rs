//! The auto traits on which soundness rests, checked as this compiles.

use std::cell::Cell;
use std::rc::Rc;

use rt_core::driver::{Readiness, WeakHandle};
use rt_core::*;

use crate::probes::Socket;

macro_rules! is {
    ($bound:path: $($type:ty),*) => {
        const _: () = {
            const fn check<T: $bound>() {}
            $(check::<$type>();)*
        };
    };
}

/// A type that has the bound gets both impls, and its `CHECK` is then ambiguous.
macro_rules! is_not {
    ($bound:path: $($type:ty),*) => {
        const _: () = {
            trait Lacks<Which> {
                const CHECK: () = ();
            }
            impl<T> Lacks<u8> for T {}
            impl<T: $bound> Lacks<u16> for T {}
            $(let () = <$type as Lacks<_>>::CHECK;)*
        };
    };
}

is!(Send: Runtime, Handle, WeakHandle, Builder, JoinSet<Cell<u8>>, Readiness<Socket>, Dump);
is!(Sync: Runtime, Handle, WeakHandle, Builder, JoinSet<Cell<u8>>, Readiness<Socket>, Dump);
is!(Sync: EnterGuard<'static>);
is!(Unpin: LocalSet, JoinSet<std::marker::PhantomPinned>);
is!(std::panic::UnwindSafe: Runtime, Handle, JoinSet<&'static mut u8>);
is!(std::panic::RefUnwindSafe: Runtime, Handle, JoinSet<Cell<u8>>);

is_not!(Send: LocalSet, LocalRuntime, LocalEnterGuard, JoinSet<Rc<()>>, Readiness<Rc<()>>);
is_not!(Sync: LocalSet, LocalRuntime, LocalEnterGuard, JoinSet<Rc<()>>, Readiness<Cell<u8>>);
is_not!(Send: EnterGuard<'static>);
