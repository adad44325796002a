//! Tasks that hold an `Rc` across an await. They are not `Send`, so they run in a `LocalSet`.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::task::{self, LocalSet};

async fn take_turns(name: char, log: Rc<RefCell<Vec<String>>>) {
    for turn in 1..=3 {
        log.borrow_mut().push(format!("{name}{turn}"));
        task::yield_now().await;
    }
}

#[tokio::main]
async fn main() {
    let log = Rc::new(RefCell::new(Vec::new()));

    let both = async {
        let a = task::spawn_local(take_turns('a', Rc::clone(&log)));
        let b = task::spawn_local(take_turns('b', Rc::clone(&log)));
        println!("owners of the log while the tasks live: {}", Rc::strong_count(&log));
        tokio::try_join!(a, b).unwrap();
    };
    LocalSet::new().run_until(both).await;

    println!("log: {}", log.borrow().join(" "));
    println!("owners of the log afterwards: {}", Rc::strong_count(&log));
}
