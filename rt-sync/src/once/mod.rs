//! `OnceCell` and `SetOnce`: values that are written once and then shared.

mod once_cell;
mod set_once;
mod slot;

pub use once_cell::{OnceCell, SetError};
pub use set_once::{SetOnce, SetOnceError};

/// Declares what both cells have in common. Each has a `slot` and a `from_slot` constructor.
macro_rules! cell_basics {
    ($name:ident) => {
        impl<T> $name<T> {
            /// Makes an empty cell.
            pub fn new() -> Self {
                Self::const_new()
            }

            /// Makes a cell that holds `value`, if there is one.
            pub fn new_with(value: Option<T>) -> Self {
                Self::from_slot(OnceSlot::new(value))
            }

            const_fn! {
                /// [`new`](Self::new), for a `static`.
                pub fn const_new() -> Self {
                    Self::from_slot(OnceSlot::new(None))
                }
            }

            const_fn! {
                /// Makes a cell that holds `value`, for a `static`.
                pub fn const_new_with(value: T) -> Self {
                    Self::from_slot(OnceSlot::new(Some(value)))
                }
            }

            /// Whether the cell has its value.
            #[inline]
            pub fn initialized(&self) -> bool {
                self.get().is_some()
            }

            /// The value, if it has been set.
            #[inline]
            pub fn get(&self) -> Option<&T> {
                self.slot.get()
            }

            /// The value, if it has been set, to change it in place.
            pub fn get_mut(&mut self) -> Option<&mut T> {
                self.slot.get_mut()
            }

            /// Takes the value out of the cell, if it has been set.
            pub fn into_inner(self) -> Option<T> {
                self.slot.into_inner()
            }
        }

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> From<T> for $name<T> {
            fn from(value: T) -> Self {
                Self::const_new_with(value)
            }
        }

        impl<T: Clone> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self::new_with(self.get().cloned())
            }
        }

        impl<T: PartialEq> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        impl<T: Eq> Eq for $name<T> {}

        impl<T: fmt::Debug> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("value", &self.get()).finish()
            }
        }
    };
}

use cell_basics;
