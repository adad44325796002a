//! The workers that sleep on futexes. No operation takes longer for there being more of them.

use std::task::Waker;

#[derive(Default)]
pub(super) struct Sleepers {
    /// The last to park is woken first: its caches are the warmest.
    stack: Vec<(usize, Waker)>,
    /// Each worker's index in `stack`, which is stale if the worker is not there.
    indices: Vec<usize>,
}

impl Sleepers {
    pub(super) fn push(&mut self, worker: usize, waker: Waker) {
        self.indices.resize(self.indices.len().max(worker + 1), 0);
        self.indices[worker] = self.stack.len();
        self.stack.push((worker, waker));
    }

    pub(super) fn pop(&mut self) -> Option<(usize, Waker)> {
        self.stack.pop()
    }

    pub(super) fn waker_of(&self, worker: usize) -> Option<&Waker> {
        let (found, waker) = self.stack.get(*self.indices.get(worker)?)?;
        (*found == worker).then_some(waker)
    }

    pub(super) fn remove(&mut self, worker: usize) -> Option<Waker> {
        self.waker_of(worker)?;
        let index = self.indices[worker];
        let (_, waker) = self.stack.swap_remove(index);
        if let Some(&(moved, _)) = self.stack.get(index) {
            self.indices[moved] = index;
        }
        Some(waker)
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_sleeper_is_found_until_it_is_taken_whichever_others_are() {
        let (mut sleepers, mut asleep) = (Sleepers::default(), [false; 9]);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let worker = rng.usize(..asleep.len());
            match rng.u8(..4) {
                0 => assert_eq!(
                    sleepers.remove(worker).is_some(),
                    std::mem::take(&mut asleep[worker])
                ),
                1 => sleepers.pop().into_iter().for_each(|(worker, _)| asleep[worker] = false),
                _ if asleep[worker] => {}
                _ => {
                    sleepers.push(worker, Waker::noop().clone());
                    asleep[worker] = true;
                }
            }
            assert_eq!(std::array::from_fn(|it| sleepers.waker_of(it).is_some()), asleep);
        }
    }
}
