//! Guards that cancel a token at the end of a scope.

use super::CancellationToken;

macro_rules! drop_guard {
    ($(#[$doc:meta])* $name:ident $(<$lifetime:lifetime>)?, $token:ty) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[must_use = "the token is cancelled as soon as the guard is dropped"]
        pub struct $name $(<$lifetime>)? (Option<$token>);

        impl $(<$lifetime>)? $name $(<$lifetime>)? {
            pub(super) fn new(token: $token) -> Self {
                Self(Some(token))
            }

            /// The token that this guard will cancel.
            pub fn token(&self) -> &CancellationToken {
                self.0.as_ref().expect("only `disarm` takes the token")
            }

            /// Gives the token back without cancelling it. Other guards of the token stay armed.
            pub fn disarm(mut self) -> $token {
                self.0.take().expect("only `disarm` takes the token")
            }
        }

        impl $(<$lifetime>)? Drop for $name $(<$lifetime>)? {
            fn drop(&mut self) {
                if let Some(token) = &self.0 {
                    token.cancel();
                }
            }
        }
    };
}

drop_guard! {
    /// Cancels its token when dropped; see [`CancellationToken::drop_guard`].
    DropGuard, CancellationToken
}

drop_guard! {
    /// Cancels a borrowed token when dropped; see [`CancellationToken::drop_guard_ref`].
    DropGuardRef<'a>, &'a CancellationToken
}
