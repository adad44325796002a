//! `Mutex`, `RwLock` and their guards.

use std::sync::Arc;

use tokio::sync::*;

use crate::probe::{now, panics, waiting};

#[test]
fn a_mutex_goes_to_its_waiters_in_order_and_skips_those_that_left() {
    let mutex = Arc::new(Mutex::new(0));
    let held = now(mutex.lock());
    let [early, late] = [(); 2].map(|()| waiting(mutex.lock()));
    let (owned, mut last) = (waiting(mutex.clone().lock_owned()), waiting(mutex.lock()));
    drop((early, held));
    assert!(mutex.try_lock().is_err() && mutex.clone().try_lock_owned().is_err());
    drop(late);
    last.still_waits();
    *owned.finish() += 1;
    assert_eq!(*last.finish(), 1);
    assert!(mutex.try_lock().is_ok());
}

#[tokio::test]
async fn a_lock_that_is_asked_for_without_budget_keeps_its_place() {
    let (mutex, lock) = (Mutex::new(()), RwLock::new(()));
    while tokio::task::coop::has_budget_remaining() {
        tokio::task::coop::consume_budget().await;
    }
    let (mut first, mut writer) = (waiting(mutex.lock()), waiting(lock.write()));
    tokio::task::yield_now().await;
    now(tokio::task::coop::unconstrained(async {
        let (second, reader) = (waiting(mutex.lock()), waiting(lock.read()));
        assert!(first.poll().is_ready() && writer.poll().is_ready());
        drop((second.finish(), reader.finish()));
    }));
}

#[test]
fn readers_share_but_stand_behind_an_earlier_writer() {
    for writer_gives_up in [false, true] {
        let lock = Arc::new(RwLock::new(0));
        let readers = (now(lock.read()), lock.clone().try_read_owned().unwrap());
        assert!(lock.try_write().is_err() && lock.clone().try_write_owned().is_err());
        let writer = waiting(lock.clone().write_owned());
        assert!(lock.try_read().is_err() && lock.clone().try_read_owned().is_err());
        let (mut late, later) = (waiting(lock.read()), waiting(lock.clone().read_owned()));
        if writer_gives_up {
            drop(writer);
        } else {
            drop(readers);
            late.still_waits();
            *writer.finish() = 1;
        }
        let (late, later) = (late.finish(), later.finish());
        assert_eq!([*late, *later], [u8::from(!writer_gives_up); 2]);
    }
}

#[test]
fn the_number_of_readers_can_be_limited() {
    static LOCK: RwLock<()> = RwLock::const_with_max_readers((), 2);
    for lock in [&LOCK, &RwLock::with_max_readers((), 2)] {
        let (first, _second) = (lock.blocking_write().downgrade(), lock.blocking_read());
        let third = waiting(lock.read());
        drop(first);
        drop(third.finish());
    }
    assert!(RwLock::with_max_readers((), u32::MAX >> 3).try_write().is_ok());
    for limit in [0, (u32::MAX >> 3) + 1] {
        panics(|| RwLock::with_max_readers((), limit));
        panics(|| RwLock::const_with_max_readers((), limit));
    }
}

#[test]
fn a_mapped_guard_keeps_the_lock_and_a_failed_try_keeps_the_guard() {
    macro_rules! check {
        ($lock:ident.$try:ident, $guard:expr, $first:ident, $second:ident $(, $mut:tt)?) => {{
            let guard = $first::try_map($guard, |_| None::<&$($mut)? u8>).unwrap_err();
            let guard = $first::map(guard, |value| &$($mut)? value.1);
            let guard = $second::try_map(guard, |_| None::<&$($mut)? u8>).unwrap_err();
            let guard = $second::try_map(guard, |list| Some(&$($mut)? list[1])).unwrap();
            let guard = $second::map(guard, |item| item);
            assert_eq!(format!("{guard:>2} {guard:?}"), " 3 3");
            assert!($lock.$try().is_err());
            drop(guard);
            assert!($lock.$try().is_ok());
        }};
    }
    let (m, l) = (Arc::new(Mutex::new((1, [2, 3]))), Arc::new(RwLock::new((1, [2, 3]))));
    check!(m.try_lock, m.blocking_lock(), MutexGuard, MappedMutexGuard, mut);
    let owned = m.clone().blocking_lock_owned();
    check!(m.try_lock, owned, OwnedMutexGuard, OwnedMappedMutexGuard, mut);
    check!(l.try_read, l.blocking_write(), RwLockWriteGuard, RwLockMappedWriteGuard, mut);
    let owned = l.clone().blocking_write_owned();
    check!(l.try_read, owned, OwnedRwLockWriteGuard, OwnedRwLockMappedWriteGuard, mut);
    check!(l.try_write, l.blocking_read(), RwLockReadGuard, RwLockReadGuard);
    check!(
        l.try_write,
        l.clone().blocking_read_owned(),
        OwnedRwLockReadGuard,
        OwnedRwLockReadGuard
    );
}

#[test]
fn an_exclusive_owned_guard_maps_a_value_that_borrows() {
    let text = String::from("borrowed");
    let (mutex, lock) = (Arc::new(Mutex::new((&*text,))), Arc::new(RwLock::new((&*text,))));
    let write = || lock.clone().blocking_write_owned();
    assert_eq!(*OwnedMutexGuard::map(mutex.blocking_lock_owned(), |it| &mut it.0), text);
    assert_eq!(*OwnedRwLockWriteGuard::map(write(), |it| &mut it.0), text);
    assert_eq!(*OwnedRwLockWriteGuard::downgrade_map(write(), |it| &it.0), text);
    assert_eq!(write().downgrade().0, text);
}

#[test]
fn a_downgrade_lets_no_writer_in_between() {
    macro_rules! check {
        ($lock:ident, $guard:expr, $kind:ident) => {
            let (guard, mut reader) = ($guard, waiting($lock.read()));
            let (mut writer, mut late) = (waiting($lock.write()), waiting($lock.read()));
            let guard = $kind::try_downgrade_map(guard, |_| None::<&u8>).unwrap_err();
            let part = $kind::downgrade_map(guard, |pair| (reader.still_waits(), &pair.1).1);
            assert_eq!((reader.finish().0, *part), (1, 2));
            writer.still_waits();
            drop(part);
            late.still_waits();
            let whole = writer.finish().downgrade();
            assert_eq!(*late.finish(), *whole);
            drop(whole);
            let mapped = $kind::into_mapped($guard);
            assert!(*mapped == (1, 2) && $lock.try_read().is_err());
            drop(mapped);
        };
    }
    let lock = Arc::new(RwLock::new((1, 2)));
    check!(lock, lock.try_write().unwrap(), RwLockWriteGuard);
    check!(lock, lock.clone().try_write_owned().unwrap(), OwnedRwLockWriteGuard);
}

#[test]
fn a_panic_unlocks_and_poisons_nothing() {
    let (mutex, lock) = (Mutex::new(0), RwLock::new(0));
    panics(|| {
        let (mut a, mut b) = (mutex.blocking_lock(), lock.blocking_write());
        (*a, *b) = (1, 2);
        panic!("with both");
    });
    panics(|| MutexGuard::map(mutex.try_lock().unwrap(), |_| -> &mut u8 { panic!("in map") }));
    panics(|| RwLockWriteGuard::downgrade_map(now(lock.write()), |_| -> &u8 { panic!("in map") }));
    assert_eq!((*mutex.try_lock().unwrap(), *lock.try_write().unwrap()), (1, 2));
}

#[test]
fn a_guard_leads_back_to_its_lock_and_an_owned_one_keeps_it() {
    static MUTEX: Mutex<()> = Mutex::const_new(());
    assert!(std::ptr::eq(MutexGuard::mutex(&MUTEX.blocking_lock()), &MUTEX));
    let guard = Arc::new(Mutex::new(())).blocking_lock_owned();
    assert!(OwnedMutexGuard::mutex(&guard).try_lock().is_err());
    let guard = Arc::new(RwLock::const_new(())).blocking_write_owned();
    let lock = OwnedRwLockWriteGuard::rwlock(&guard).clone();
    assert!(Arc::ptr_eq(OwnedRwLockReadGuard::rwlock(&guard.downgrade()), &lock));
    let guard = OwnedRwLockWriteGuard::into_mapped(lock.clone().blocking_write_owned());
    assert!(Arc::ptr_eq(OwnedRwLockMappedWriteGuard::rwlock(&guard), &lock));
}

#[test]
fn the_owner_reaches_the_value_even_past_a_leaked_guard() {
    let (mut mutex, mut lock) = (Mutex::from(1), RwLock::<u8>::default());
    assert_eq!(format!("{mutex:?} {lock:?}"), "Mutex { data: 1 } RwLock { data: 0 }");
    std::mem::forget((mutex.blocking_lock(), lock.blocking_write()));
    assert_eq!(format!("{mutex:?} {lock:?}"), "Mutex { data: <locked> } RwLock { data: <locked> }");
    (*mutex.get_mut(), *lock.get_mut()) = (2, 3);
    assert_eq!((mutex.into_inner(), lock.into_inner()), (2, 3));
}
