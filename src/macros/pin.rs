/// Pins variables where they are, so that `&mut variable` can be awaited, again and again.
///
/// Each variable is shadowed by a `Pin<&mut _>` of the same name.
///
/// ```
/// # #[rt::main] async fn main() {
/// let answer = async { 42 };
/// rt::pin!(answer);
/// assert_eq!((&mut answer).await, 42);
///
/// rt::pin! {
///     let one = async { 1 };
///     let two = async { 2 };
/// }
/// assert_eq!((&mut one).await + (&mut two).await, 3);
/// # }
/// ```
///
/// To pin an expression, use [`std::pin::pin!`].
#[macro_export]
macro_rules! pin {
    ($(let $variable:ident = $value:expr;)*) => {$(
        #[allow(unused_mut)]
        let mut $variable = ::core::pin::pin!($value);
    )*};
    ($($variable:ident),+ $(,)?) => {
        $crate::pin! { $(let $variable = $variable;)+ }
    };
}
