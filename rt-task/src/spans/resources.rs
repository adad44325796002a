//! A span for each timer, lock and the like, and one inside it for each operation that waits for it.
//!
//! The names of the spans, targets and fields are console-subscriber's protocol. It finds what an
//! event is about from the spans that are entered.

use std::panic::{AssertUnwindSafe, Location};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use parking_lot::ReentrantMutex;
use tracing::Span;

use super::{Attribute, ResourceKind, is_on};
use crate::base::contained::contain;

/// Reports an attribute's new value, inside its resource's span.
macro_rules! update {
    ($name:ident = $value:expr $(, $unit:literal)?) => {
        tracing::trace!(
            target: "runtime::resource::state_update",
            $name = $value,
            $($name.unit = $unit,)?
            $name.op = "override",
        )
    };
}

/// A resource's span, if a subscriber wanted one when it was made. Clones share it.
#[derive(Clone, Debug)]
pub struct Resource(OnceLock<Arc<AssertUnwindSafe<Listed>>>);

#[derive(Debug)]
struct Listed {
    span: Span,
    kind: ResourceKind,
    /// Held from reading a state to reporting it, so that the last report is of the last state.
    reporting: ReentrantMutex<()>,
}

impl Resource {
    #[inline]
    pub const fn unlisted() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    #[track_caller]
    pub fn new(kind: ResourceKind) -> Self {
        let resource = Self::unlisted();
        resource.list(kind);
        resource
    }

    /// Gives a span to one that is [`unlisted`](Self::unlisted).
    #[inline]
    #[track_caller]
    pub fn list(&self, kind: ResourceKind) {
        if is_on() {
            let site = Location::caller();
            contain(|| self.list_at(kind, site));
        }
    }

    fn list_at(&self, kind: ResourceKind, site: &Location<'_>) {
        macro_rules! span {
            ($target:literal, $name:literal, $kind:literal) => {
                tracing::trace_span!(
                    target: $target,
                    parent: None,
                    "runtime.resource",
                    concrete_type = $name,
                    kind = $kind,
                    loc.file = site.file(),
                    loc.line = site.line(),
                    loc.col = site.column(),
                )
            };
        }
        let span = match kind {
            ResourceKind::Sleep => span!("tokio::time::sleep", "Sleep", "timer"),
            ResourceKind::Interval => span!("tokio::time::interval", "Interval", "timer"),
            ResourceKind::Timeout => span!("tokio::time::timeout", "Timeout", "timer"),
            ResourceKind::Mutex => span!("tokio::sync::mutex", "Mutex", "Sync"),
            ResourceKind::RwLock { .. } => span!("tokio::sync::rwlock", "RwLock", "Sync"),
            ResourceKind::Semaphore => span!("tokio::sync::semaphore", "Semaphore", "Sync"),
            ResourceKind::Oneshot => span!("tokio::sync::oneshot", "Sender|Receiver", "Sync"),
            ResourceKind::Barrier { .. } => span!("tokio::sync::barrier", "Barrier", "Sync"),
        };
        if span.is_disabled() {
            return;
        }
        span.in_scope(|| match kind {
            ResourceKind::RwLock { max_readers } => update!(max_readers = max_readers),
            ResourceKind::Barrier { size } => update!(size = size),
            _ => {}
        });
        let listed = Listed { span, kind, reporting: ReentrantMutex::new(()) };
        self.0.get_or_init(|| Arc::new(AssertUnwindSafe(listed)));
    }

    /// Reports what `read` gives. It is not called if nobody listens.
    #[inline]
    pub fn set(&self, read: impl FnOnce() -> Attribute) {
        if let Some(listed) = self.0.get() {
            let _reporting = listed.reporting.lock();
            listed.report(read());
        }
    }

    /// Calls [`set`](Self::set) when the result is dropped.
    pub fn set_on_drop(&self, read: impl Fn() -> Attribute) -> impl Sized {
        struct Report<'a, R: Fn() -> Attribute>(&'a Resource, R);
        impl<R: Fn() -> Attribute> Drop for Report<'_, R> {
            fn drop(&mut self) {
                self.0.set(&self.1);
            }
        }
        Report(self, read)
    }

    /// Starts an operation, which keeps the resource listed.
    #[inline]
    pub fn op(&self, source: &'static str) -> Op {
        Op(self.0.get().and_then(|listed| self.start_op(&listed.span, source)))
    }

    fn start_op(&self, resource: &Span, source: &'static str) -> Option<Box<Started>> {
        let mut started = None;
        contain(|| {
            let _resource = resource.enter();
            let span = tracing::trace_span!(target: "tokio::resource", "runtime.resource.async_op", source);
            let span = AssertUnwindSafe(span);
            started = Some(Box::new(Started { span, resource: self.clone() }));
        });
        started
    }

    /// Awaits `future` as an operation. What `read` gives is [set](Self::set) after each poll, and
    /// after the drop of `future`.
    pub async fn wait<F: Future>(
        &self,
        source: &'static str,
        future: F,
        read: impl Fn() -> Attribute,
    ) -> F::Output {
        let (_last, op) = (self.set_on_drop(&read), self.op(source));
        let mut future = pin!(future);
        std::future::poll_fn(|cx| {
            let poll = op.poll(|| future.as_mut().poll(cx));
            self.set(&read);
            poll
        })
        .await
    }
}

impl Listed {
    #[inline(never)]
    fn report(&self, attribute: Attribute) {
        let report = || match (attribute, self.kind) {
            (Attribute::Duration(time), _) => {
                let millis = u64::try_from(time.as_nanos().div_ceil(1_000_000));
                update!(duration = millis.unwrap_or(u64::MAX), "ms");
            }
            (Attribute::Permits(free), ResourceKind::Mutex) => update!(locked = free == 0),
            (Attribute::Permits(free), ResourceKind::RwLock { max_readers }) => {
                update!(locked = free < max_readers);
            }
            (Attribute::Permits(free), _) => update!(permits = free),
            (Attribute::Arrived(count), _) => update!(arrived = count),
            (Attribute::ValueSent(is_sent), _) => update!(value_sent = is_sent),
            (Attribute::ValueReceived(is_taken), _) => update!(value_received = is_taken),
        };
        contain(|| self.span.in_scope(report));
    }
}

/// One operation on a [`Resource`].
#[derive(Debug)]
pub struct Op(Option<Box<Started>>);

#[derive(Debug)]
struct Started {
    span: AssertUnwindSafe<Span>,
    resource: Resource,
}

impl Op {
    /// See [`Resource::set`].
    #[inline]
    pub fn set(&self, read: impl FnOnce() -> Attribute) {
        if let Some(started) = &self.0 {
            started.resource.set(read);
        }
    }

    /// Runs `poll` as a poll of the operation, which the console so ties to the running task.
    #[inline]
    pub fn poll<T>(&self, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let Some(Started { span, resource }) = self.0.as_deref() else { return poll() };
        let _inside = (resource.0.get().map(|listed| listed.span.enter()), span.enter());
        let poll = poll();
        report_poll(poll.is_ready());
        poll
    }
}

#[inline(never)]
fn report_poll(is_ready: bool) {
    contain(|| tracing::trace!(target: "runtime::resource::poll_op", op_name = "poll", is_ready));
}
