//! `join!` and `try_join!`.

use std::pin::Pin;
use std::task::{Context, Poll};

/// Waits for all of several futures, and gives their outputs as a tuple.
///
/// The futures (anything that is [`IntoFuture`]) take turns in the current task, with no
/// allocation. To run them in parallel, spawn them and join the handles. Each is dropped as soon as
/// it is done.
///
/// ```
/// # #[rt::main] async fn main() {
/// let (name, age) = rt::join!(async { "Ada" }, async { 36 });
/// assert_eq!((name, age), ("Ada", 36));
/// # }
/// ```
///
/// # Fairness
///
/// Each poll starts one future further on than the last, so one that spends the task's whole budget
/// cannot starve the others. `join!(biased; a, b)` always starts with `a`, and gives that up.
///
/// # Cancel safety
///
/// Not cancel-safe: dropping a `join!` drops the outputs that it has gathered.
#[macro_export]
macro_rules! join {
    ($(biased;)?) => { async {}.await };
    (biased; $($future:expr),+ $(,)?) => {
        $crate::__private::join!($crate (biased) $(($future))+)
    };
    ($($future:expr),+ $(,)?) => {
        $crate::__private::join!($crate () $(($future))+)
    };
}

/// Waits for all of several futures to give `Ok`, or for one to give `Err`.
///
/// It is [`join!`] for futures of `Result`s with one error type, and takes `biased;` too. The first
/// error ends the wait, and drops the other futures. A spawned task whose handle is dropped in this
/// way runs on.
///
/// ```
/// # #[rt::main] async fn main() {
/// let parse = async |text: &str| text.parse::<u8>();
/// assert_eq!(rt::try_join!(parse("1"), parse("2")), Ok((1, 2)));
///
/// let never = std::future::pending::<Result<(), _>>();
/// assert!(rt::try_join!(never, parse("two")).is_err());
/// # }
/// ```
///
/// # Cancel safety
///
/// Not cancel-safe: dropping a `try_join!` drops the outputs that it has gathered.
#[macro_export]
macro_rules! try_join {
    ($(biased;)?) => { async { ::core::result::Result::Ok(()) }.await };
    (biased; $($future:expr),+ $(,)?) => {
        $crate::__private::try_join!($crate (biased) $(($future))+)
    };
    ($($future:expr),+ $(,)?) => {
        $crate::__private::try_join!($crate () $(($future))+)
    };
}

pin_project_lite::pin_project! {
    /// One future of a join, and then its output, in the same space.
    #[project = PinnedArm]
    #[project_replace = ReplacedArm]
    #[derive(Debug)]
    #[allow(missing_docs, reason = "the macro takes no comments on fields")]
    pub enum Arm<F, T> {
        Running { #[pin] future: F },
        Done { output: T },
        Taken,
    }
}

impl<F, T> Arm<F, T> {
    /// Polls the future unless it is done, and says whether it now is.
    #[inline]
    pub fn __poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool
    where
        F: Future<Output = T>,
    {
        let Ok(done) = self.drive(cx, Ok::<T, std::convert::Infallible>);
        done
    }

    /// The same for a future that can fail.
    #[inline]
    pub fn __try_poll<E>(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Result<bool, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.drive(cx, |result| result)
    }

    #[inline]
    fn drive<E>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        check: impl FnOnce(F::Output) -> Result<T, E>,
    ) -> Result<bool, E>
    where
        F: Future,
    {
        if let PinnedArm::Running { future } = self.as_mut().project() {
            let Poll::Ready(output) = future.poll(cx) else { return Ok(false) };
            self.set(Self::Done { output: check(output)? });
        }
        Ok(true)
    }

    /// The output of an arm that is done.
    #[inline]
    pub fn take(self: Pin<&mut Self>) -> T {
        match self.project_replace(Self::Taken) {
            ReplacedArm::Done { output } => output,
            _ => unreachable!("a join ended before one of its arms"),
        }
    }
}

/// The arm that the next poll of a join starts with.
#[derive(Debug)]
pub struct Rotation(usize);

impl Rotation {
    /// The first poll starts with the first arm.
    pub const START: Self = Self(0);

    /// The arm to start with now.
    #[inline]
    pub fn advance(&mut self, arms: usize) -> usize {
        let first = self.0;
        self.0 = if first + 1 == arms { 0 } else { first + 1 };
        first
    }
}
