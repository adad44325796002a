//! Counting references to a scheduler without a write that all workers share.

#![forbid(unsafe_code)]

use std::ops::Deref;
use std::sync::{Arc, Weak};

/// It keeps two leases' counts off one cache line. An aligned allocation would cost several times more.
type Gap = [u8; 128];

/// An `Arc` of an `Arc`, so that a clone writes only to the outer count. Each of a runtime's
/// threads has a lease of its own on the scheduler, which is what it clones for each socket and
/// blocking job.
pub(crate) struct Lease<T>(Arc<(Arc<T>, Gap)>);

impl<T> Lease<T> {
    pub(crate) fn new(shared: Arc<T>) -> Self {
        Self(Arc::new((shared, [0; size_of::<Gap>()])))
    }

    pub(crate) fn downgrade(&self) -> Weak<T> {
        Arc::downgrade(&self.0.0)
    }
}

impl<T> Clone for Lease<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Lease<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0.0
    }
}
