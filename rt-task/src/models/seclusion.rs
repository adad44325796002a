//! An owner that works alone, against a visitor.

use std::sync::Arc;

use super::race;
use crate::latch::Seclusion;
use crate::loom::{Mutex, Plain, model, thread};

/// The owner touches plain memory alone if it may, and otherwise under the visitors' lock.
fn against_a_visitor(afterwards: fn(&Seclusion)) {
    for owner_first in [true, false] {
        model(move || {
            let shared = Arc::new((Seclusion::default(), Mutex::new(()), Plain::new()));
            shared.0.begin();
            let play =
                move |is_owner, (seclusion, lock, memory): &(Seclusion, Mutex<()>, Plain)| {
                    if is_owner && seclusion.alone(|| memory.bump()).is_some() {
                        return afterwards(seclusion);
                    }
                    let _visit = lock.lock();
                    if !is_owner {
                        seclusion.intrude();
                    }
                    memory.bump();
                };
            let theirs = Arc::clone(&shared);
            let second = thread::spawn(move || play(!owner_first, &theirs));
            play(owner_first, &shared);
            second.join().unwrap();
            assert_eq!(shared.2.get(), 2);
        });
    }
}

#[test]
fn a_visitor_never_meets_an_owner_that_works_alone() {
    against_a_visitor(|_| ());
}

#[test]
fn a_visitor_that_is_expected_sees_what_was_done_alone() {
    against_a_visitor(Seclusion::end);
}

#[test]
fn a_seclusion_that_begins_again_sees_one_visit_and_yields_to_the_next() {
    for swapped in [false, true] {
        model(move || {
            let ours = Arc::new((Seclusion::default(), Mutex::new(()), Plain::new()));
            let (theirs, memory) = (Arc::clone(&ours), ours.2.clone());
            let owner = move || {
                let (seclusion, lock, memory) = &*ours;
                for _ in 0..2 {
                    if seclusion.alone(|| memory.bump()).is_none() {
                        let _locked = lock.lock();
                        memory.bump();
                        seclusion.begin();
                    }
                }
            };
            let visitor = move || {
                let (seclusion, lock, memory) = &*theirs;
                for _ in 0..2 {
                    let _visit = lock.lock();
                    seclusion.intrude();
                    memory.bump();
                }
            };
            if swapped {
                race(visitor, owner)
            } else {
                race(owner, visitor)
            }
            assert_eq!(memory.get(), 4);
        });
    }
}
