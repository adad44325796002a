//! A runtime inside another event loop, which watches the poller's queue. That has no timer of its
//! own, so a thread rings the bell when the alarm is due.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rt_task::spawner::spawn_thread;

use super::{Shared, WaitSet};

impl WaitSet {
    /// A descriptor that is readable when a wait would end.
    pub(in crate::reactor) fn descriptor(&self) -> io::Result<OwnedFd> {
        let descriptor = self.shared.registry.as_fd().try_clone_to_owned()?;
        let mut thread = self.alarm_thread.lock();
        if thread.is_none() {
            *thread = Some(AlarmThread::start(&self.shared)?);
        }
        Ok(descriptor)
    }
}

pub(super) struct AlarmThread {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl AlarmThread {
    fn start(shared: &Arc<Shared>) -> io::Result<Self> {
        let mut this = Self { shared: Arc::clone(shared), thread: None };
        shared.state.lock().is_hosted = true;
        // For a ring that came before this, and so kicked nobody.
        shared.kick();
        let (builder, shared) = (thread::Builder::new().name("rt-alarm".into()), Arc::clone(shared));
        this.thread = Some(spawn_thread(builder, move || ring_when_due(&shared))?);
        Ok(this)
    }
}

fn ring_when_due(shared: &Shared) {
    let mut state = shared.state.lock();
    while state.is_hosted {
        match state.check_alarm() {
            Some(Duration::ZERO) => shared.kick(),
            Some(left) => shared.alarm_changed.wait_for(&mut state, left),
            None => shared.alarm_changed.wait(&mut state),
        }
    }
}

impl Drop for AlarmThread {
    fn drop(&mut self) {
        self.shared.state.lock().is_hosted = false;
        self.shared.alarm_changed.notify_one();
        _ = self.thread.take().map(JoinHandle::join);
    }
}
