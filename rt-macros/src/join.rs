//! The code of `join!` and `try_join!`.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use crate::arms::{self, MacroInput};

/// `$crate (biased) (future)+`
pub(crate) struct JoinMacro {
    pub(crate) input: MacroInput,
    pub(crate) fallible: bool,
}

impl JoinMacro {
    pub(crate) fn expand(&self) -> TokenStream {
        let MacroInput { private, biased, fragments: futures } = &self.input;
        let count = futures.len();
        let rotates = !biased && count > 1;

        let first = rotates.then(
            || hygienic!(let __first = #private::Rotation::advance(&mut __rotation, #count);),
        );
        let polls = arms::poll_each(rotates, (0..count).map(|index| self.poll(index)));
        let pinned = futures.iter().enumerate().map(|(i, future)| arms::pinned(i, future));
        let mut outputs = hygienic!((#(#private::Arm::take(#pinned),)*));
        if self.fallible {
            outputs = hygienic!(::core::result::Result::Ok(#outputs));
        }
        let poll = hygienic! {
            #first
            let mut __done = true;
            #polls
            #[allow(unreachable_code, clippy::diverging_sub_expression)]
            if __done {
                return ::core::task::Poll::Ready(#outputs);
            }
            ::core::task::Poll::Pending
        };

        let arms = futures.iter().enumerate().map(|(index, expression)| {
            let future = arms::value(index, expression);
            quote_spanned!(arms::span_at(expression)=> #private::Arm::Running { future: #future })
        });
        // Each becomes a future before the next is evaluated, which may await, or borrow the same.
        let values = futures.iter().enumerate().map(|(index, expression)| {
            let evaluate = arms::evaluate(index, expression);
            let (value, future) = (arms::value(index, expression), arms::future(index, expression));
            hygienic!(#evaluate let #value = #future;)
        });
        let wait = arms::wait(private, arms, &poll);
        let rotation = rotates.then(|| hygienic!(let mut __rotation = #private::Rotation::START;));
        hygienic!({ #(#values)* #rotation #wait })
    }

    fn poll(&self, index: usize) -> TokenStream {
        let future = &self.input.fragments[index];
        let (arm, span) = (arms::pinned(index, future), arms::span_at(future));
        // With method syntax, a type error points at the user's future. The names are unusual because
        // a trait that the user has in scope could take over one such as `poll`.
        if self.fallible {
            quote_spanned!(span=> match #arm.__try_poll(__cx) {
                ::core::result::Result::Ok(__ready) => __done &= __ready,
                ::core::result::Result::Err(__error) => {
                    return ::core::task::Poll::Ready(::core::result::Result::Err(__error));
                }
            })
        } else {
            quote_spanned!(span=> __done &= #arm.__poll(__cx);)
        }
    }
}
