//! What a dump says of stacks, holders, deadlocks and futurelocks, wherever the tasks run.

mod behaviour;
#[path = "registry/src/client.rs"]
mod client;
mod findings;
mod seeded;
mod stacks;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use rt::runtime::{Builder, Dump, Handle, Runtime, Stack, TaskDump};
use rt::task::{JoinHandle, LocalSet};
use rt::time::sleep;

const NEVER: Duration = Duration::from_secs(86_400);

/// Where a test's tasks run, and who takes the dump.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Workers,
    /// The dump is taken by the thread that runs the tasks.
    CurrentThread,
    Set,
    /// It is taken by another thread.
    CurrentThreadFromOutside,
    SetFromOutside,
}

impl Stage {
    fn runtime(self) -> Runtime {
        let mut builder = match self {
            Self::Workers | Self::SetFromOutside => Builder::new_multi_thread(),
            _ => Builder::new_current_thread(),
        };
        builder.worker_threads(2).build().unwrap()
    }

    #[track_caller]
    fn spawn(self, future: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        match self {
            Self::Set | Self::SetFromOutside => rt::task::spawn_local(future),
            _ => rt::spawn(future),
        }
    }

    /// The first dump in which every task waits, and `is_ready` holds.
    async fn dump_when(self, is_ready: impl Fn(&Dump) -> bool) -> Dump {
        for attempt in 0.. {
            sleep(Duration::from_millis(1)).await;
            let runtime = Handle::current();
            let dump = match self {
                Self::CurrentThreadFromOutside | Self::SetFromOutside => {
                    rt::task::spawn_blocking(move || runtime.dump()).await.unwrap()
                }
                _ => runtime.dump(),
            };
            let is_inspected =
                |task: &&TaskDump| task.waits.iter().any(|wait| wait.stack.is_some());
            if dump.tasks().iter().filter(is_inspected).count() == dump.pending() && is_ready(&dump)
            {
                return dump;
            }
            assert!(attempt < 2000, "{self:?}: {dump}");
        }
        unreachable!()
    }

    async fn dump(self) -> Dump {
        self.dump_when(|_| true).await
    }
}

/// Symbols are read anew once no stack is left, which takes half a second in this program.
fn keep_symbols() {
    static KEPT: std::sync::OnceLock<(Dump, String)> = std::sync::OnceLock::new();
    KEPT.get_or_init(|| {
        let dump = Stage::CurrentThread.runtime().block_on(async { Handle::current().dump() });
        (dump.clone(), dump.to_string())
    });
}

/// Runs `test` on each stage.
fn everywhere(test: impl AsyncFn(Stage)) {
    use Stage::*;
    keep_symbols();
    for stage in [Workers, CurrentThread, Set, CurrentThreadFromOutside, SetFromOutside] {
        let test: Pin<Box<dyn Future<Output = ()>>> = Box::pin(test(stage));
        match stage {
            Set | SetFromOutside => LocalSet::new().block_on(&stage.runtime(), test),
            _ => stage.runtime().block_on(test),
        }
    }
}

/// Waits until it is next polled, as for an event that comes just as a dump polls the task.
async fn next_poll() {
    let mut waker = None;
    poll_fn(|cx| match waker {
        None => (waker = Some(cx.waker().clone()), Poll::Pending).1,
        Some(_) => Poll::Ready(()),
    })
    .await;
}

/// The last word of each function's path.
fn functions(stack: &Option<Stack>) -> Vec<&str> {
    let frames = stack.as_ref().expect("there is a stack").frames().iter();
    frames.map(|frame| frame.function.rsplit("::").next().unwrap()).collect()
}

fn task_of<'a, T>(dump: &'a Dump, task: &JoinHandle<T>) -> &'a TaskDump {
    dump.tasks().iter().find(|it| it.id == task.id()).unwrap_or_else(|| panic!("{dump}"))
}
