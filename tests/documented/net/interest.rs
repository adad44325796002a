//! The sets `Interest` and `Ready`.

use tokio::io::{Interest, Ready};

#[test]
#[cfg(target_os = "linux")]
fn interests_add_and_remove_and_are_never_empty() {
    const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);
    let all = [Interest::READABLE, Interest::WRITABLE, Interest::ERROR, Interest::PRIORITY];
    for (at, one) in all.into_iter().enumerate() {
        let kinds = [one.is_readable(), one.is_writable(), one.is_error(), one.is_priority()];
        assert_eq!(kinds, [0, 1, 2, 3].map(|kind| kind == at));
        assert_eq!(one.remove(one), None);
    }
    let mut both = Interest::READABLE;
    both |= Interest::WRITABLE;
    assert_eq!([both, Interest::WRITABLE | Interest::READABLE], [BOTH; 2]);
    assert_eq!(BOTH.remove(Interest::READABLE | Interest::ERROR), Some(Interest::WRITABLE));
    assert_eq!(
        format!("{:?}", BOTH | Interest::ERROR | Interest::PRIORITY),
        "READABLE | WRITABLE | PRIORITY | ERROR"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_side_counts_as_ready() {
    let table = [
        (Ready::EMPTY, "......"),
        (Ready::READABLE, "r....."),
        (Ready::WRITABLE, ".w...."),
        (Ready::READ_CLOSED, "r.R..."),
        (Ready::WRITE_CLOSED, ".w.W.."),
        (Ready::PRIORITY, "....p."),
        (Ready::ERROR, ".....e"),
        (Ready::ALL, "rwRWpe"),
    ];
    let tests = [
        Ready::is_readable,
        Ready::is_writable,
        Ready::is_read_closed,
        Ready::is_write_closed,
        Ready::is_priority,
        Ready::is_error,
    ];
    for (ready, states) in table {
        assert!(tests.iter().map(|test| test(ready)).eq(states.chars().map(|state| state != '.')));
        assert_eq!(ready.is_empty(), states == "......");
        assert_eq!((ready & Ready::ALL, ready - Ready::ALL), (ready, Ready::EMPTY));
        assert_eq!(ready | (Ready::ALL - ready), Ready::ALL);
    }
    assert!(table.is_sorted());
}
