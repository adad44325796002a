//! The `Debug` and `Display` of handles and errors.

#![forbid(unsafe_code)]

/// Implements `Debug`, as the type's name alone, whatever the message's type.
macro_rules! opaque_debug {
    ($name:ident<$($lifetime:lifetime,)? T>) => {
        impl<T> std::fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

/// Implements `Display` and `Error`, from a message for each pattern. A `$bound` is for `Error`.
macro_rules! error_messages {
    ($name:ident $(<$param:ident $(: $bound:path)?>)? { $($pattern:pat => $message:literal),+ $(,)? }) => {
        impl$(<$param>)? std::fmt::Display for $name$(<$param>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $($pattern => write!(f, $message),)+
                }
            }
        }

        impl$(<$param $(: $bound)?>)? std::error::Error for $name$(<$param>)? {}
    };
}

pub(crate) use {error_messages, opaque_debug};
