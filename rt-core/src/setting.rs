//! Environment variables, as people type them.

#![forbid(unsafe_code)]

use std::ffi::{OsStr, OsString};

/// The value of an environment variable, unless it is unset or blank. Files of variables often
/// leave quotes, spaces or a carriage return around a value, and those are taken off.
pub fn setting(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    let is_padding = |c: char| c.is_whitespace() || c == '"' || c == '\'';
    let trimmed = value.to_str().map(|text| text.trim_matches(is_padding).into());
    Some(trimmed.unwrap_or(value)).filter(|value| !value.is_empty())
}

/// What a [`setting`] says, if it is one of the usual ways to say yes or no.
pub fn yes_or_no(value: &OsStr) -> Option<bool> {
    match value.to_str()?.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "y" | "on" => Some(true),
        "0" | "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}
