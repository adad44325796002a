//! Functions through which an owned guard could outlive its part.
//!
//! Each must compile with the feature `unsound-guard-map`, which shows that nothing but the rules
//! of `lifetimes.rs` refuses it without.

macro_rules! refused {
    ($($name:ident { $($program:tt)* })*) => {$(
        #[cfg_attr(feature = "unsound-guard-map", doc = "```")]
        #[cfg_attr(not(feature = "unsound-guard-map"), doc = "```compile_fail")]
        #[doc = stringify!($($program)*)]
        #[doc = "```"]
        mod $name {}
    )*};
}

refused! {
    read_map {
        use rt_sync::OwnedRwLockReadGuard as G;
        fn escape<'a>(guard: G<(), &'a ()>, local: &'a u8) -> G<(), u8> {
            G::map(guard, move |_| local)
        }
    }
    read_try_map {
        use rt_sync::OwnedRwLockReadGuard as G;
        fn escape<'a>(guard: G<(), &'a ()>, local: &'a u8) -> G<(), u8> {
            G::try_map(guard, move |_| Some(local)).unwrap()
        }
    }
    mutex_map {
        use rt_sync::OwnedMappedMutexGuard as G;
        fn escape<'a>(guard: G<(), &'a ()>, local: &'a mut u8) -> G<(), u8> {
            G::map(guard, move |_| local)
        }
    }
    mutex_try_map {
        use rt_sync::OwnedMappedMutexGuard as G;
        fn escape<'a>(guard: G<(), &'a ()>, local: &'a mut u8) -> G<(), u8> {
            G::try_map(guard, move |_| Some(local)).unwrap()
        }
    }
    write_map {
        use rt_sync::OwnedRwLockMappedWriteGuard as G;
        fn escape<'a>(guard: G<(), &'a ()>, local: &'a mut u8) -> G<(), u8> {
            G::map(guard, move |_| local)
        }
    }
    write_try_map {
        use rt_sync::OwnedRwLockMappedWriteGuard as G;
        fn escape<'a>(guard: G<(), &'a ()>, local: &'a mut u8) -> G<(), u8> {
            G::try_map(guard, move |_| Some(local)).unwrap()
        }
    }
    lengthening {
        use rt_sync::{OwnedRwLockReadGuard as G, OwnedRwLockWriteGuard as W};
        fn escape<'a>(guard: W<()>, local: &'a fn(&'a ())) -> G<(), fn(&'static ())> {
            W::downgrade_map::<_, fn(&'a ())>(guard, move |_| local)
        }
    }
}
