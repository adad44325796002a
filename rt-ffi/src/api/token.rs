//! Cancellation tokens

use rt_sync::CancellationToken;

use super::op::{Op, make};
use crate::boundary::entry::{call_or_default, clone_handle, create};
use crate::boundary::pointer::{Counted, Out};
use crate::boundary::status::Status;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;

/// A request to stop, which tasks can look at or wait for. Unlike an abort, it lets them finish.
#[doc(alias = "rt_token")]
pub struct Token(CancellationToken);

/// Makes a token, which the caller frees. With a `parent`, it is cancelled when that is, but not
/// the other way round; the parent may be freed first. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_token_new(parent: Counted<Token>, out: Out<*mut Token>) -> Status {
    create(out, || {
        let child = parent.get().map(|parent| parent.0.child_token());
        Ok(CachedArc::new(|| Token(child.unwrap_or_default())).into_raw())
    })
}

/// Cancels a token and its descendants, for good.
#[unsafe(no_mangle)]
pub extern "C" fn rt_token_cancel(token: Counted<Token>) {
    call_or_default(|| token.share().map(|token| token.0.cancel()));
}

/// Whether a token is cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn rt_token_is_cancelled(token: Counted<Token>) -> bool {
    call_or_default(|| Ok(token.get()?.0.is_cancelled()))
}

/// Makes an op that ends, with `RT_OK`, when the token is cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn rt_token_cancelled(token: Counted<Token>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let token = token.share()?;
        Ok((None, move || async move {
            token.0.cancelled().await;
            Ok(OpOutcome::OK)
        }))
    })
}

/// Returns `token`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_token_clone(token: Counted<Token>) -> *mut Token {
    clone_handle(token)
}

/// Frees one reference to a token. That does not cancel it.
#[unsafe(no_mangle)]
pub extern "C" fn rt_token_free(token: Counted<Token>) {
    call_or_default(|| token.take().map(drop));
}
