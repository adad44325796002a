//! What `select!` and `join!` share: a tuple of futures, or arms, pinned and polled in order.

use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};
use syn::parse::{Parse, ParseStream};

/// What a `macro_rules!` wrapper in the facade passes on: `$crate (biased) (fragment)*`.
///
/// rustc has parsed each fragment of the user's code already, so they stay opaque tokens here.
pub(crate) struct MacroInput {
    /// The path of the facade's module `__private`, which has what expansions call.
    pub(crate) private: TokenStream,
    /// Whether the first parentheses hold `biased`, or are empty.
    pub(crate) biased: bool,
    pub(crate) fragments: Vec<TokenStream>,
}

impl Parse for MacroInput {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let facade: TokenTree = input.parse()?;
        let biased = !input.parse::<Group>()?.stream().is_empty();
        let mut fragments = Vec::new();
        while !input.is_empty() {
            fragments.push(input.parse::<Group>()?.stream());
        }
        Ok(Self { private: hygienic!(#facade::__private), biased, fragments })
    }
}

/// A span that resolves names as [`hygienic!`] does, and shows errors at `code`.
pub(crate) fn span_at(code: &TokenStream) -> Span {
    match code.clone().into_iter().next() {
        // The invisible group around a fragment has the wrapper's span, not the user's.
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::None => {
            span_at(&group.stream())
        }
        Some(token) => Span::mixed_site().located_at(token.span()),
        None => Span::mixed_site(),
    }
}

/// A statement that evaluates the expression of the arm at `index`.
///
/// In a `let` of its own, its temporaries (a lock's guard, say) are not held across the await, while
/// `&mut make_future()` lives on. And a variable that is moved whole, unlike a field of a tuple,
/// takes no room in the caller's future.
pub(crate) fn evaluate(index: usize, expression: &TokenStream) -> TokenStream {
    let value = format_ident!("__value{index}", span = Span::mixed_site());
    hygienic!(let #value = (#expression);)
}

/// The variable that [`evaluate`] sets.
pub(crate) fn value(index: usize, expression: &TokenStream) -> Ident {
    format_ident!("__value{index}", span = span_at(expression))
}

/// The future of what [`evaluate`] gave.
pub(crate) fn future(index: usize, expression: &TokenStream) -> TokenStream {
    let value = value(index, expression);
    quote_spanned!(span_at(expression)=> ::core::future::IntoFuture::into_future(#value))
}

/// The arm at `index`, pinned. For use in the `poll` of [`wait`].
pub(crate) fn pinned(index: usize, expression: &TokenStream) -> TokenStream {
    let index = Literal::usize_unsuffixed(index);
    // Sound because `wait` shadows the tuple with a reference at once, under a name that the user's
    // code cannot see: the arms stay where they are until they are dropped.
    quote_spanned!(span_at(expression)=> unsafe { ::core::pin::Pin::new_unchecked(&mut __arms.#index) })
}

/// Statements that put `arms` in a tuple, and await a future that runs `poll` each time it is polled.
/// `poll` finds the `Context` in `__cx`.
pub(crate) fn wait(
    private: &TokenStream,
    arms: impl Iterator<Item = TokenStream>,
    poll: &TokenStream,
) -> TokenStream {
    hygienic! {
        let mut __arms = (#(#arms,)*);
        let __arms = &mut __arms;
        #private::wait(move |__cx| { #poll }).await
    }
}

/// Runs each of `polls` once. If it `rotates`, it starts at the index in the variable `__first`, and
/// wraps around. Two passes of plain `if`s need no jump table, and hold each poll's code only once.
pub(crate) fn poll_each(rotates: bool, polls: impl Iterator<Item = TokenStream>) -> TokenStream {
    if !rotates {
        return polls.collect();
    }
    let polls = polls
        .enumerate()
        .map(|(index, poll)| hygienic!(if (__first <= #index) != __wrapped { #poll }));
    hygienic! {
        let mut __wrapped = false;
        loop {
            #(#polls)*
            if __wrapped {
                break;
            }
            __wrapped = true;
        }
    }
}
