//! `Mutex`, `RwLock` and their guards.

use std::fmt::Display;
use std::sync::Arc;

use rt_sync::*;

use crate::probe::{Probe, now, panic_of};

type Value = (u8, (u8, u8));

/// Narrows a guard twice, after a failed try each time, and writes through it.
macro_rules! check_mapping {
    ($lock:ident.$try_lock:ident, $guard:expr, $first:ident, $second:ident) => {{
        let guard = $first::try_map($guard, |_| None::<&mut u8>).unwrap_err();
        let guard = $first::map(guard, |value: &mut Value| &mut value.1);
        let guard = $second::try_map(guard, |_| None::<&mut u8>).unwrap_err();
        let mut guard = $second::map(guard, |pair| &mut pair.1);
        *guard += 1;
        let written = *guard;
        assert_eq!(format!("{guard:>3} {guard:?}"), format!("{written:>3} {written}"));
        assert!($lock.$try_lock().is_err());
        drop(guard);
        assert_eq!($lock.$try_lock().unwrap().1.1, written);
    }};
}

#[test]
fn a_mapped_guard_holds_the_lock_until_it_is_dropped() {
    let mutex = Arc::new(Mutex::<Value>::default());
    check_mapping!(mutex.try_lock, now(mutex.lock()), MutexGuard, MappedMutexGuard);
    let owned = now(mutex.clone().lock_owned());
    check_mapping!(mutex.try_lock, owned, OwnedMutexGuard, OwnedMappedMutexGuard);
    assert_eq!(Arc::into_inner(mutex).unwrap().into_inner(), (0, (0, 2)));

    let lock = Arc::new(RwLock::<Value>::default());
    check_mapping!(lock.try_write, now(lock.write()), RwLockWriteGuard, RwLockMappedWriteGuard);
    let owned = now(lock.clone().write_owned());
    check_mapping!(lock.try_write, owned, OwnedRwLockWriteGuard, OwnedRwLockMappedWriteGuard);
    assert_eq!(Arc::into_inner(lock).unwrap().get_mut(), &(0, (0, 2)));
}

#[test]
fn a_mapped_read_guard_keeps_writers_out() {
    let lock = Arc::new(RwLock::from((1, 2)));
    let borrowed = RwLockReadGuard::try_map(now(lock.read()), |_| None::<&u8>).unwrap_err();
    let borrowed = RwLockReadGuard::map(borrowed, |pair| &pair.0);
    let owned = OwnedRwLockReadGuard::map(lock.clone().try_read_owned().unwrap(), |pair| &pair.1);
    assert_eq!((*borrowed, *owned), (1, 2));
    let mut writer = Probe::waiting(lock.write());
    drop(borrowed);
    writer.assert_waits();
    drop(owned);
    drop(writer.finish());
}

#[test]
fn a_downgrade_admits_readers_up_to_the_next_writer() {
    macro_rules! check {
        ($lock:ident, $guard:expr, $kind:ident) => {
            let guard = $kind::try_downgrade_map($guard, |_| None::<&u8>).unwrap_err();
            let reader = Probe::waiting($lock.read());
            let mut writer = Probe::waiting($lock.write());
            let mut late_reader = Probe::waiting($lock.read());
            let part = $kind::downgrade_map(guard, |pair| &pair.1);
            assert_eq!((reader.finish().0, *part), (1, 2));
            writer.assert_waits();
            drop(part);
            late_reader.assert_waits();
            drop(writer.finish().downgrade());
            drop(late_reader.finish());
        };
    }
    for max_readers in [2, u32::MAX >> 3] {
        let lock = Arc::new(RwLock::with_max_readers((1, 2), max_readers));
        check!(lock, lock.try_write().unwrap(), RwLockWriteGuard);
        check!(lock, lock.clone().try_write_owned().unwrap(), OwnedRwLockWriteGuard);
        assert!(lock.try_write().is_ok());
    }
}

#[test]
fn readers_beyond_the_limit_wait() {
    static LOCK: RwLock<()> = RwLock::const_with_max_readers((), 1);
    let first = LOCK.blocking_write().downgrade();
    let second = Probe::waiting(LOCK.read());
    drop(first);
    drop(second.finish());
    for limit in [0, (u32::MAX >> 3) + 1] {
        assert!(panic_of(|| RwLock::with_max_readers((), limit)).contains("reader limit"));
    }
}

#[test]
fn a_panic_unlocks_and_does_not_poison() {
    let (mutex, lock) = (Mutex::new(0), RwLock::new(0));
    panic_of(|| MutexGuard::map(mutex.blocking_lock(), |_| -> &mut u8 { panic!("in map") }));
    panic_of(|| RwLockWriteGuard::downgrade_map(lock.blocking_write(), |_| -> &u8 { panic!("") }));
    assert!(mutex.try_lock().is_ok() && lock.try_write().is_ok());
}

#[test]
fn an_owned_guard_keeps_its_lock_alive() {
    let guard = Arc::new(Mutex::new(String::from("kept"))).blocking_lock_owned();
    let weak = Arc::downgrade(OwnedMutexGuard::mutex(&guard));
    let text = OwnedMutexGuard::map(guard, String::as_mut_str);
    assert_eq!(&*text, "kept");
    drop(text);
    assert!(weak.upgrade().is_none());
}

#[test]
fn a_guard_leads_back_to_its_lock() {
    let mutex = Mutex::new(());
    assert!(std::ptr::eq(MutexGuard::mutex(&mutex.blocking_lock()), &mutex));
    let lock = Arc::new(RwLock::new(()));
    let guard = lock.clone().blocking_write_owned();
    assert!(Arc::ptr_eq(OwnedRwLockWriteGuard::rwlock(&guard), &lock));
    let guard = OwnedRwLockWriteGuard::into_mapped(guard);
    assert!(Arc::ptr_eq(OwnedRwLockMappedWriteGuard::rwlock(&guard), &lock));
    drop(guard);
    assert!(Arc::ptr_eq(OwnedRwLockReadGuard::rwlock(&lock.clone().blocking_read_owned()), &lock));
}

#[test]
fn a_lock_can_hold_an_unsized_value() {
    let mutex: Arc<Mutex<dyn Display + Send>> = Arc::new(Mutex::new(7));
    assert_eq!(now(mutex.lock_owned()).to_string(), "7");
    let lock: &RwLock<[u8]> = &RwLock::new([1, 2]);
    assert_eq!(now(lock.read()).len(), 2);
}

#[test]
fn debug_output_never_waits() {
    let (mutex, lock) = (Mutex::new(1), RwLock::new(2));
    assert_eq!(format!("{mutex:?} {lock:?}"), "Mutex { data: 1 } RwLock { data: 2 }");
    let _held = (mutex.blocking_lock(), lock.blocking_write());
    assert_eq!(format!("{mutex:?} {lock:?}"), "Mutex { data: <locked> } RwLock { data: <locked> }");
}
