//! The literal that an option is set to.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;

use crate::error::{Error, Result};

pub(crate) struct Value(pub(crate) TokenTree);

impl Value {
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

    /// An integer from 1, in any base, with or without underscores and a suffix.
    pub(crate) fn count(&self) -> Result<u64> {
        let source = self.0.to_string().replace('_', "");
        let (radix, rest) = match source.split_at_checked(2) {
            Some(("0x", rest)) => (16, rest),
            Some(("0o", rest)) => (8, rest),
            Some(("0b", rest)) => (2, rest),
            _ => (10, &*source),
        };
        let end = rest.find(|c: char| !c.is_digit(radix)).unwrap_or(rest.len());
        let (digits, suffix) = rest.split_at(end);
        let is_integer = suffix.is_empty() || suffix.starts_with(['u', 'i']);
        match u64::from_str_radix(digits, radix) {
            Ok(count @ 1..) if is_integer => Ok(count),
            _ => Err(Error::at(self, "expected integer literal of 1 or more")),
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
