//! Waiting for room in a listener's backlog.
//!
//! Linux refuses a non-blocking `connect` to a full Unix listener with `EAGAIN`, and reports no event
//! when there is room. A blocking call would hold a thread, and with it a paused clock and shutdown.
//! So the call is repeated, on a timer of the kernel's.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use rt_core::driver::{self, Interest, Readiness, Ready};
use rt_task::budget::{Wait, waking_as};
use socket2::{SockAddr, Socket};

use super::kernel::{set_timer, timer};
use crate::mutex::lock;
use crate::runtime::with_runtime;

const FIRST_PAUSE_MICROS: u32 = 200;
/// It trades how late room is noticed against the wake-ups of a long wait.
const LONGEST_PAUSE_MICROS: u32 = 100_000;

/// Connects `socket`, which `peer` has just refused for lack of room.
pub(crate) async fn connect_when_room(socket: Socket, peer: Box<SockAddr>) -> io::Result<Socket> {
    let waiting = Arc::new(Mutex::new(Some((socket, Waker::noop().clone()))));
    // A paused clock does not wait for the kernel's timer, so try once more before each jump.
    let before_jump: Arc<dyn Fn() + Send + Sync> = Arc::new({
        let (waiting, peer) = (Arc::clone(&waiting), peer.clone());
        move || {
            let mut waiting = lock(&waiting);
            let Some((socket, waker)) = &mut *waiting else { return };
            if attempt(socket, &peer).is_ready() {
                let waker = std::mem::replace(waker, Waker::noop().clone());
                drop(waiting);
                waking_as(Wait::Io, || waker.wake());
            }
        }
    });
    let timer = with_runtime(|runtime| {
        driver::call_before_jumps(runtime, Arc::downgrade(&before_jump));
        Readiness::with_interest(runtime, timer()?, Interest::READABLE)
    })?;
    let (mut pause, mut is_set) = (FIRST_PAUSE_MICROS, false);
    poll_fn(|cx| {
        let waker = cx.waker().clone();
        let mut waiting = lock(&waiting);
        let (socket, kept) = waiting.as_mut().expect("it is taken only after this");
        let (replaced, outcome) = (std::mem::replace(kept, waker), attempt(socket, &peer));
        drop(waiting);
        drop(replaced);
        while outcome.is_pending() {
            if !std::mem::replace(&mut is_set, true) {
                // Clients that came together must not retry together, or few would get in each time.
                let micros = pause / 2 + rt_task::random_below(pause / 2);
                set_timer(timer.get_ref(), Duration::from_micros(micros.into()))?;
                pause = LONGEST_PAUSE_MICROS.min(2 * pause);
            }
            timer.clear(&mut ready!(timer.poll_ready(cx, Interest::READABLE))?, Ready::ALL);
            is_set = false;
        }
        outcome
    })
    .await?;
    let (socket, _waker) = lock(&waiting).take().expect("it is taken once");
    Ok(socket)
}

/// Once it is ready, calling it again gives the same answer.
fn attempt(socket: &Socket, peer: &SockAddr) -> Poll<io::Result<()>> {
    if socket.peer_addr().is_ok() {
        return Poll::Ready(Ok(()));
    }
    match socket.connect(peer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result),
    }
}
