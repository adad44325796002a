//! The waiter slot.
