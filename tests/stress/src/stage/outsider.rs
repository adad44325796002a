//! A thread that belongs to no runtime, and wakes, aborts and drops things on request.

use std::sync::mpsc;
use std::thread;

use super::Errand;

#[derive(Clone)]
pub struct Outsider(mpsc::Sender<Option<Errand>>);

impl Outsider {
    pub fn start() -> (Self, thread::JoinHandle<()>) {
        let (sender, errands) = mpsc::channel::<Option<Errand>>();
        let run = move || errands.iter().map_while(|errand| errand).for_each(|errand| errand());
        (Self(sender), thread::spawn(run))
    }

    /// Once the thread is dismissed no actor is left to care, and the errand is dropped.
    pub fn ask(&self, errand: impl FnOnce() + Send + 'static) {
        _ = self.0.send(Some(Box::new(errand)));
    }

    pub fn dismiss(&self) {
        self.0.send(None).unwrap();
    }
}
