//! Mistakes in `#[main]` and `#[test]`.

#[rt::main(flavor = "threads")]
//                  ^ unknown flavor
pub async fn f0() {}

#[rt::main(flavor = local)]
//                  ^ expected string literal
pub async fn f1() {}

#[rt::main(flavour = "local")]
//         ^ unknown option `flavour`
pub async fn f2() {}

#[rt::main(flavor)]
//         ^ needs a value
pub async fn f3() {}

#[rt::main(name = "a", name = "b")]
//                     ^ given twice
pub async fn f4() {}

#[rt::main(name = " ")]
//                ^ must not be blank
pub async fn f5() {}

#[rt::main(name = "a" flavor = "local")]
//                    ^ expected `,`
pub async fn f6() {}

#[rt::main(worker_threads = 0)]
//                          ^ 1 or more
pub async fn f7() {}

#[rt::main(worker_threads = 2 + 2)]
//                            ^ one literal
pub async fn f8() {}

#[rt::main(worker_threads = "two")]
//                          ^ expected integer
pub async fn f9() {}

#[rt::main(flavor = "current_thread", worker_threads = 2)]
//                                                     ^ needs `flavor = "multi_thread"`
pub async fn f10() {}

#[rt::main(start_paused = true)]
//                        ^ needs `flavor = "current_thread"`
pub async fn f11() {}

#[rt::main(start_paused = 1)]
//                        ^ expected boolean
pub async fn f12() {}

#[rt::main(crate = "not a path")]
//                 ^ expected a path
pub async fn f13() {}

#[rt::main(worker_threads = 2.5)]
//                          ^ expected integer
pub async fn f14() {}

#[rt::main(worker_threads = -1)]
//                          ^ 1 or more
pub async fn f15() {}

#[rt::main(name = "\t")]
//                ^ must not be blank
pub async fn f16() {}

#[rt::main(name =, flavor = "local")]
//         ^ needs a value
pub async fn f17() {}

#[rt::main(worker_threads = 2f32)]
//                          ^ expected integer
pub async fn f18() {}

#[rt::test(worker_threads = 2)]
//                          ^ needs `flavor = "multi_thread"`
async fn workers() {}

#[rt::main(seeds = 10)]
//                 ^ only for tests
pub async fn seeded_main() {}

#[rt::main(unhandled_panic = "ignore")]
//                           ^ `unhandled_panic` needs
pub async fn strict_threads() {}

#[rt::main(flavor = "local", unhandled_panic = "abort")]
//                                             ^ unknown behavior
pub async fn unknown_behavior() {}

pub mod tests {
    #[rt::test(seeds = 0)]
//                     ^ 1 or more
    async fn no_seeds() {}

    #[rt::test(flavor = "multi_thread", seeds = 10)]
//                                              ^ `seeds` needs
    async fn seeded_threads() {}

    #[rt::test]
    #[test]
//   ^ a test already
    async fn twice() {}

    #[rt::test]
    #[::core::prelude::v1::test]
//   ^ a test already
    async fn twice_by_path() {}
}

#[rt::main]
pub fn not_async() {}
//  ^ write `async fn`

#[rt::main]
pub async fn main(argument: u8) {}
//                ^ takes no arguments

pub mod inner {
    #[rt::main]
    pub struct NotAFunction {}
//  ^ goes on an `async fn`
}

pub trait NoBody {
    #[rt::main]
    async fn declared();
//  ^ that has a body
}
