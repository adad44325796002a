//! The spin lock itself. In every other model a mutex stands in for it.

use std::sync::Arc;

use crate::loom::{model, thread};
use crate::spin::Lock;

#[test]
fn holders_take_turns_and_see_each_other() {
    model(|| {
        let lock = Arc::new(Lock::new(0));
        let theirs = lock.clone();
        let other = thread::spawn(move || *theirs.lock() += 1);
        *lock.try_lock().unwrap_or_else(|| lock.lock()) += 1;
        other.join().unwrap();
        assert_eq!(*lock.lock(), 2);
    });
}
