//! The console's events. Windows starts a thread for each, so the handler wakes the listeners itself.

use std::io;
use std::sync::{LazyLock, Mutex};
use std::task::{Context, Poll};

pub(crate) use windows_sys::Win32::System::Console::CTRL_C_EVENT as CTRL_C;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_SHUTDOWN_EVENT, SetConsoleCtrlHandler,
};

use super::check;
use crate::mutex::lock;
use crate::sys::arrivals::{ArrivalCounter, ArrivalListener};

#[derive(Default)]
struct ConsoleEvent {
    counter: ArrivalCounter,
    listeners: Mutex<usize>,
    /// Held to notify the listeners, since two handlers may run at once.
    notifying: Mutex<()>,
}

/// By number.
static EVENTS: LazyLock<[ConsoleEvent; CTRL_SHUTDOWN_EVENT as usize + 1]> =
    LazyLock::new(Default::default);

/// A listener, which keeps its event from having the default action.
pub(crate) struct Subscription {
    event: &'static ConsoleEvent,
    listener: ArrivalListener<'static>,
}

impl Subscription {
    pub(crate) fn new(number: u32) -> io::Result<Self> {
        install()?;
        let event = &EVENTS[number as usize];
        // Before it is counted, so that it receiver every event that `handle` accepts on its behalf.
        let listener = event.counter.listen();
        *lock(&event.listeners) += 1;
        Ok(Self { event, listener })
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.listener.poll(cx)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        *lock(&self.event.listeners) -= 1;
    }
}

fn install() -> io::Result<()> {
    static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
    let mut is_installed = lock(&IS_INSTALLED);
    if !*is_installed {
        // SAFETY: `handle` uses only statics, and does not unwind.
        check(unsafe { SetConsoleCtrlHandler(Some(handle), 1) })?;
        *is_installed = true;
    }
    Ok(())
}

/// Returns whether the event has been dealt with.
extern "system" fn handle(number: u32) -> i32 {
    let has_listeners = |event: &&ConsoleEvent| *lock(&event.listeners) > 0;
    let Some(event) = EVENTS.get(number as usize).filter(has_listeners) else { return 0 };
    event.counter.record();
    let notifying = lock(&event.notifying);
    event.counter.notify();
    drop(notifying);
    if [CTRL_C, CTRL_BREAK_EVENT].contains(&number) {
        return 1;
    }
    // After any other event, Windows ends the process as soon as the handler returns.
    loop {
        std::thread::park();
    }
}
