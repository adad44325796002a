//! `#[main]` and `#[test]`.
//!
//! The function's statements are never parsed. So rustc alone reports the mistakes in them, an editor
//! can complete a half-written one, and syntax that is newer than syn passes through.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::token::Brace;
use syn::{Attribute, Error, Result, ReturnType, Signature, Type, Visibility, braced};

use crate::options::{EntryOptions, EntryPoint};

pub(crate) fn expand(entry: EntryPoint, options: TokenStream, item: TokenStream) -> TokenStream {
    // An error comes with the function, so that no second error says that it is missing.
    let (error, item) = match syn::parse2::<EntryFn>(item.clone()) {
        Err(error) => (error, item),
        Ok(function) => match function.on_runtime(entry, options) {
            Ok(expansion) => return expansion,
            Err(error) => (error, function.placeholder()),
        },
    };
    error.into_compile_error().into_iter().chain(item).collect()
}

/// The function that the attribute is on.
struct EntryFn {
    attributes: Vec<Attribute>,
    signature: Signature,
    /// The visibility and the signature as they were written, less the `async`. Printed by syn,
    /// another macro's `[u8; $n * 2]` would lose the grouping of `$n`.
    header: Vec<TokenTree>,
    braces: Brace,
    inner_attributes: Vec<Attribute>,
    statements: TokenStream,
}

impl Parse for EntryFn {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let misplaced = input.error("this attribute goes on an `async fn` that has a body");
        let mut header = Vec::from_iter(input.cursor().token_stream());
        let written_body = header.pop();
        header.retain(|token| !matches!(token, TokenTree::Ident(word) if word == "async"));

        input.parse::<Visibility>()?;
        let signature = input.parse::<Signature>().ok().filter(|_| input.peek(Brace));
        let signature = signature.ok_or(misplaced)?;
        if signature.asyncness.is_none() {
            return Err(Error::new_spanned(signature.fn_token, "write `async fn` here"));
        }
        let body;
        let braces = braced!(body in input);
        let inner_attributes = body.call(Attribute::parse_inner)?;
        let mut statements = body.parse()?;
        // rustc forgets the grouping of another macro's `$e` in `$e * 2` once its tokens have been taken
        // apart, as syn has done. So they are passed on whole where they can be.
        if let Some(TokenTree::Group(group)) = written_body.filter(|_| inner_attributes.is_empty())
            && group.delimiter() == Delimiter::Brace
        {
            statements = group.stream();
        }
        Ok(Self { attributes, signature, header, braces, inner_attributes, statements })
    }
}

impl EntryFn {
    fn check(&self, entry: EntryPoint) -> Result<()> {
        let Signature { ident, inputs, .. } = &self.signature;
        if entry == EntryPoint::Main && ident == "main" && !inputs.is_empty() {
            let message = "`main` takes no arguments: read `std::env::args()`";
            return Err(Error::new_spanned(inputs, message));
        }
        if entry == EntryPoint::Test
            && let Some(attribute) = self.attributes.iter().find(|attribute| is_test(attribute))
        {
            let message = "this function is a test already: remove this attribute";
            return Err(Error::new(attribute.bracket_token.span.join(), message));
        }
        Ok(())
    }

    /// The function, with a body that builds a runtime and runs the statements on it.
    fn on_runtime(&self, entry: EntryPoint, options: TokenStream) -> Result<TokenStream> {
        self.check(entry)?;
        let options = EntryOptions::parse(options)?;
        let Self { attributes, signature, header, braces, inner_attributes, .. } = self;

        let (setup, mut run) = self.block_on(&options.build_runtime(entry)?);
        if let Some(count) = options.seeds() {
            let (name, runtime) = (&signature.ident, options.runtime_module());
            run = hygienic! {
                let __path = __std::concat!(__std::module_path!(), "::", __std::stringify!(#name));
                #runtime::Builder::__try_seeds(#count, __path, |__seed| { #run })
            };
        }
        let body = quote_spanned!(braces.span=> { #(#inner_attributes)* #setup #run });
        // `#[test]` comes last, where attributes that generate tests look for it.
        let test = (entry == EntryPoint::Test).then(|| quote!(#[::core::prelude::v1::test]));
        Ok(quote!(#(#attributes)* #test #(#header)* #body))
    }

    /// The function with a body that fits any signature.
    fn placeholder(&self) -> TokenStream {
        let header = &self.header;
        quote!(#[allow(unused)] #(#header)* { ::core::unreachable!() })
    }

    /// Code that is needed once, and code that runs the statements on the runtime that `build` makes.
    /// They use nothing else from the facade, so any module with a `runtime::Builder` will do as
    /// `crate`.
    fn block_on(&self, build: &TokenStream) -> (TokenStream, TokenStream) {
        let Self { signature, braces, statements, .. } = self;
        // An async block takes its type from its first `return`. This one never runs, and gives it
        // the function's type, which a macro cannot always spell (`impl Trait`, `!`). So the body
        // coerces, and reports a mismatch, as that of an `async fn` does.
        //
        // Only a `!` needs the `allow`, which would be an error in a crate that forbids the lint.
        let may_diverge =
            matches!(&signature.output, ReturnType::Type(_, output) if may_be_never(output));
        let allow = may_diverge.then(|| hygienic!(#[allow(unreachable_code)]));
        let same_output = hygienic! {
            #allow
            if let __std::option::Option::Some(__value) = __none(__output) {
                return __value;
            }
        };
        let future = quote_spanned!(braces.span=> { #same_output #statements });
        // The future is built in a stack frame that is gone before it runs, so that a large one does
        // not take up the stack. With its type erased, `block_on` is not compiled for every test.
        let setup = hygienic! {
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
        (setup, run)
    }
}

/// Whether this type may be `!`.
fn may_be_never(output: &Type) -> bool {
    match output {
        Type::Group(group) => may_be_never(&group.elem),
        _ => matches!(output, Type::Never(_) | Type::Macro(_)),
    }
}

/// Whether this is the standard `#[test]`, by any of its paths.
fn is_test(attribute: &Attribute) -> bool {
    let names = Vec::from_iter(attribute.path().segments.iter().map(|segment| &segment.ident));
    match names[..] {
        [name] => name == "test",
        [_, module, _, name] => module == "prelude" && name == "test",
        _ => false,
    }
}
