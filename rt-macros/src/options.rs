//! The options of `#[main]` and `#[test]`.

use proc_macro2::{Delimiter, Literal, TokenStream, TokenTree};
use quote::quote;

use crate::error::{Error, Result};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    Main,
    Test,
}

#[derive(Clone, Copy, PartialEq)]
enum Flavor {
    MultiThread,
    CurrentThread,
    Local,
}

#[derive(Default)]
pub(crate) struct Options {
    flavor: Option<Value>,
    worker_threads: Option<Value>,
    start_paused: Option<Value>,
    name: Option<Value>,
    seeds: Option<Value>,
    unhandled_panic: Option<Value>,
    facade: Option<Value>,
}

/// Opens the invisible groups around another macro's `$option:meta` or `$value:expr`.
fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        token => vec![token],
    };
    tokens.into_iter().flat_map(open).collect()
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream) -> Result<Self> {
        let (mut options, mut tokens) = (Self::default(), flatten(tokens).into_iter());
        while let Some(key) = tokens.next() {
            let option = match &*key.to_string().to_lowercase() {
                "flavor" => &mut options.flavor,
                "worker_threads" => &mut options.worker_threads,
                "start_paused" => &mut options.start_paused,
                "name" => &mut options.name,
                "seeds" => &mut options.seeds,
                "unhandled_panic" => &mut options.unhandled_panic,
                "crate" => &mut options.facade,
                _ => {
                    let known = "`flavor`, `worker_threads`, `start_paused`, `name`, `seeds`, \
                                 `unhandled_panic` or `crate`";
                    return Err(Error::at(&key, format!("unknown option `{key}`: use {known}")));
                }
            };
            let equals = tokens.next().filter(|token| token.to_string() == "=");
            let Some(value) = equals.and(tokens.next()) else {
                return Err(Error::at(&key, format!("`{key}` needs a value: `{key} = ...`")));
            };
            if option.replace(Value(value)).is_some() {
                return Err(Error::at(&key, format!("`{key}` is given twice")));
            }
            if let Some(next) = tokens.next().filter(|token| token.to_string() != ",") {
                return Err(Error::at(next, "expected `,`: an option's value is one literal"));
            }
        }
        Ok(options)
    }

    /// The path of the facade's module `runtime`.
    fn runtime(&self) -> Result<TokenStream> {
        let rt = self.facade.as_ref().map_or_else(|| Ok(crate::facade::path()), Value::path)?;
        Ok(quote!(#rt::runtime))
    }

    /// The path of the runtime's `Builder`.
    pub(crate) fn builder(&self) -> Result<TokenStream> {
        self.runtime().map(|runtime| quote!(#runtime::Builder))
    }

    fn flavor(&self, entry: Entry) -> Result<Flavor> {
        match (self.flavor.as_ref().map(Value::text).transpose()?.as_deref(), entry) {
            (Some("multi_thread"), _) | (None, Entry::Main) => Ok(Flavor::MultiThread),
            (Some("current_thread"), _) | (None, Entry::Test) => Ok(Flavor::CurrentThread),
            (Some("local"), _) => Ok(Flavor::Local),
            _ => {
                let message = r#"unknown flavor: use "multi_thread", "current_thread" or "local""#;
                Err(Error::at(&self.flavor, message))
            }
        }
    }

    /// How many seeds a test is to try.
    pub(crate) fn seeds(&self, entry: Entry) -> Result<Option<u64>> {
        let Some(count) = &self.seeds else { return Ok(None) };
        let message = match (entry, self.flavor(entry)?) {
            (Entry::Main, _) => "`seeds` is only for tests",
            (_, Flavor::MultiThread) => r#"`seeds` needs `flavor = "current_thread"` or `"local"`"#,
            _ => return count.count().map(Some),
        };
        Err(Error::at(count, message))
    }

    /// An expression that builds the runtime, as an `io::Result`. With `seeds`, it reads `__seed`.
    pub(crate) fn build(&self, entry: Entry) -> Result<TokenStream> {
        let (path, flavor) = (self.builder()?, self.flavor(entry)?);
        let mut builder = match flavor {
            Flavor::MultiThread => quote!(#path::new_multi_thread()),
            _ => quote!(#path::new_current_thread()),
        };
        if let Some(count) = &self.worker_threads {
            if flavor != Flavor::MultiThread {
                let message = r#"`worker_threads` needs `flavor = "multi_thread"`"#;
                return Err(Error::at(count, message));
            }
            let count = Literal::u64_unsuffixed(count.count()?);
            builder.extend(quote!(.worker_threads(#count)));
        }
        if let Some(paused) = &self.start_paused
            && paused.boolean()?
        {
            if flavor == Flavor::MultiThread {
                let message = r#"`start_paused` needs `flavor = "current_thread"` or `"local"`"#;
                return Err(Error::at(paused, message));
            }
            builder.extend(quote!(.start_paused(true)));
        }
        if let Some(name) = &self.name {
            if name.text()?.trim().is_empty() {
                return Err(Error::at(name, "`name` must not be blank"));
            }
            builder.extend(quote!(.name(#name)));
        }
        if let Some(behavior) = &self.unhandled_panic {
            let variant = match (&*behavior.text()?, flavor) {
                (_, Flavor::MultiThread) => {
                    Err(r#"`unhandled_panic` needs `flavor = "current_thread"` or `"local"`"#)
                }
                ("ignore", _) => Ok(quote!(Ignore)),
                ("shutdown_runtime", _) => Ok(quote!(ShutdownRuntime)),
                _ => Err(r#"unknown behavior: use "ignore" or "shutdown_runtime""#),
            };
            let variant = variant.map_err(|message| Error::at(behavior, message))?;
            let runtime = self.runtime()?;
            builder.extend(quote!(.unhandled_panic(#runtime::UnhandledPanic::#variant)));
        }
        if self.seeds.is_some() {
            builder.extend(hygienic!(.seed(__seed)));
        } else if entry == Entry::Test && flavor != Flavor::MultiThread {
            builder.extend(quote!(.__seed_from_env()));
        }
        Ok(match flavor {
            Flavor::Local => quote!(#builder.build_local(::core::default::Default::default())),
            _ => quote!(#builder.build()),
        })
    }
}
