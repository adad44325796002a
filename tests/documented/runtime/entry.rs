//! `#[main]` and `#[test]`. The lints are denied because an expansion must raise none.

#![deny(warnings)]

use std::error::Error;
use std::fmt::Display;
use std::rc::Rc;
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor, worker_index};

use crate::probes::*;

fn shape() -> (RuntimeFlavor, usize) {
    (Handle::current().runtime_flavor(), Handle::current().metrics().num_workers())
}

/// The [`shape`] of the runtime that `main` builds from these options.
macro_rules! shape_with {
    ($($option:meta),*) => {{
        #[tokio::main($($option),*)]
        async fn run() -> (RuntimeFlavor, usize) {
            shape()
        }
        run()
    }};
}

#[test]
fn main_takes_its_options_however_they_are_spelt() {
    assert_eq!(shape_with!().0, RuntimeFlavor::MultiThread);
    assert_eq!(shape_with!(flavor = r#"current_thread"#), (RuntimeFlavor::CurrentThread, 1));
    assert_eq!(shape_with!(Flavor = "multi_thread", worker_threads = 3).1, 3);
    assert_eq!(shape_with!(worker_threads = 0xAu8).1, 10);
    assert_eq!(shape_with!(worker_threads = 0o1_1).1, 9);
    assert_eq!(shape_with!(worker_threads = 0b11_usize).1, 3);
}

#[tokio::test]
async fn a_test_is_current_thread_with_timers_and_sockets() -> Result<(), Box<dyn Error>> {
    assert_eq!((shape(), Handle::current().name()), ((RuntimeFlavor::CurrentThread, 1), None));
    tokio::time::sleep(Duration::from_millis(1)).await;
    tokio::net::UdpSocket::bind("127.0.0.1:0").await?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2, name = "a \"name\"")]
async fn the_body_is_no_worker() {
    assert_eq!((shape(), worker_index()), ((RuntimeFlavor::MultiThread, 2), None));
    assert_eq!(Handle::current().name(), Some("a \"name\""));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_local_flavor_spawns_what_is_not_send_and_can_start_paused() {
    let shared = Rc::new(3600);
    let sleep = async move { tokio::time::sleep(Duration::from_secs(*shared)).await };
    tokio::task::spawn_local(sleep).await.unwrap();
}

use tokio as renamed;

#[renamed::test(crate = "self::renamed")]
#[should_panic = "from the body"]
async fn the_crate_may_be_renamed_and_other_attributes_stay() {
    panic!("from the body");
}

#[test]
fn each_call_has_a_runtime_that_ends_after_the_locals_and_before_the_arguments() {
    #[tokio::main]
    async fn run(log: &Log, _argument: impl Sized) {
        tokio::spawn(hold(log.on_drop("task")));
        let _local = log.on_drop("local");
    }
    let log = Log::default();
    for _ in 0..2 {
        run(&log, log.on_drop("argument"));
        assert_eq!(log.take(), "local, task, argument");
    }
}

#[test]
fn any_signature_will_do() {
    trait Show {
        #[tokio::main(flavor = "current_thread")]
        async fn show<'a, T>(
            &self,
            values: &'a mut [T; 1],
        ) -> Result<&'a dyn Display, Box<dyn Error>>
        where
            T: Display,
        {
            #![allow(unused_variables)]
            let unused = "1".parse::<u8>()?;
            Ok(&values[0] as &dyn Display)
        }
    }
    impl Show for () {}
    #[tokio::main(flavor = "current_thread")]
    async unsafe fn adder(at: *const u8) -> impl Fn(u8) -> u8 {
        // SAFETY: the caller's promise.
        let base = unsafe { *at };
        move |n| base + n
    }
    #[tokio::main(flavor = "current_thread")]
    async fn diverge() -> ! {
        panic!()
    }
    assert_eq!(().show(&mut [7]).unwrap().to_string(), "7");
    // SAFETY: it is a reference.
    assert_eq!(unsafe { adder(&1) }(2), 3);
    assert!(panics(|| diverge()));
}

#[test]
fn a_crate_may_forbid_unreachable_code() {
    #[forbid(unreachable_code)]
    #[tokio::main(flavor = "current_thread")]
    async fn run() -> u8 {
        1
    }
    assert_eq!(run(), 1);
}
