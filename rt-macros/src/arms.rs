//! What `select!` and `join!` share: a tuple of futures, pinned in place and polled in turn.

use proc_macro2::{Delimiter, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};

/// The input from a `macro_rules!` front: `$crate`, and then pieces in parentheses. The front has
/// parsed the user's code, so nothing here can be malformed.
pub(crate) struct Input {
    pub(crate) support: TokenStream,
    pub(crate) biased: bool,
    pub(crate) pieces: Vec<TokenStream>,
}

impl Input {
    /// The first piece is `biased`, or empty.
    pub(crate) fn new(tokens: TokenStream) -> Self {
        let mut tokens = tokens.into_iter();
        let facade = tokens.next();
        let mut pieces = tokens.map(|token| match token {
            TokenTree::Group(group) => group.stream(),
            _ => unreachable!("a front puts each piece in parentheses"),
        });
        let biased = pieces.next().is_some_and(|piece| !piece.is_empty());
        Self { support: hygienic!(#facade::__private), biased, pieces: pieces.collect() }
    }
}

/// A span that resolves names as [`hygienic!`] does, and shows errors at `code`.
pub(crate) fn at(code: &TokenStream) -> Span {
    match code.clone().into_iter().next() {
        // The invisible group around a fragment lies in the front, not in the user's code.
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::None => {
            at(&group.stream())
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
    format_ident!("__value{index}", span = at(expression))
}

/// The future of what [`evaluate`] gave.
pub(crate) fn future(index: usize, expression: &TokenStream) -> TokenStream {
    let value = value(index, expression);
    quote_spanned!(at(expression)=> ::core::future::IntoFuture::into_future(#value))
}

/// The arm at `index`, pinned. For use in the `poll` of [`wait`].
pub(crate) fn pinned(index: usize, expression: &TokenStream) -> TokenStream {
    let index = Literal::usize_unsuffixed(index);
    // Sound because `wait` shadows the tuple with a reference at once, under a name that the user's
    // code cannot see: the arms stay where they are until they are dropped.
    quote_spanned!(at(expression)=> unsafe { ::core::pin::Pin::new_unchecked(&mut __arms.#index) })
}

/// Statements that make the tuple of `arms`, and await `poll`, which has `__cx`.
pub(crate) fn wait(
    support: &TokenStream,
    arms: impl Iterator<Item = TokenStream>,
    poll: &TokenStream,
) -> TokenStream {
    hygienic! {
        let mut __arms = (#(#arms,)*);
        let __arms = &mut __arms;
        #support::wait(move |__cx| { #poll }).await
    }
}

/// Runs each of `turns` once: if it `rotates`, from the one at index `__first` round to the one before
/// it. Two laps of plain tests need no jump table, and hold each turn's code only once.
pub(crate) fn in_turn(rotates: bool, turns: impl Iterator<Item = TokenStream>) -> TokenStream {
    if !rotates {
        return turns.collect();
    }
    let turns = turns
        .enumerate()
        .map(|(index, turn)| hygienic!(if (__first <= #index) != __wrapped { #turn }));
    hygienic! {
        let mut __wrapped = false;
        loop {
            #(#turns)*
            if __wrapped {
                break;
            }
            __wrapped = true;
        }
    }
}
