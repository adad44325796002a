//! The intrusive list, against a `VecDeque`.

use std::collections::VecDeque;
use std::ptr::NonNull;

use rt_task::list::{Links, List, Node};

#[derive(Default)]
struct Item(Links<Self>);

impl Node for Item {
    fn links(&self) -> &Links<Self> {
        &self.0
    }
}

#[test]
fn two_lists_agree_with_deques_under_random_operations() {
    let items: [Item; 6] = Default::default();
    let mut free = Vec::from_iter(items.iter().map(NonNull::from));
    let mut lists: [(List<Item>, VecDeque<_>); 2] = Default::default();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..if cfg!(miri) { 200 } else { 5000 } {
        random.shuffle(&mut lists);
        let [(list, deque), (other, other_deque)] = &mut lists;
        match random.u8(..8) {
            0..4 if !free.is_empty() => {
                let item = free.swap_remove(random.usize(..free.len()));
                // SAFETY: it is in no list, and outlives them.
                unsafe { list.push_back(item) };
                deque.push_back(item);
            }
            4 if !deque.is_empty() => {
                let item = deque.remove(random.usize(..deque.len())).unwrap();
                // SAFETY: it is in this list.
                unsafe { list.remove(item) };
                free.push(item);
            }
            5 => {
                list.append(other);
                deque.append(other_deque);
            }
            6 => *list = list.take(),
            _ => {
                assert_eq!(list.pop_front(), deque.front().copied());
                free.extend(deque.pop_front());
            }
        }
        for (list, deque) in &lists {
            assert!(list.iter().eq(deque.iter().copied()));
            assert_eq!(
                (list.front(), list.back()),
                (deque.front().copied(), deque.back().copied())
            );
            assert_eq!(list.is_empty(), deque.is_empty());
        }
    }
}
