//! Destructors that wake, as a runtime drops its tasks.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex, mpsc};

use rt_core::Builder;

use super::waits::for_each_case;
use crate::probe::OnDrop;

#[test]
fn a_destructor_may_hold_a_mutex_while_it_wakes_a_task_whose_destructor_takes_it() {
    for_each_case(|case| {
        for (threaded, waker_first) in [(false, false), (false, true), (true, false), (true, true)]
        {
            let runtime = match threaded {
                true => Builder::new_multi_thread().worker_threads(2).build().unwrap(),
                false => Builder::new_current_thread().build().unwrap(),
            };
            let (rig, dropped) = ((case.rig)(1), Arc::new(Mutex::new(0)));
            let (mut wait, mut release) = ((rig.wait)(), Some(rig.release));
            let (mutex_of_a, mutex_of_b) = (dropped.clone(), dropped.clone());
            let a = OnDrop(move || {
                let mut count = mutex_of_a.lock().unwrap();
                release.take().unwrap()();
                *count += 1;
            });
            let b = OnDrop(move || *mutex_of_b.lock().unwrap() += 1);
            let (polled, was_polled) = mpsc::channel();
            let mut tasks: [super::waits::Wait; 2] = [
                Box::pin(async move { (pending::<()>().await, drop(a)).0 }),
                Box::pin(async move {
                    poll_fn(|cx| (wait.as_mut().poll(cx), polled.send(())).0).await;
                    drop(b);
                }),
            ];
            tasks.rotate_left(usize::from(!waker_first));
            tasks.into_iter().for_each(|task| drop(runtime.spawn(task)));
            if !threaded {
                runtime.block_on(runtime.spawn(async {})).unwrap();
            }
            was_polled.recv().unwrap();
            drop(runtime);
            assert_eq!(*dropped.lock().unwrap(), 2);
        }
    });
}
