//! A channel whose every receiver sees every value.
