//! The literal that an option is set to.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;

use crate::error::{Error, Result};

pub(crate) struct Value(TokenTree);

impl Value {
    /// Sees through the invisible group around another macro's `$value:expr`.
    pub(crate) fn new(token: TokenTree) -> Self {
        if let TokenTree::Group(group) = &token
            && group.delimiter() == Delimiter::None
            && let [only] = &*Vec::from_iter(group.stream())
        {
            return Self::new(only.clone());
        }
        Self(token)
    }

    /// What stands between the quotes of a string, escapes and all.
    pub(crate) fn text(&self) -> Result<String> {
        let source = self.0.to_string();
        let quoted = source.trim_start_matches('r').trim_matches('#');
        let text = quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        text.map(String::from).ok_or_else(|| Error::at(self, "expected string literal"))
    }

    pub(crate) fn boolean(&self) -> Result<bool> {
        self.0.to_string().parse().map_err(|_| Error::at(self, "expected boolean literal"))
    }

    /// A decimal number from 1, with or without underscores and a type.
    pub(crate) fn count(&self) -> Result<u64> {
        let source = self.0.to_string().replace('_', "");
        match source.split(['u', 'i']).next().map(str::parse) {
            Some(Ok(count @ 1..)) => Ok(count),
            _ => Err(Error::at(self, "expected integer literal, in decimal, of 1 or more")),
        }
    }

    /// The path in a string. Its tokens have the string's span.
    pub(crate) fn path(&self) -> Result<TokenStream> {
        let text = self.text()?;
        let mut segments = text.trim().trim_start_matches("::").split("::");
        let is_word = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_#".contains(c));
        let is_path = segments.all(|segment| !segment.is_empty() && is_word(segment.trim()));
        let Some(path) = text.parse::<TokenStream>().ok().filter(|_| is_path) else {
            return Err(Error::at(self, r#"expected a path, such as "framework::rt""#));
        };
        let mut tokens = Vec::from_iter(path);
        tokens.iter_mut().for_each(|token| token.set_span(self.0.span()));
        Ok(tokens.into_iter().collect())
    }
}

impl ToTokens for Value {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}
