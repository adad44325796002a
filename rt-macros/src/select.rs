//! The code of `select!`.
//!
//! It is a `match` on an enum with a variant per branch. The block that computes the enum owns the
//! futures, so they are dropped, and their borrows over, before a handler runs. Handlers are plain
//! match arms of the user's function, where `break`, `return`, `?` and `.await` mean what they say.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote_spanned};

use crate::arms::{self, MacroInput};

/// `(cfg) (pattern) (future) (precondition) (handler)`, where `cfg` may be empty.
struct SelectBranch {
    index: usize,
    cfg: TokenStream,
    pattern: TokenStream,
    future: TokenStream,
    precondition: TokenStream,
    handler: TokenStream,
}

/// `$crate (biased) (else handler) branch*`
pub(crate) fn expand(MacroInput { private, biased, fragments }: &MacroInput) -> TokenStream {
    let (otherwise, fragments) =
        fragments.split_first().expect("the wrapper always passes an `else`");
    let branches =
        Vec::from_iter(fragments.as_chunks().0.iter().enumerate().map(SelectBranch::new));
    if branches.is_empty() {
        return hygienic!((#otherwise));
    }
    let each = |part: fn(&SelectBranch) -> TokenStream| branches.iter().map(part);
    let cfgs: Vec<_> = each(SelectBranch::cfg_attribute).collect();
    let variants: Vec<_> = branches.iter().map(SelectBranch::variant).collect();
    let (count, indices) = (branches.len(), 0..branches.len());
    let always = branches.iter().any(|branch| branch.cfg.is_empty() && branch.is_always_enabled());

    // The random start is picked before `poll_select` reads the budget. With no call between that
    // read and the first branch's own, the optimiser can merge the two.
    let pick = (!biased).then(|| hygienic!(let __first = #private::pick(&[#(#cfgs #indices),*]);));
    let polls = arms::poll_each(!biased, branches.iter().map(|branch| branch.poll(private)));
    let poll = hygienic! {
        #pick
        #private::poll_select(__cx, |__cx| {
            #polls
            if #always || __enabled != [false; #count] {
                ::core::task::Poll::Pending
            } else {
                ::core::task::Poll::Ready(__Selected::Else)
            }
        })
    };
    let wait = arms::wait(private, each(SelectBranch::arm), &poll);

    let enabled = each(SelectBranch::enabled);
    let values = each(|branch| arms::evaluate(branch.index, &branch.future));
    let patterns = branches.iter().map(|branch| &branch.pattern);
    let handlers = branches.iter().map(|branch| &branch.handler);
    hygienic!({
        enum __Selected<#(#cfgs #variants),*> {
            #(#cfgs #variants(#variants),)*
            Else,
        }
        match {
            let mut __enabled = [#(#enabled),*];
            #(#cfgs #values)*
            #wait
        } {
            #(#cfgs __Selected::#variants(#patterns) => (#handlers),)*
            __Selected::Else => (#otherwise),
            _ => ::core::unreachable!(),
        }
    })
}

impl SelectBranch {
    fn new((index, fragments): (usize, &[TokenStream; 5])) -> Self {
        let [cfg, pattern, future, precondition, handler] = fragments.clone();
        Self { index, cfg, pattern, future, precondition, handler }
    }

    fn variant(&self) -> Ident {
        format_ident!("Branch{}", self.index)
    }

    /// The branch's `#[cfg]`, if it has one.
    fn cfg_attribute(&self) -> TokenStream {
        let cfg = &self.cfg;
        if cfg.is_empty() { TokenStream::new() } else { hygienic!(#[cfg(#cfg)]) }
    }

    /// An element of a list. A branch that `#[cfg]` removes leaves `absent` in its place, so that
    /// later branches keep their indices.
    fn element(&self, present: TokenStream, absent: TokenStream) -> TokenStream {
        let cfg = &self.cfg;
        if cfg.is_empty() {
            return present;
        }
        hygienic!(#[cfg(#cfg)] (#present), #[cfg(not(#cfg))] #absent)
    }

    /// Nothing can disable `_ = future`, so its flag in `__enabled` need not be read.
    fn is_always_enabled(&self) -> bool {
        self.precondition.is_empty() && matches!(&*self.pattern.to_string(), "_" | "()")
    }

    fn enabled(&self) -> TokenStream {
        let precondition = &self.precondition;
        // An `if` drops the temporaries of its condition before the next one is evaluated. The `!`
        // lets the precondition be a `&bool` too.
        let enabled = if precondition.is_empty() {
            hygienic!(true)
        } else {
            quote_spanned!(arms::span_at(precondition)=> if !(#precondition) { false } else { true })
        };
        self.element(enabled, hygienic!(false))
    }

    fn arm(&self) -> TokenStream {
        self.element(arms::future(self.index, &self.future), hygienic!(()))
    }

    /// Polls the branch, and returns its output if that matches the pattern.
    fn poll(&self, private: &TokenStream) -> TokenStream {
        let Self { index, pattern, .. } = self;
        let (cfg, variant, arm) =
            (self.cfg_attribute(), self.variant(), arms::pinned(*index, &self.future));
        let poll =
            quote_spanned!(arms::span_at(&self.future)=> ::core::future::Future::poll(#arm, __cx));
        let poll = hygienic!(#private::with_at_least_one(|| #poll));
        let always = self.is_always_enabled();
        // The output shares a `match` with an arm that diverges. So where nothing decides its type,
        // as in `_ = pending()`, it falls back as a `!` does.
        //
        // A pattern moves its bindings only once its guard has passed. With a guard that always
        // fails, the user's own pattern tests the output and leaves it whole.
        hygienic! {
            #cfg
            #[allow(unreachable_code, unreachable_patterns, unused_mut, unused_variables)]
            if #always || __enabled[#index] {
                '__branch: {
                    let mut __output = match #poll {
                        ::core::task::Poll::Ready(__output) => __output,
                        ::core::task::Poll::Pending => break '__branch,
                    };
                    let mut __matched = false;
                    match __output {
                        #pattern if { __matched = true; false } => ::core::unreachable!(),
                        _ => {}
                    }
                    if __matched {
                        return ::core::task::Poll::Ready(__Selected::#variant(__output));
                    }
                    __enabled[#index] = false;
                }
            }
        }
    }
}
