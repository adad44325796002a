//! Room in a bounded channel, held for messages that are not made yet.

#![forbid(unsafe_code)]

use std::iter::FusedIterator;
use std::mem::ManuallyDrop;

use super::Sender;
use super::chan::Chan;
use crate::fmt_macros::opaque_debug;

/// Room for one message, from [`Sender::reserve`]. Dropping it gives the room back.
pub struct Permit<'a, T> {
    pub(super) chan: &'a Chan<T>,
}

impl<T> Permit<'_, T> {
    /// Sends `value`, even if the channel has been closed since. If the receiver has been dropped,
    /// so is `value`, at once.
    #[inline]
    pub fn send(self, value: T) {
        ManuallyDrop::new(self).chan.use_permit(value);
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.chan.release_permits(1);
    }
}

/// The permits from [`Sender::reserve_many`]. Dropping it gives back those not yet taken.
pub struct PermitIterator<'a, T> {
    pub(super) chan: &'a Chan<T>,
    pub(super) left: usize,
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(Permit { chan: self.chan })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}
impl<T> FusedIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        if self.left > 0 {
            self.chan.release_permits(self.left);
        }
    }
}

/// A [`Permit`] that owns its sender, from [`Sender::reserve_owned`].
pub struct OwnedPermit<T> {
    /// `None` once a method that consumes the permit has begun.
    sender: Option<Sender<T>>,
}

impl<T> OwnedPermit<T> {
    pub(super) fn new(sender: Sender<T>) -> Self {
        Self { sender: Some(sender) }
    }

    /// Sends `value` as [`Permit::send`] does, and returns the sender.
    pub fn send(self, value: T) -> Sender<T> {
        let sender = self.into_sender();
        sender.chan.use_permit(value);
        sender
    }

    /// Gives the room back, and returns the sender.
    pub fn release(self) -> Sender<T> {
        let sender = self.into_sender();
        sender.chan.release_permits(1);
        sender
    }

    /// Whether both are for the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        other.sender.as_ref().is_some_and(|sender| self.same_channel_as_sender(sender))
    }

    /// Whether this is for `sender`'s channel.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.sender.as_ref().is_some_and(|own| own.same_channel(sender))
    }

    fn into_sender(mut self) -> Sender<T> {
        self.sender.take().expect("a permit keeps its sender until it is consumed")
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if let Some(sender) = &self.sender {
            sender.chan.release_permits(1);
        }
    }
}

opaque_debug!(Permit<'_, T>);
opaque_debug!(PermitIterator<'_, T>);
opaque_debug!(OwnedPermit<T>);
