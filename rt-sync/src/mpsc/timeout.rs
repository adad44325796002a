//! The one method of a channel that needs a runtime.

#![forbid(unsafe_code)]

use std::time::Duration;

use rt_time::Instant;

use super::Sender;
use super::error::SendTimeoutError;

impl<T> Sender<T> {
    /// [`send`](Self::send), but hands `value` back if there is no room `timeout` after this call.
    ///
    /// # Cancel safety
    ///
    /// Not cancel-safe, as [`send`](Self::send) is not.
    ///
    /// # Panics
    ///
    /// If polled outside a runtime, as [`timeout`](rt_time::timeout) does.
    pub fn send_timeout(
        &self,
        value: T,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), SendTimeoutError<T>>> {
        // The argument of `block_on` is made outside the runtime, whose clock may be paused. It has
        // no clock to read until it is polled.
        let start = rt_core::driver::with_current(|_, _| ()).map(|()| Instant::now());
        async move {
            let reserve = match start.and_then(|start| start.checked_add(timeout)) {
                Some(deadline) => rt_time::timeout_at(deadline, self.reserve()),
                None => rt_time::timeout(timeout, self.reserve()),
            };
            match reserve.await {
                Ok(Ok(permit)) => permit.send(value),
                Ok(Err(_)) => return Err(SendTimeoutError::Closed(value)),
                Err(_) => return Err(SendTimeoutError::Timeout(value)),
            }
            Ok(())
        }
    }
}
