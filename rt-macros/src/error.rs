//! A mistake in the user's code, reported at their own tokens.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Error(TokenStream);

impl Error {
    pub(crate) fn at(tokens: impl ToTokens, message: impl ToTokens) -> Self {
        let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        // rustc underlines from a macro's path to its closing brace.
        let braces = quote_spanned!(spans.last().unwrap_or(first)=> { #message });
        let root = Span::call_site().located_at(first);
        Self(quote_spanned!(root=> ::core::compile_error! #braces))
    }

    pub(crate) fn into_compile_error(self) -> TokenStream {
        self.0
    }
}
