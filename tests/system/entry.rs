//! `#[main]` and `#[test]`.

use std::error::Error;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use rt::runtime::{Handle, RuntimeFlavor};
use rt::time::{Instant, sleep};

use crate::probes::Log;

#[test]
fn main_is_multi_thread_by_default() {
    #[rt::main]
    async fn flavor() -> RuntimeFlavor {
        Handle::current().runtime_flavor()
    }
    assert_eq!(flavor(), RuntimeFlavor::MultiThread);
}

#[rt::test]
async fn test_is_current_thread_by_default() {
    assert_eq!(Handle::current().runtime_flavor(), RuntimeFlavor::CurrentThread);
}

#[rt::test(flavor = "multi_thread", worker_threads = 5_u32)]
async fn worker_threads_gives_that_many_threads() {
    let all_running = Arc::new(Barrier::new(5));
    let tasks = [(); 5].map(|()| {
        let all_running = Arc::clone(&all_running);
        rt::spawn(async move { usize::from(all_running.wait().is_leader()) })
    });
    let mut leaders = 0;
    for task in tasks {
        leaders += task.await.unwrap();
    }
    assert_eq!(leaders, 1);
}

#[rt::test(flavor = "local", start_paused = true)]
async fn the_local_flavor_spawns_futures_that_are_not_send() {
    let shared = Rc::new(3);
    let task = rt::task::spawn_local(async move {
        sleep(Duration::from_secs(3600)).await;
        *shared
    });
    assert_eq!(task.await.unwrap(), 3);
}

#[rt::test(start_paused = true)]
async fn start_paused_stops_the_clock() {
    let start = Instant::now();
    std::thread::sleep(Duration::from_millis(2));
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[rt::test(flavor = "multi_thread", start_paused = false, name = r#"billing"#)]
async fn name_names_the_runtime() {
    assert_eq!(Handle::current().name(), Some("billing"));
}

#[test]
fn the_runtime_ends_before_the_function_returns() {
    #[rt::main]
    async fn leave_a_task(log: &Log) {
        rt::spawn(log.pending("task dropped"));
        let _local = log.on_drop("local dropped");
    }
    let log = Log::default();
    leave_a_task(&log);
    assert_eq!(log.events(), "local dropped, task dropped");
}

#[test]
fn any_signature_will_do() {
    struct Counter(Vec<u8>);

    impl Counter {
        #[rt::main(flavor = "current_thread")]
        pub(crate) async fn push<const N: usize>(&mut self, items: [u8; N]) -> &mut Vec<u8> {
            self.0.extend(items);
            &mut self.0
        }
    }

    #[rt::main(flavor = "current_thread")]
    async fn show<T>((a, mut b): (T, String)) -> impl Display
    where
        T: Display,
    {
        #![allow(clippy::useless_format)]
        b += &format!("{a}");
        b
    }

    assert_eq!(Counter(vec![1]).push([2, 3]), &[1, 2, 3]);
    assert_eq!(show((1, "no. ".into())).to_string(), "no. 1");
}

#[test]
fn the_body_coerces_to_the_return_type() {
    #[rt::main(flavor = "current_thread")]
    async fn pick(text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
        if text.is_empty() {
            return Err(Box::new(std::fmt::Error));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }
    assert_eq!(pick("4").unwrap().to_string(), "4");
    assert!(pick("").is_err() && pick("four").is_err());
}

#[test]
#[should_panic = "never returns"]
fn the_function_may_never_return() {
    #[rt::main(flavor = "current_thread")]
    async fn diverge() -> ! {
        panic!("never returns")
    }
    diverge()
}

#[rt::test]
#[should_panic = "from the body"]
async fn other_attributes_stay_on_the_test() {
    panic!("from the body");
}

#[rt::test]
async fn a_test_may_return_a_result() -> Result<(), Box<dyn Error>> {
    assert_eq!(rt::spawn(async { "7".parse::<u8>() }).await??, 7);
    Ok(())
}

macro_rules! generated_test {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $flavor:literal, $workers:expr, $body:block) => {
        #[rt::test(flavor = $flavor, worker_threads = $workers)]
        $(#[$attribute])*
        $visibility async fn $name() $body
    };
}

generated_test!(
    /// Every part arrives in an invisible group.
    fragments_of_other_macros_pass_through, "multi_thread", 1,
    { assert_eq!(Handle::current().runtime_flavor(), RuntimeFlavor::MultiThread) }
);

/// The runtime that `main` builds from these options, as its name and its number of workers.
macro_rules! runtime_with {
    ($($option:tt)*) => {{
        #[rt::main($($option)*)]
        async fn run() -> (Option<String>, usize) {
            let runtime = Handle::current();
            (runtime.name().map(String::from), runtime.metrics().num_workers())
        }
        run()
    }};
}

#[test]
fn an_integer_may_have_any_base_and_underscores_and_a_suffix() {
    assert_eq!(runtime_with!(worker_threads = 0x10).1, 16);
    assert_eq!(runtime_with!(worker_threads = 0o11).1, 9);
    assert_eq!(runtime_with!(worker_threads = 0b1_1).1, 3);
    assert_eq!(runtime_with!(worker_threads = 1_0).1, 10);
    assert_eq!(runtime_with!(worker_threads = 7i8,).1, 7);
}

#[test]
fn a_string_may_be_raw_or_have_escapes() {
    let raw = runtime_with!(flavor = r"local", name = r#"a "\n""#, crate = r"::rt");
    assert_eq!(raw, (Some(r#"a "\n""#.into()), 1));
    let escaped = runtime_with!(flavor = "current\x5fthread", name = "\u{e9}", crate = "r\x74");
    assert_eq!(escaped, (Some("é".into()), 1));
}

#[test]
fn keys_values_and_whole_options_may_come_from_another_macro() {
    macro_rules! forward {
        ($key:path, $count:literal, $name:expr, $option:meta) => {
            runtime_with!($key = $count, name = $name, $option)
        };
    }
    let runtime = forward!(worker_threads, 0x3_u8, r"api", start_paused = false);
    assert_eq!(runtime, (Some("api".into()), 3));
}

#[test]
fn generics_and_where_clauses_may_come_from_another_macro() {
    macro_rules! define {
        ($bound:path, $output:ty, $argument:ident, $body:block) => {
            #[rt::main(flavor = "current_thread")]
            async fn run<'a, T, const N: usize>($argument: &'a [T; N]) -> $output
            where
                T: $bound + 'a,
                for<'b> &'b T: Into<Option<&'b T>>,
                [u8; const { 1 + 1 }]: Default,
            $body
        };
    }
    define!(Display, Vec<String>, items, { items.iter().map(T::to_string).collect() });
    assert_eq!(run(&[1, 2]), ["1", "2"]);
}

#[test]
fn an_expression_from_another_macro_keeps_its_precedence_inside_brackets() {
    macro_rules! double {
        ($value:expr) => {{
            #[rt::main(flavor = "current_thread")]
            async fn run() -> [u8; $value * 2] {
                std::array::from_fn(|_| $value * 2)
            }
            run()
        }};
    }
    assert_eq!(double!(1 + 2), [6; 6]);
}

#[test]
fn another_macros_expression_stays_grouped_in_the_body() {
    macro_rules! doubled {
        ($sum:expr) => {{
            #[rt::main(flavor = "current_thread")]
            async fn run() -> u32 {
                $sum * 2
            }
            run()
        }};
    }
    assert_eq!(doubled!(1 + 2), 6);
}
