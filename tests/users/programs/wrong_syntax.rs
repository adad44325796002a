//! Calls that do not parse.

pub async fn f0() {
    rt::select! {};
//  ^ needs a branch
}

pub async fn f1() {
    rt::select! { a => 1 };
//                ^ needs a pattern
    rt::select! { a = f() => 1, time::sleep(d), if c => 2 };
//                              ^ needs a pattern
    rt::select! { &mut stop => 1 };
//                     ^ needs a pattern
    rt::select! { self.rx.recv() => {} };
//                ^ needs a pattern
    rt::select! { a = f() => {} g(x).h() => {} };
//                              ^ needs a pattern
}

pub async fn f2() {
    rt::select! { a = f() if c => 1 };
//                        ^ no rules expected keyword `if`
}

pub async fn f3() {
    rt::select! { a = f(), c => 1 };
//                         ^ no rules expected `c`
}

pub async fn f4() {
    rt::select! { a = f() => 1 b = g() => 2 };
//                             ^ no rules expected `b`
}

pub async fn f5() {
    rt::select! { a = f() => 1, b = => 2 };
//                                  ^ no rules expected `=>`
}

pub async fn f6() {
    rt::select! { a = f() => 1, b = g(1 + ) => 2 };
//                                        ^ expected expression
}

pub async fn f7() {
    rt::select! { a = f() => 1, biased; };
//                                    ^ no rules expected `;`
}

pub async fn f8() {
    rt::select! { else => 1, a = f() => 2 };
//                           ^ `else` must be the last branch
}

pub async fn f9() {
    rt::select! { else => {} _ = f() => {} };
//                           ^ `else` must be the last branch
}

pub async fn f10() {
    rt::select! { a = f() => 1, else => 2, else => 3 };
//                                         ^ `else` must be the last branch
}

pub async fn f11() {
    rt::select! { #[inline] a = f() => 1 };
//                  ^ no rules expected `inline`
}

pub async fn f12() {
    rt::join!(f() g());
//                ^ no rules expected `g`
}

pub async fn f13() {
    rt::try_join!(f(); g());
//                   ^ no rules expected `;`
}

pub async fn f14() {
    rt::pin!(f());
//            ^ no rules expected `(`
}

rt::task_local! { static KEY: u8 = 1; }
//                               ^ no rules expected `=`
