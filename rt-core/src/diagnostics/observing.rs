//! Attaching an observer to a runtime.

use std::any::Any;
use std::io::{self, Write};
use std::sync::{Once, OnceLock};

use crate::handle::{Handle, Service};
use crate::probes::observer::Observer;
use crate::setting::{setting, yes_or_no};

/// The runtime's observer, opened if this is its first use.
///
/// # Panics
/// If the runtime has one of another type.
pub fn observer<O: Observer + Service>(runtime: &Handle) -> &O {
    let open = || Box::new(O::open(runtime)) as Box<dyn Observer>;
    let observer: &dyn Any = runtime.scheduler.observers.open(open);
    observer.downcast_ref().expect("a runtime has one observer, of another type")
}

/// Starts or stops the calls to the runtime's [`observer`]. A few may still come after a stop.
pub fn set_observing(runtime: &Handle, observing: bool) {
    runtime.scheduler.observers.set_observing(observing);
}

static ON_BUILD: OnceLock<fn(&Handle)> = OnceLock::new();

/// Has `hook` called for each runtime that this process builds from now on, before it runs a task.
/// Only the first call has an effect.
pub fn on_every_build(hook: fn(&Handle)) {
    ON_BUILD.get_or_init(|| hook);
}

pub(crate) fn announce(runtime: &Handle) {
    static WARNING: Once = Once::new();
    match ON_BUILD.get() {
        Some(hook) => rt_task::contain(|| hook(runtime)),
        None => WARNING.call_once(warn_of_unread_variables),
    }
}

/// rt-trace reads these from its hook, so with no hook nothing else would say why there is no report.
fn warn_of_unread_variables() {
    for name in ["RT_DUMP", "RT_PROFILE", "RT_TRACE"] {
        if setting(name).is_some_and(|value| yes_or_no(&value) != Some(false)) {
            let reason = "was built without the `trace` feature, or is set-user-ID";
            let _ = writeln!(io::stderr(), "rt: {name} is set, but this program {reason}");
        }
    }
}
