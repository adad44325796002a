//! `sync`, with the token and the tracker.
