//! A channel that keeps only its latest value.
