//! `#[main]` and `#[test]`.
//!
//! The function is taken apart as tokens and its body is never parsed, so rustc alone reports the
//! mistakes in it, and syntax newer than this crate passes through.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use crate::error::{Error, Result};
use crate::options::{Entry, Options};

/// An `async fn`, less the `async`.
struct Function {
    attributes: Vec<TokenTree>,
    signature: Vec<TokenTree>,
    body: Group,
}

pub(crate) fn expand(entry: Entry, options: TokenStream, item: TokenStream) -> TokenStream {
    // An error comes with the function, so that no second error says that it is missing.
    let (error, item) = match Function::parse(item.clone()) {
        Err(error) => (error, item),
        Ok(function) => match function.on_runtime(entry, options) {
            Ok(expansion) => return expansion,
            Err(error) => (error, function.placeholder()),
        },
    };
    error.into_compile_error().into_iter().chain(item).collect()
}

impl Function {
    fn parse(item: TokenStream) -> Result<Self> {
        let mut attributes: Vec<_> = item.into_iter().collect();
        let count = attributes.chunks(2).take_while(|pair| is(&pair[0], "#")).count();
        let mut signature = attributes.split_off(2 * count);

        let misplaced = |signature: &[TokenTree]| {
            let message = "this attribute goes on an `async fn` that has a body";
            Error::at(quote!(#(#signature)*), message)
        };
        let keyword = signature.iter().position(|token| is(token, "fn"));
        let (Some(keyword), Some(body)) = (keyword, signature.last().and_then(block)) else {
            return Err(misplaced(&signature));
        };
        let Some(asyncness) = signature[..keyword].iter().position(|token| is(token, "async"))
        else {
            return Err(Error::at(&signature[keyword], "write `async fn` here"));
        };
        signature.remove(asyncness);
        signature.pop();
        Ok(Self { attributes, signature, body })
    }

    fn check(&self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Main => {
                for tokens in self.signature.windows(3) {
                    if let [keyword, name, TokenTree::Group(arguments)] = tokens
                        && is(keyword, "fn")
                        && is(name, "main")
                        && !arguments.stream().is_empty()
                    {
                        let message = "`main` takes no arguments: read `std::env::args()`";
                        return Err(Error::at(arguments.stream(), message));
                    }
                }
            }
            Entry::Test => {
                if let Some(attribute) = self.attributes.iter().find(|token| is_test(token)) {
                    let message = "this function is a test already: remove this attribute";
                    return Err(Error::at(attribute, message));
                }
            }
        }
        Ok(())
    }

    fn on_runtime(&self, entry: Entry, options: TokenStream) -> Result<TokenStream> {
        self.check(entry)?;
        let options = Options::parse(options)?;
        let test = (entry == Entry::Test).then(|| quote!(#[::core::prelude::v1::test]));
        let (build, seeds) = (options.build(entry)?, options.seeds(entry)?);

        let Self { attributes, signature, body } = self;
        let mut inner_attributes: Vec<_> = body.stream().into_iter().collect();
        let is_inner = |tokens: &&[TokenTree]| is(&tokens[0], "#") && is(&tokens[1], "!");
        let count = inner_attributes.chunks_exact(3).take_while(is_inner).count();
        let statements = inner_attributes.split_off(3 * count);

        let (prelude, mut run) = block_on(&build, signature, &statements, body.span());
        if let Some(count) = seeds {
            let name = signature.iter().skip_while(|token| !is(token, "fn")).nth(1);
            let builder = options.builder()?;
            run = hygienic! {
                let __path = __std::concat!(__std::module_path!(), "::", __std::stringify!(#name));
                #builder::__try_seeds(#count, __path, |__seed| { #run })
            };
        }
        let body = quote_spanned!(body.span()=> { #(#inner_attributes)* #prelude #run });
        // `#[test]` comes last, where attributes that generate tests look for it.
        Ok(quote!(#(#attributes)* #test #(#signature)* #body))
    }

    /// The function with a body that fits any signature.
    fn placeholder(&self) -> TokenStream {
        let signature = &self.signature;
        quote!(#[allow(unused)] #(#signature)* { ::core::unreachable!() })
    }
}

/// A prelude, and statements that run `statements` on the runtime that `build` makes. They need
/// nothing else from the facade, so any module with a `runtime::Builder` will do as `crate`.
fn block_on(
    build: &TokenStream,
    signature: &[TokenTree],
    statements: &[TokenTree],
    braces: Span,
) -> (TokenStream, TokenStream) {
    // An async block takes its type from its first `return`. This one never runs, and gives it the
    // function's type, which a macro cannot always spell (`impl Trait`, `!`). So the body coerces,
    // and reports a mismatch, as that of an `async fn` does.
    //
    // Only a `!` needs the `allow`, which would be an error in a crate that forbids the lint.
    let may_diverge = signature.iter().any(|token| token.to_string() == "!");
    let allow = may_diverge.then(|| hygienic!(#[allow(unreachable_code)]));
    let same_output = hygienic! {
        #allow
        if let __std::option::Option::Some(__value) = __none(__output) {
            return __value;
        }
    };
    let future = quote_spanned!(braces=> { #same_output #(#statements)* });
    // The future is built in a frame that is gone before it runs, so that a large one does not take
    // up the stack. With its type erased, `block_on` is not compiled again for every test.
    let prelude = hygienic! {
        extern crate std as __std;

        fn __none<T>(_: __std::marker::PhantomData<fn() -> T>) -> __std::option::Option<T> {
            __std::option::Option::None
        }

        #[inline(never)]
        fn __on_heap<'a, F: __std::future::Future + 'a>(
            __make: impl __std::ops::FnOnce() -> F,
        ) -> __std::pin::Pin<__std::boxed::Box<dyn __std::future::Future<Output = F::Output> + 'a>> {
            __std::boxed::Box::pin(__make())
        }

        let __output = __std::marker::PhantomData;
        #same_output
    };
    let run = hygienic! {
        let __body = __on_heap(|| async #future);
        match #build {
            __std::result::Result::Ok(__runtime) => __runtime.block_on(__body),
            __std::result::Result::Err(__error) => {
                __std::panic!("the runtime could not start: {}", __error)
            }
        }
    };
    (prelude, run)
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(ident) => ident == text,
        TokenTree::Punct(punct) => text.starts_with(punct.as_char()),
        _ => false,
    }
}

/// The braces of a block, seen through the invisible group around a `$body:block`.
fn block(token: &TokenTree) -> Option<Group> {
    let TokenTree::Group(group) = token else { return None };
    match group.delimiter() {
        Delimiter::Brace => Some(group.clone()),
        Delimiter::None => block(&group.stream().into_iter().next()?),
        _ => None,
    }
}

/// Whether these are the brackets of the standard `#[test]`, by any of its paths.
fn is_test(token: &TokenTree) -> bool {
    let TokenTree::Group(brackets) = token else { return false };
    let path = brackets.stream().to_string().replace(' ', "");
    path == "test" || (path.contains("::prelude::") && path.ends_with("::test"))
}
