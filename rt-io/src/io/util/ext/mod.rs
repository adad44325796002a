//! The extension traits, which turn the `poll` methods into futures.
//!
//! The futures are named types, not `impl Future`, so that they are known to be `Send` in code that
//! is generic over an extension trait.

#![forbid(unsafe_code)]

pub(super) mod buf_read;
pub(super) mod read;
pub(super) mod seek;
mod text;
pub(super) mod write;

use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

pin_project! {
    /// The future of an extension method. Like that of an `async fn`, it is not `Unpin`.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    #[project(!Unpin)]
    pub struct Operation<S> {
        state: S,
    }
}

#[inline]
fn operation<S>(state: S) -> Operation<S> {
    Operation { state }
}

/// The state of an [`Operation`].
pub trait Step {
    /// What the operation gives when it succeeds.
    type Value;

    /// Goes as far as it can.
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<std::io::Result<Self::Value>>;
}

impl<S: Step> Future for Operation<S> {
    type Output = std::io::Result<S::Value>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().state.step(cx)
    }
}

/// Calls `$define!` with each number wider than a byte, and the names of its four methods.
macro_rules! for_wide_numbers {
    ($define:ident) => {
        $define!(u16, read_u16, read_u16_le, write_u16, write_u16_le);
        $define!(i16, read_i16, read_i16_le, write_i16, write_i16_le);
        $define!(u32, read_u32, read_u32_le, write_u32, write_u32_le);
        $define!(i32, read_i32, read_i32_le, write_i32, write_i32_le);
        $define!(u64, read_u64, read_u64_le, write_u64, write_u64_le);
        $define!(i64, read_i64, read_i64_le, write_i64, write_i64_le);
        $define!(u128, read_u128, read_u128_le, write_u128, write_u128_le);
        $define!(i128, read_i128, read_i128_le, write_i128, write_i128_le);
        $define!(f32, read_f32, read_f32_le, write_f32, write_f32_le);
        $define!(f64, read_f64, read_f64_le, write_f64, write_f64_le);
    };
}

use for_wide_numbers;
