//! The table of labels. Filling it affects the whole process, so this is a program of its own.

#![cfg(not(rt_loom))]

use std::collections::HashSet;
use std::thread;

use rt_task::Label;

#[test]
fn threads_agree_on_each_label_before_and_after_the_table_is_full() {
    let long = "x".repeat(Label::MAX_LEN);
    assert_eq!(Label::new(&format!("{long}y")).map(Label::text), Some(&*long));
    assert_eq!(Label::new(""), None);

    let intern = || Vec::from_iter((1..12_000).map(|n| Label::new(&n.to_string()).unwrap()));
    let [ours, theirs @ ..] = [(); 4].map(|()| thread::spawn(intern)).map(|it| it.join().unwrap());
    assert!(theirs.iter().all(|labels| *labels == ours) && intern() == ours);

    let (kept, refused) = ours.split_at(Label::MAX_COUNT - 1);
    assert_eq!(kept.iter().map(|it| it.number()).collect::<HashSet<_>>().len(), kept.len());
    assert!((1..).zip(kept).all(|(n, label): (u32, _)| label.text() == n.to_string()));
    assert!(refused.iter().all(|label| label.text() == "(too many labels)"));
    assert_eq!(Label::new(&long).map(Label::text), Some(&*long));
    assert_eq!(Label::new(Label::OVERFLOW.text()), Some(Label::OVERFLOW));
}
