use std::future::poll_fn;
use std::io::Write;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use futures::executor::block_on;
use rt_core::{Builder, JoinHandle, Runtime, TaskState, Wait};
use rt_trace::{Profile, Site, Timeline};
use serde_json::Value;

/// A time that tests let pass, and then expect to find at least.
pub const PAUSE: Duration = Duration::from_millis(20);

/// Lets [`PAUSE`] pass, and a little more, as the profile's clock is right only to a few parts in
/// a million.
pub fn pause() {
    sleep(PAUSE + Duration::from_millis(1));
}

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

pub fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
}

/// Evaluates to what the expression does, and its line.
macro_rules! here {
    ($spawn:expr) => {
        ($spawn, line!())
    };
}
pub(crate) use here;

/// The kinds under which a row has time.
pub fn waits(site: &Site) -> Vec<Wait> {
    Wait::ALL.into_iter().filter(|&wait| !site.waiting(wait).is_zero()).collect()
}

pub fn site(profile: &Profile, line: u32) -> &Site {
    let found = profile.sites().iter().find(|site| site.line() == line);
    found.unwrap_or_else(|| panic!("no site at line {line}\n{profile}"))
}

/// Waits, as a primitive of kind `wait` does, until the sender is used or dropped.
pub async fn wait_as(wait: Wait, mut signal: oneshot::Receiver<()>) {
    struct Primitive(Wait, Waker);
    impl Wake for Primitive {
        fn wake(self: Arc<Self>) {
            rt_task::budget::waking_as(self.0, || self.1.wake_by_ref());
        }
    }
    let mut poll = |cx: &mut Context<'_>| {
        let waker = Arc::new(Primitive(wait, cx.waker().clone())).into();
        std::pin::Pin::new(&mut signal).poll(&mut Context::from_waker(&waker))
    };
    let _ = poll_fn(|cx| rt_task::budget::poll_op(cx, wait, &mut poll)).await;
}

/// Returns once `count` tasks wait, and the runtime's one worker has reported as much.
pub fn until_waiting(runtime: &Runtime, count: usize) {
    let start = Instant::now();
    let is_waiting = |task: &&rt_core::TaskDump| matches!(task.state, TaskState::Waiting(_));
    while runtime.handle().dump().tasks().iter().filter(is_waiting).count() < count {
        assert!(start.elapsed().as_secs() < 60, "{}", runtime.handle().dump());
        sleep(Duration::from_millis(1));
    }
    join(runtime.spawn(async {}));
}

/// Waits without entering the runtime.
pub fn join<T>(task: JoinHandle<T>) -> T {
    block_on(task).unwrap()
}

/// Is woken during each of `times` polls.
pub async fn requeue(mut times: u32) {
    poll_fn(|cx| {
        cx.waker().wake_by_ref();
        times.checked_sub(1).map(|left| times = left).map_or(Poll::Ready(()), |()| Poll::Pending)
    })
    .await;
}

pub struct Json(pub Value);

impl Json {
    pub fn of(timeline: &Timeline) -> Self {
        let mut text = Vec::new();
        timeline.write_json(&mut text).unwrap();
        Self::parse(&text)
    }

    pub fn parse(text: &[u8]) -> Self {
        Self(serde_json::from_slice(text).unwrap())
    }

    pub fn events(&self, phase: &str) -> Vec<&Value> {
        let events = self.0["traceEvents"].as_array().unwrap();
        events.iter().filter(|event| event["ph"] == phase).collect()
    }

    pub fn slices(&self, file: &str, line: u32) -> Vec<&Value> {
        let site = format!("{file}:{line}");
        self.events("X").into_iter().filter(|slice| slice["name"] == *site).collect()
    }

    pub fn track(&self, event: &Value) -> &str {
        let name = self.events("M").into_iter().find(|name| name["tid"] == event["tid"]);
        name.unwrap()["args"]["name"].as_str().unwrap()
    }
}

pub fn nanos(micros: &Value) -> u64 {
    (micros.as_f64().unwrap() * 1000.0).round() as u64
}

pub struct FullDisk;

impl Write for FullDisk {
    fn write(&mut self, _: &[u8]) -> std::io::Result<usize> {
        Err(std::io::ErrorKind::StorageFull.into())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
