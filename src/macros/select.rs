//! `select!`.

use std::task::{Context, Poll, ready};

use rt_task::budget;

/// Waits for the first of several futures, drops the others, and runs that one's handler.
///
/// ```text
/// select! {
///     biased;                                        // optional
///     pattern = future => handler,
///     pattern = future, if precondition => handler,
///     #[cfg(condition)] pattern = future => handler,
///     else => handler,                               // optional, and last
/// }
/// ```
///
/// 1. The preconditions are evaluated, top to bottom. A false one disables its branch.
/// 2. The futures (anything that is [`IntoFuture`]) are evaluated, disabled ones included.
/// 3. The enabled futures take turns in the current task. One whose output does not fit its pattern
///    disables its branch, and that output is dropped. The first whose output fits wins.
/// 4. All futures are dropped, and the winner's handler gives the value of the `select!`. If every
///    branch is disabled, `else` gives it.
///
/// A handler can use what the futures had borrowed, and can `.await`, `break`, `return` or use `?`.
/// The comma after a block is optional. 64 branches fit in the compiler's default recursion limit.
///
/// ```
/// use rt::sync::mpsc;
///
/// # #[rt::main] async fn main() {
/// let (small_tx, mut small) = mpsc::channel(1);
/// let (large_tx, mut large) = mpsc::channel(1);
/// rt::spawn(async move { small_tx.send(1).await });
/// rt::spawn(async move { large_tx.send(100).await });
///
/// let mut sum = 0;
/// loop {
///     rt::select! {
///         Some(n) = small.recv() => sum += n,
///         Some(n) = large.recv() => sum += n,
///         else => break,
///     }
/// }
/// assert_eq!(sum, 101);
/// # }
/// ```
///
/// # Fairness
///
/// Each poll starts at a random branch, so that one that is always ready cannot shut out the
/// others. With `biased;` it starts at the top, and an earlier branch that is ready always wins.
///
/// A `select!` costs one unit of the task's budget, unless a branch has paid, so a loop around it
/// lets other tasks run. If a branch spends the rest of the budget and stays pending, each later
/// branch still gets one unit: a timer or a stop signal is seen beside a future that never runs out
/// of work.
///
/// # Cancel safety
///
/// The futures that lose are dropped, with whatever progress they hold. In a loop, use cancel-safe
/// methods, or make the future once outside the loop, [`pin!`](crate::pin) it, and select on
/// `&mut future`. A `JoinHandle` that loses is dropped too, which does not stop its task.
///
/// # Panics
///
/// If every branch is disabled and there is no `else`.
#[macro_export]
macro_rules! select {
    ($(biased;)?) => {
        ::core::compile_error!("`select!` needs a branch: `pattern = future => handler`")
    };
    (biased; $($branches:tt)+) => { $crate::__select_branches!((biased) [] $($branches)+) };
    ($($branches:tt)+) => { $crate::__select_branches!(() [] $($branches)+) };
}

/// Moves one branch at a time into the brackets, in the form that rt-macros takes.
///
/// A fragment that starts to parse cannot back out, so a handler is tried as one token tree first
/// (`block` would choke on another macro's `$e:expr`), and as a block before an expression (`expr`
/// would read on into the next pattern).
#[doc(hidden)]
#[macro_export]
macro_rules! __select_branches {
    ($biased:tt [$($done:tt)*]) => {
        $crate::__private::select!($crate $biased ($crate::__private::all_disabled()) $($done)*)
    };
    ($biased:tt [$($done:tt)*] else => $handler:expr $(,)?) => {
        $crate::__private::select!($crate $biased ($handler) $($done)*)
    };
    ($biased:tt $done:tt else => $handler:expr, $($rest:tt)+) => {
        $crate::__private::reject!("`else` must be the last branch" $($rest)+)
    };
    ($biased:tt $done:tt else => $handler:block $($rest:tt)+) => {
        $crate::__private::reject!("`else` must be the last branch" $($rest)+)
    };
    (
        $biased:tt [$($done:tt)*]
        $(#[cfg($($cfg:tt)+)])? $pattern:pat = $future:expr $(, if $precondition:expr)?
        => $handler:tt $(, $($rest:tt)*)?
    ) => {
        $crate::__select_branches!($biased [
            $($done)* ($($($cfg)+)?) ($pattern) ($future) ($($precondition)?) ($handler)
        ] $($($rest)*)?)
    };
    (
        $biased:tt [$($done:tt)*]
        $(#[cfg($($cfg:tt)+)])? $pattern:pat = $future:expr $(, if $precondition:expr)?
        => $handler:block $($rest:tt)*
    ) => {
        $crate::__select_branches!($biased [
            $($done)* ($($($cfg)+)?) ($pattern) ($future) ($($precondition)?) ($handler)
        ] $($rest)*)
    };
    (
        $biased:tt [$($done:tt)*]
        $(#[cfg($($cfg:tt)+)])? $pattern:pat = $future:expr $(, if $precondition:expr)?
        => $handler:expr $(, $($rest:tt)*)?
    ) => {
        $crate::__select_branches!($biased [
            $($done)* ($($($cfg)+)?) ($pattern) ($future) ($($precondition)?) ($handler)
        ] $($($rest)*)?)
    };
    // A future with no pattern: a name or a call, and then `=>` or a `.`.
    (
        $biased:tt $done:tt $(&mut)? $($path:ident)::+ $(($($arguments:tt)*))?
        $(, if $precondition:expr)? => $($rest:tt)*
    ) => {
        $crate::__private::reject!("this branch needs a pattern: `_ = future => handler`" $($path)::+)
    };
    ($biased:tt $done:tt $(&mut)? $($path:ident)::+ $(($($arguments:tt)*))? . $($rest:tt)*) => {
        $crate::__private::reject!("this branch needs a pattern: `_ = future => handler`" $($path)::+)
    };
}

/// One poll of a `select!`. It pays afterwards: paying first could leave a ready branch no budget,
/// and hand the win to a later one.
#[inline(always)]
pub fn poll_select<T>(
    cx: &mut Context<'_>,
    branches: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let before = ready!(budget::poll_remaining(cx));
    let selected = ready!(branches(cx));
    budget::spend_unless_paid(before);
    Poll::Ready(selected)
}

/// The branch to start with, out of those that `#[cfg]` has left.
#[inline(always)]
pub fn pick(branches: &[usize]) -> usize {
    let [_, .., last] = *branches else { return 0 };
    let choice = rt_task::random_below(branches.len() as u32) as usize;
    // The optimiser knows the range of a choice, and not that of a number from a table.
    if last + 1 == branches.len() { choice } else { branches[choice] }
}

/// The `else` of a `select!` that has none.
#[cold]
#[track_caller]
pub fn all_disabled() -> ! {
    panic!("all branches are disabled and there is no else branch: add `else => ...` to `select!`")
}
