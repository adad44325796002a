//! Work that many threads ask for and one does, so that none waits for another's system call.

#![forbid(unsafe_code)]

use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::AcqRel;

/// The requests that have not been served. Whoever raises it from zero serves them all.
#[derive(Default)]
pub(super) struct Combiner(AtomicUsize);

impl Combiner {
    /// Sees to it that `work` starts after this call does, here or on a thread that is already at it.
    /// Every caller must pass the same work, and no two run it at once.
    pub(super) fn run(&self, mut work: impl FnMut()) {
        let mut unserved = self.0.fetch_add(1, AcqRel) + 1;
        if unserved == 1 {
            while unserved > 0 {
                work();
                unserved = self.0.fetch_sub(unserved, AcqRel) - unserved;
            }
        }
    }
}

#[cfg(all(test, rt_loom))]
#[test]
fn the_last_run_of_combined_work_sees_every_request_and_the_run_before() {
    use rt_task::loom::atomic::Ordering::Relaxed;
    use rt_task::loom::{Arc, model, thread};

    model(|| {
        let shared = Arc::new((Combiner::default(), [(); 4].map(|()| AtomicUsize::new(0))));
        let ask = |place: usize| {
            let shared = Arc::clone(&shared);
            thread::spawn(move || {
                let (combiner, [asked @ .., seen, runs]) = &*shared;
                asked[place].store(1, Relaxed);
                combiner.run(|| {
                    seen.store(asked.iter().map(|it| it.load(Relaxed)).sum(), Relaxed);
                    runs.store(runs.load(Relaxed) + 1, Relaxed);
                });
            })
        };
        [0, 1].map(ask).into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!([2, 3].map(|place| shared.1[place].load(Relaxed)), [2, 2]);
    });
}
