//! What the environment says.

use std::{env, io, thread};

use rt_core::{Builder, Runtime, driver};

use crate::alone;
use crate::probes::*;

fn default_workers() -> io::Result<usize> {
    Runtime::new().map(|runtime| driver::workers(runtime.handle()))
}

#[test]
fn workers_default_to_the_cpus_that_the_process_may_use() {
    alone(|| {
        assert_eq!(default_workers().unwrap(), thread::available_parallelism().unwrap().get());
        // SAFETY: all zeroes is an empty set, and the call only reads it.
        unsafe {
            let mut one: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
        }
        assert_eq!(default_workers().unwrap(), 1);
    });
}

#[test]
fn the_variable_overrides_the_default_as_people_type_it() {
    alone(|| {
        let default = default_workers().unwrap();
        let with = |value| {
            // SAFETY: no other thread of this process reads the environment now.
            unsafe { env::set_var("RT_WORKER_THREADS", value) };
            default_workers()
        };
        for value in ["5", " 5 ", "5\r\n", "\"5\"", "'5'", "+5", "05"] {
            assert_eq!(with(value).unwrap(), 5, "{value:?}");
        }
        assert_eq!(with("").unwrap(), default);
        for value in ["0", "-1", "five", "2.5", "5 6", "99999999999999999999"] {
            let message = with(value).unwrap_err().to_string();
            assert!(message.contains("RT_WORKER_THREADS") && message.contains(value), "{message}");
        }
        let explicit = Builder::new_multi_thread().worker_threads(3).build().unwrap();
        assert_eq!(driver::workers(explicit.handle()), 3);
    });
}

#[test]
fn tokios_variable_counts_when_ours_is_unset() {
    alone(|| {
        let with = |name, value| {
            // SAFETY: no other thread of this process reads the environment now.
            unsafe { env::set_var(name, value) };
            default_workers().map_err(|error| error.to_string())
        };
        assert_eq!(with("TOKIO_WORKER_THREADS", "7"), Ok(7));
        let message = with("TOKIO_WORKER_THREADS", "0").unwrap_err();
        assert!(message.starts_with("TOKIO_WORKER_THREADS is"), "{message}");
        assert_eq!(with("RT_WORKER_THREADS", "5"), Ok(5));
    });
}

#[test]
fn a_request_for_a_report_that_nothing_will_write_is_answered_once() {
    let errors = alone(|| {
        for (name, value) in [("RT_PROFILE", "1"), ("RT_TRACE", " Off")] {
            // SAFETY: no other thread of this process reads the environment now.
            unsafe { env::set_var(name, value) };
        }
        drop(serial_runtimes());
    });
    let Some(errors) = errors else { return };
    assert!(errors.starts_with("rt: RT_PROFILE is set") && errors.contains("`trace`"), "{errors}");
    assert_eq!(errors.lines().count(), 1, "{errors}");
}
