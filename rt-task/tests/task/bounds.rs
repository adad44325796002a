//! Which types may cross threads. A wrong bound here would let safe code race.

use std::cell::Cell;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use rt_task::cache::Keep;
use rt_task::coop::RestoreOnPending;
use rt_task::list::{Links, List};
use rt_task::park::{Driving, Parker};
use rt_task::spin::{SpinGuard, SpinLock};
use rt_task::{AbortHandle, Job, JoinError, JoinHandle, Roster, Task, TaskLocalFuture};

macro_rules! has {
    ($bound:path: $($type:ty),*) => {
        const _: () = {
            const fn check<T: $bound>() {}
            $(check::<$type>();)*
        };
    };
}

/// If a type had the bound, two impls would apply and the call would be ambiguous.
macro_rules! lacks {
    ($bound:path: $($type:ty),*) => {
        const _: fn() = || {
            trait Lacks<Which> {
                fn check() {}
            }
            impl<T> Lacks<()> for T {}
            impl<T: $bound> Lacks<bool> for T {}
            $(<$type as Lacks<_>>::check();)*
        };
    };
}

has!(Send: JoinHandle<Cell<u8>>, AbortHandle, JoinError, Task, Job, Roster, Parker);
has!(Sync: JoinHandle<Cell<u8>>, AbortHandle, JoinError, Roster, SpinLock<Cell<u8>>);
has!(Unpin: JoinHandle<PhantomPinned>, AbortHandle);
has!(UnwindSafe: JoinHandle<&'static mut u8>, AbortHandle);
has!(RefUnwindSafe: JoinHandle<Cell<u8>>, AbortHandle);

lacks!(Send: JoinHandle<Rc<u8>>, SpinLock<Rc<u8>>, SpinGuard<'static, u8>, List<Cell<u8>>);
lacks!(Send: Driving, Keep, RestoreOnPending, TaskLocalFuture<Rc<u8>, ()>);
lacks!(Sync: JoinHandle<Rc<u8>>, SpinLock<Rc<u8>>, SpinGuard<'static, Cell<u8>>);
lacks!(Sync: List<Cell<u8>>, Parker);
lacks!(Unpin: Links<u8>, TaskLocalFuture<u8, ()>);
lacks!(Clone: JoinHandle<u8>, Task, Job);
