//! The `tracing` spans and events of tasks, wakers and resources.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{Barrier, RwLock, Semaphore, oneshot};
use tokio::task::{self, LocalSet};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata};

use crate::probes::*;

type Fields = BTreeMap<&'static str, String>;

#[derive(Clone, Debug, Default)]
struct Span {
    name: &'static str,
    /// Its own, and the last that state updates gave it.
    fields: Fields,
    /// For a task: `(` and `)` for each entry and exit, and each use of its waker.
    history: String,
    references: usize,
}

#[derive(Default)]
struct Recorder {
    spans: Mutex<Vec<Span>>,
    entered: Mutex<Vec<Id>>,
}

impl Recorder {
    fn with<R>(&self, id: &Id, change: impl FnOnce(&mut Span) -> R) -> R {
        change(&mut self.spans.lock().unwrap()[id.into_u64() as usize - 1])
    }

    /// The first span with this name whose `field` has this value.
    fn find(&self, name: &str, field: &str, value: &str) -> Span {
        let spans = self.spans.lock().unwrap().clone();
        let is_ours = |span: &Span| span.fields.get("loc.file").is_none_or(|it| it == file!());
        let fits = |span: &Span| span.fields.get(field).is_some_and(|it| it == value);
        let found = spans.iter().find(|span| span.name == name && fits(span) && is_ours(span));
        found.unwrap_or_else(|| panic!("no {field} = {value} in {spans:#?}")).clone()
    }
}

fn fields(record: impl FnOnce(&mut dyn tracing::field::Visit)) -> Fields {
    let mut fields = Fields::new();
    record(&mut |field: &Field, value: &dyn Debug| {
        fields.insert(field.name(), format!("{value:?}").trim_matches('"').to_owned());
    });
    fields
}

impl tracing::Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let (name, fields) = (span.metadata().name(), fields(|visit| span.record(visit)));
        let mut spans = self.spans.lock().unwrap();
        spans.push(Span { name, fields, history: String::new(), references: 1 });
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        let fields = fields(|visit| event.record(visit));
        let inside = self.entered.lock().unwrap().clone();
        let is_resource = |id: &&Id| self.with(id, |span| span.name == "runtime.resource");
        match (event.metadata().target(), inside.iter().rfind(is_resource)) {
            ("tokio::task::waker", _) => {
                let task = Id::from_u64(fields["task.id"].parse().unwrap());
                self.with(&task, |span| span.history += &fields["op"].replace("waker.", " "));
            }
            ("runtime::resource::state_update", Some(resource)) => {
                self.with(resource, |span| span.fields.extend(fields));
            }
            _ => {}
        }
    }

    fn enter(&self, id: &Id) {
        self.entered.lock().unwrap().push(id.clone());
        self.with(id, |span| span.history.push('('));
    }

    fn exit(&self, id: &Id) {
        let mut entered = self.entered.lock().unwrap();
        let place = entered.iter().rposition(|it| it == id).unwrap();
        entered.remove(place);
        self.with(id, |span| span.history.push(')'));
    }

    fn clone_span(&self, id: &Id) -> Id {
        self.with(id, |span| span.references += 1);
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        self.with(&id, |span| (span.references -= 1, span.references == 0).1)
    }
}

/// Runs `test` on this thread, and checks that it leaves no span open.
fn traced(test: impl AsyncFnOnce(&Recorder)) -> Arc<Recorder> {
    // With one subscriber in the process, `tracing` would ask only the first thread that meets a
    // call site whether that is wanted, and other tests' threads have none.
    static SECOND: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
    SECOND.get_or_init(|| tracing::Dispatch::new(Recorder::default()));
    let recorder = Arc::new(Recorder::default());
    tracing::subscriber::with_default(Arc::clone(&recorder), || {
        current_thread().block_on(Box::pin(test(&recorder)));
    });
    assert!(recorder.spans.lock().unwrap().iter().all(|span| span.references == 0));
    recorder
}

const TASK: &str = "runtime.spawn";
const RESOURCE: &str = "runtime.resource";

#[test]
fn each_kind_of_task_has_a_span_with_its_name_id_size_and_place() {
    traced(async |recorder| {
        let named = |name| task::Builder::new().name(name);
        let set = LocalSet::new();
        let tasks = [
            ("task", line!(), named("task").spawn(hold([0_u8; 100]))),
            ("local", line!(), named("local").spawn_local_on(hold([0_u8; 100]), &set)),
            ("blocking", line!(), named("blocking").spawn_blocking(|| {})),
        ];
        for (kind, line, task) in tasks {
            let fields = recorder.find(TASK, "task.name", kind).fields;
            let size = if kind == "blocking" { 0 } else { 100 };
            let found = ["kind", "task.id", "loc.line", "size.bytes"].map(|name| &*fields[name]);
            let expected = format!("{kind} {} {line} {size}", task.unwrap().id());
            assert_eq!(found.join(" "), expected);
        }
        assert!(recorder.find(TASK, "kind", "blocking").fields["fn"].starts_with("unstable::"));
        let large = tokio::spawn(hold([0_u8; 20_000])).id().to_string();
        let fields = recorder.find(TASK, "task.id", &large).fields;
        assert_eq!(["task.name", "original_size.bytes"].map(|name| &*fields[name]), ["", "20000"]);
        assert!(fields["size.bytes"].parse::<usize>().unwrap() <= 16);
        assert_eq!(recorder.find(TASK, "kind", "block_on").history, "(");
    });
}

#[test]
fn a_span_is_entered_for_each_poll_and_the_drop_and_is_told_of_the_waker() {
    traced(async |recorder| {
        let mut polls = 0;
        let future = poll_fn(move |cx| {
            polls += 1;
            match polls {
                1 => cx.waker().wake_by_ref(),
                2 => [cx.waker().clone(), cx.waker().clone()].into_iter().next().unwrap().wake(),
                _ => return Poll::Ready(()),
            }
            Poll::Pending
        });
        let mut task = task::Builder::new().name("it").spawn(future).unwrap();
        (&mut task).await.unwrap();
        let span = recorder.find(TASK, "task.name", "it");
        assert_eq!(span.history, "( wake_by_ref)( clone clone wake drop)()()");
        assert_eq!(span.references, 0, "it ends with the task, and not with its handle");
    });
}

#[test]
fn a_yield_is_no_wake_from_inside_the_task() {
    traced(async |recorder| {
        task::Builder::new().name("it").spawn(task::yield_now()).unwrap().await.unwrap();
        let history = recorder.find(TASK, "task.name", "it").history;
        let (first_poll, rest) = history.split_once(')').unwrap();
        assert!(!first_poll.contains("wake") && rest.starts_with(" wake"), "{history}");
    });
}

#[test]
fn resources_have_spans_with_their_places_and_their_waits() {
    let recorder = traced(async |recorder| {
        let state =
            |kind, field| recorder.find(RESOURCE, "concrete_type", kind).fields[field].clone();
        let (line, mutex) = (line!(), tokio::sync::Mutex::new(()));
        assert_eq!(state("Mutex", "loc.line"), line.to_string());
        let guard = mutex.lock().await;
        assert!(poll_once(pin!(mutex.lock())).is_pending());
        assert_eq!(state("Mutex", "locked"), "true");
        drop(guard);
        assert_eq!(state("Mutex", "locked"), "false");

        let lock = RwLock::with_max_readers((), 7);
        let _guard = lock.read().await;
        assert!(poll_once(pin!(lock.write())).is_pending());
        assert_eq!(state("RwLock", "max_readers"), "7");

        let semaphore = Semaphore::new(3);
        let _permit = semaphore.acquire().await;
        assert!(poll_once(pin!(semaphore.acquire_many(3))).is_pending());
        if cfg!(feature = "rt") {
            assert_eq!(state("Semaphore", "permits"), "2");
        }

        let barrier = Barrier::new(2);
        assert!(poll_once(pin!(barrier.wait())).is_pending());
        assert_eq!([state("Barrier", "size"), state("Barrier", "arrived")], ["2", "1"]);

        let (sender, _receiver) = oneshot::channel();
        assert_eq!(state("Sender|Receiver", "value_sent"), "false");
        sender.send(()).unwrap();
        assert_eq!(state("Sender|Receiver", "value_sent"), "true");

        tokio::time::sleep(Duration::from_millis(1)).await;
        tokio::time::interval(Duration::from_millis(1)).tick().await;
        assert_eq!([state("Sleep", "kind"), state("Interval", "kind")], ["timer"; 2]);
        assert_eq!(state("Sleep", "duration.unit"), "ms");
    });
    for source in ["Mutex::lock", "RwLock::write", "Barrier::wait", "Receiver::await"] {
        recorder.find("runtime.resource.async_op", "source", source);
    }
}
