//! What all guards, and both locks, have in common.
#![forbid(unsafe_code)]

/// Declares a guard around a `WriteAccess` (`mut`) or a `ReadAccess` (`ref`), which dereferences to
/// `$target`. `$needs` is a marker that adds bounds.
macro_rules! guard {
    (
        $(#[$doc:meta])*
        $mode:ident $name:ident<$($lifetime:lifetime,)? $($param:ident $(= $default:ident)?),+>
            ($access:ty, $needs:ty) -> $target:ident
    ) => {
        $(#[$doc])*
        #[must_use = "the lock is released as soon as the guard is dropped"]
        #[clippy::has_significant_drop]
        pub struct $name<$($lifetime,)? $($param: ?Sized $(= $default)?),+>($access, $needs);

        impl<$($lifetime,)? $($param: ?Sized),+> $name<$($lifetime,)? $($param),+> {
            #[inline]
            pub(super) fn new(access: $access) -> Self {
                Self(access, Default::default())
            }
        }

        impl<$($lifetime,)? $($param: ?Sized),+> std::ops::Deref for $name<$($lifetime,)? $($param),+> {
            type Target = $target;

            #[inline]
            fn deref(&self) -> &$target {
                self.0.get()
            }
        }

        guard!(@$mode [$($lifetime,)? $($param: ?Sized),+] $name<$($lifetime,)? $($param),+>, $target);
        guard!(@fmt Debug [$($lifetime,)? $($param: ?Sized),+] $name<$($lifetime,)? $($param),+>, $target);
        guard!(@fmt Display [$($lifetime,)? $($param: ?Sized),+] $name<$($lifetime,)? $($param),+>, $target);
    };
    (@ref [$($generics:tt)*] $guard:ty, $target:ident) => {};
    (@mut [$($generics:tt)*] $guard:ty, $target:ident) => {
        impl<$($generics)*> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut $target {
                self.0.get_mut()
            }
        }
    };
    (@fmt $format:ident [$($generics:tt)*] $guard:ty, $target:ident) => {
        impl<$($generics)*> std::fmt::$format for $guard
        where
            $target: std::fmt::$format,
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::$format::fmt(self.0.get(), f)
            }
        }
    };
}

/// Declares a guard's `map` and `try_map`, with the given generic parameters. `F` picks a `$part`
/// of the `$whole`, and the guard of that part is a `$mapped`, by way of `$erase` if given.
macro_rules! map_methods {
    (
        <$($param:ident),+> $(&$mutable:tt)?: $whole:ident -> $part:ident, $mapped:ty
        $(, $erase:ident)? $(; $bounded:ident: $bound:lifetime)?
    ) => {
        /// Narrows the guard to a part of the value, keeping the lock.
        ///
        /// It is called as `Guard::map(guard, ..)`, so that it hides no method of the value.
        $(
            ///
            #[doc = concat!("`", stringify!($bounded), "` must be `'static`, or `f` could return a")]
            /// reference that the new guard outlives. Where it is not, use a borrowed guard, or
            /// narrow the lock's first exclusive guard in one step.
        )?
        pub fn map<$($param),+>(this: Self, f: F) -> $mapped
        where
            $($bounded: $bound,)?
            $part: ?Sized,
            F: FnOnce(&$($mutable)? $whole) -> &$($mutable)? $part,
        {
            Self::try_map(this, |value| Some(f(value))).unwrap_or_else(|_| unreachable!())
        }

        /// Like [`map`](Self::map), but hands the guard back if `f` finds no such part.
        pub fn try_map<$($param),+>(this: Self, f: F) -> Result<$mapped, Self>
        where
            $($bounded: $bound,)?
            $part: ?Sized,
            F: FnOnce(&$($mutable)? $whole) -> Option<&$($mutable)? $part>,
        {
            this.0.try_map(f).map(|part| <$mapped>::new(part$(.$erase())?)).map_err(Self::new)
        }
    };
}

/// Declares what a lock has besides its constructors and its ways to wait.
macro_rules! lock_basics {
    ($name:ident, readers: $readers:literal, peek: $peek:ident) => {
        impl<T: ?Sized> $name<T> {
            /// The value, with no locking: `&mut self` proves that nobody else has access.
            pub fn get_mut(&mut self) -> &mut T {
                self.0.get_mut()
            }

            /// Takes the value out of the lock.
            pub fn into_inner(self) -> T
            where
                T: Sized,
            {
                self.0.into_inner()
            }
        }

        impl<T: ?Sized> super::guarded::LockType<$readers> for $name<T> {
            type Value = T;

            #[inline]
            fn guarded(&self) -> &super::guarded::Guarded<T, $readers> {
                &self.0
            }
        }

        impl<T: ?Sized> crate::permits::HasPermits for $name<T> {
            #[inline]
            fn permits(&self) -> &crate::permits::Permits {
                self.0.permits()
            }
        }

        impl<T: Default> Default for $name<T> {
            #[track_caller]
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $name<T> {
            #[track_caller]
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                match self.$peek() {
                    Ok(guard) => fields.field("data", &guard).finish(),
                    Err(_) => fields.field("data", &format_args!("<locked>")).finish(),
                }
            }
        }
    };
}

pub(super) use {guard, lock_basics, map_methods};
