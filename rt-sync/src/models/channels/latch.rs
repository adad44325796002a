use std::sync::Arc;

use rt_task::loom::{model, thread};

use crate::latch::SpinLatch;

#[test]
fn holders_take_turns_and_see_each_other() {
    model(|| {
        let latch = Arc::new(SpinLatch::new(0));
        let other = thread::spawn({
            let latch = latch.clone();
            move || *latch.lock() += 1
        });
        *latch.try_lock().unwrap_or_else(|| latch.lock()) += 1;
        other.join().unwrap();
        assert_eq!(*latch.lock(), 2);
    });
}
