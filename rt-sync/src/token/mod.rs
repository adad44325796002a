//! A request to stop, passed down a tree of tasks.
#![forbid(unsafe_code)]

mod drop_guard;
mod tree;
mod wait;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub use drop_guard::{DropGuard, DropGuardRef};
use tree::TokenNode;
use wait::{OwnedNode, until_cancelled};
pub use wait::{WaitForCancellationFuture, WaitForCancellationFutureOwned};

/// Asks tasks to stop. They decide where: unlike an abort, it interrupts nothing.
///
/// A clone is the same token, and compares equal. A [child](Self::child_token) is cancelled with
/// its parent, and can also be cancelled alone. Dropping a token does not cancel it.
///
/// ```
/// # futures::executor::block_on(async {
/// let service = rt_sync::CancellationToken::new();
/// let request = service.child_token();
/// service.cancel();
/// assert_eq!(request.run_until_cancelled(std::future::pending::<()>()).await, None);
/// # });
/// ```
pub struct CancellationToken(Arc<TokenNode>);

// No code of the user's runs while the tree is being changed.
impl UnwindSafe for CancellationToken {}
impl RefUnwindSafe for CancellationToken {}

impl CancellationToken {
    /// Makes a token that is not cancelled and has no parent.
    pub fn new() -> Self {
        Self(TokenNode::root())
    }

    /// Makes a token that is cancelled when this one is, or at once if this one already is.
    /// Cancelling the child leaves this token as it is.
    pub fn child_token(&self) -> Self {
        Self(self.0.child())
    }

    /// Cancels this token and its descendants, and wakes the tasks that wait for them.
    ///
    /// Another thread may see them change one by one, but all are cancelled when this returns.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether this token, or an ancestor, has been cancelled. It costs one load.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits until this token is cancelled. It needs no budget, so a busy task still notices.
    ///
    /// # Cancel safety
    /// Cancel-safe: a cancelled token stays cancelled.
    #[inline]
    pub fn cancelled(&self) -> WaitForCancellationFuture<'_> {
        WaitForCancellationFuture::new(&self.0)
    }

    /// [`cancelled`](Self::cancelled), as a future that owns the token. Cancel-safe.
    #[inline]
    pub fn cancelled_owned(self) -> WaitForCancellationFutureOwned {
        WaitForCancellationFutureOwned::new(OwnedNode(self))
    }

    /// Makes a guard that cancels this token when it is dropped.
    pub fn drop_guard(self) -> DropGuard {
        DropGuard::new(self)
    }

    /// [`drop_guard`](Self::drop_guard), borrowing the token.
    pub fn drop_guard_ref(&self) -> DropGuardRef<'_> {
        DropGuardRef::new(self)
    }

    /// Runs `fut` to its end, or drops it and gives `None` once this token is cancelled.
    ///
    /// If the token is cancelled from the start, `fut` is never polled. After that `fut` is polled
    /// first, so its result wins when both are ready.
    ///
    /// # Cancel safety
    /// Cancel-safe if `fut` is.
    pub fn run_until_cancelled<F: Future>(
        &self,
        fut: F,
    ) -> impl Future<Output = Option<F::Output>> {
        until_cancelled(&*self.0, fut)
    }

    /// [`run_until_cancelled`](Self::run_until_cancelled), as a future that owns the token.
    /// Cancel-safe if `fut` is.
    pub fn run_until_cancelled_owned<F: Future>(
        self,
        fut: F,
    ) -> impl Future<Output = Option<F::Output>> {
        until_cancelled(OwnedNode(self), fut)
    }
}

impl Clone for CancellationToken {
    #[inline]
    fn clone(&self) -> Self {
        let node = self.0.clone();
        node.add_handle();
        Self(node)
    }
}

impl Drop for CancellationToken {
    #[inline]
    fn drop(&mut self) {
        self.0.drop_handle();
    }
}

impl Default for CancellationToken {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for CancellationToken {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for CancellationToken {}

impl Hash for CancellationToken {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for CancellationToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancellationToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
