//! A record of the ledger, read while it is closed and opened again.

use super::{Shared, race};
use crate::Id;
use crate::ledger::record::Record;
use crate::ledger::{Hold, Resource, Tenure};
use crate::loom::{model, thread};

fn hold(number: u64) -> Hold {
    let (address, party) = (number as usize, Id::from_u64(number).unwrap().into());
    Hold { address, resource: Resource::Lock, tenure: Tenure::Borrowed, party, site: None }
}

#[test]
fn a_reader_sees_a_whole_hold_or_none() {
    model(|| {
        let record = Shared::new(Record::new());
        let read = Shared::clone(&record);
        let here = || {
            record.open(hold(1));
            record.close();
            record.open(hold(2));
        };
        race(here, move || {
            assert!(read.read(0).is_none_or(|it| [hold(1), hold(2)].contains(&it.1)))
        });
    });
}

#[test]
fn a_mark_is_seen_twice_only_if_its_hold_stood_between() {
    model(|| {
        let record = Shared::new(Record::new());
        record.open(hold(1));
        let [closed, read] = [(); 2].map(|()| Shared::clone(&record));
        let closer = thread::spawn(move || closed.close());
        let reader = thread::spawn(move || [0, 1].map(|reading| read.read(reading)));
        let is_reopened = record.is_vacant();
        if is_reopened {
            record.open(hold(2));
        }
        closer.join().unwrap();
        if let [Some(first), Some(second)] = reader.join().unwrap() {
            assert_eq!(first.0 == second.0, first.1 == second.1);
        }
        assert_eq!(record.read(2).map(|it| it.1), is_reopened.then(|| hold(2)));
    });
}
