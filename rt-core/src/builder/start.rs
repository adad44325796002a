//! Turning settings into a running runtime.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Weak};
use std::{env, error, fmt, io};

use rt_blocking::Pool;

use super::Builder;
use crate::diagnostics::{observing, stall};
use crate::handle::{Handle, WeakHandle};
use crate::policy::tuning::STRIDE;
use crate::runtime::Runtime;
use crate::scheduler::Scheduler;
use crate::scheduler::config::{Config, run_hook};
use crate::scheduler::rng::Stream;
use crate::scheduler::thread_token::ThreadToken;
use crate::setting::setting;
use crate::worker;

/// As large as a main thread's stack. An unoptimised build copies a future at each call that moves
/// it, so a large one overflows the 2 MiB of `std::thread`. Only the pages that are touched cost
/// memory.
const STACK_SIZE: usize = 8 << 20;
/// `None` if `RUST_MIN_STACK` is set, which `std::thread` then follows. Like `std`, this reads it
/// only once.
static DEFAULT_STACK_SIZE: LazyLock<Option<usize>> =
    LazyLock::new(|| env::var_os("RUST_MIN_STACK").is_none().then_some(STACK_SIZE));
/// Far above any machine's processors. Each worker's state is made before any thread is started.
const MAX_WORKERS: usize = 1 << 16;
/// The first that is set counts. The second keeps a ported program's deployment as it was.
const WORKERS_VARIABLES: [&str; 2] = ["RT_WORKER_THREADS", "TOKIO_WORKER_THREADS"];

impl Builder {
    pub(crate) fn start(
        &self,
        workers: usize,
        local_to: Option<ThreadToken>,
    ) -> io::Result<Runtime> {
        let handle = self.open(workers, local_to)?;
        handle.scheduler.hold_until_finished();
        if handle.scheduler.is_current_thread() {
            handle.scheduler.workers[0].counters.unstable.note_thread();
        }
        if !self.is_internal {
            observing::announce(&handle);
        }
        let mut threads = (0..workers)
            .filter(|_| !handle.scheduler.is_current_thread())
            .map(|index| worker::thread::start(&handle.scheduler, index))
            .map(|started| started.map_err(context_of("start a worker thread")));
        threads.next().transpose().inspect_err(|_| handle.scheduler.finish_if_first())?;
        // From here on there is a thread to see a shutdown through.
        let runtime = Runtime::owning(handle.clone());
        threads.collect::<io::Result<()>>()?;
        stall::start(&handle).map_err(context_of("start the thread that reports stalls"))?;
        Ok(runtime)
    }

    /// Makes the scheduler, and starts no thread.
    pub(crate) fn open(&self, workers: usize, local_to: Option<ThreadToken>) -> io::Result<Handle> {
        if workers > MAX_WORKERS {
            let message =
                format!("a runtime cannot have {workers} workers: ask for {MAX_WORKERS} or fewer");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let limits = [
            self.event_interval,
            self.global_queue_interval.filter(|&polls| polls < STRIDE.into()),
            self.config.seed.map(|_| 1),
        ];
        let polls_per_look = limits.into_iter().flatten().min();
        let mut config = Config { workers, local_to, polls_per_look, ..self.config.clone() };
        config.on_stall.extend((!self.is_internal).then(stall::from_environment).flatten());
        let stack_size = self.stack_size.or_else(|| *DEFAULT_STACK_SIZE);
        let scheduler = Arc::new_cyclic(|this: &Weak<Scheduler>| {
            let owner = Weak::clone(this);
            let went_idle = move || owner.upgrade().iter().for_each(|at| at.pool_went_idle());
            let pool = self.pool(this, stack_size).spare_threads(workers).on_idle(went_idle);
            Scheduler::new(Weak::clone(this), config, pool.build())
        });
        // Unless they are asked for now, the first worker to wait opens them.
        let refused = context_of("open the runtime's descriptors");
        if self.open_io {
            scheduler.reactor.open_poller(0, false).map_err(refused)?;
        } else if self.open_time {
            scheduler.reactor.open().map_err(refused)?;
        }
        Ok(Handle::lease(scheduler))
    }

    fn pool(&self, scheduler: &Weak<Scheduler>, stack_size: Option<usize>) -> rt_blocking::Builder {
        let runtime = WeakHandle(Weak::clone(scheduler));
        let (on_start, on_stop) = (self.on_start.clone(), self.on_stop.clone());
        let mut pool = Pool::builder()
            .max_threads(self.max_blocking_threads)
            .keep_alive(self.keep_alive)
            .thread_name_fn(|| "rt-worker".to_owned())
            .around_thread(move |work| {
                let runtime = runtime.upgrade();
                let _context = runtime.as_ref().map(Handle::enter);
                let _rng = runtime.as_ref().map(|it| it.scheduler.seed_thread(Stream::PoolThread));
                run_hook(on_start.as_ref());
                work();
                run_hook(on_stop.as_ref());
            });
        if let Some(name) = self.thread_name.clone() {
            pool = pool.thread_name_fn(move || name());
        }
        if let Some(around) = self.around_spawn.clone() {
            pool = pool.around_spawn(move |spawn| around(spawn));
        }
        if let Some(around) = self.around_jobs.clone() {
            pool = pool.around_jobs(move |jobs| around(jobs));
        }
        match stack_size {
            Some(size) => pool.stack_size(size),
            None => pool,
        }
    }
}

/// The OS's own error stays reachable, as the source.
fn context_of(action: &'static str) -> impl Fn(io::Error) -> io::Error {
    #[derive(Debug)]
    struct Refused(&'static str, io::Error);

    impl fmt::Display for Refused {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "could not {}: {}", self.0, self.1)
        }
    }

    impl error::Error for Refused {
        fn source(&self) -> Option<&(dyn error::Error + 'static)> {
            Some(&self.1)
        }
    }

    move |error| io::Error::new(error.kind(), Refused(action, error))
}

pub(super) fn default_workers() -> io::Result<usize> {
    let given = WORKERS_VARIABLES.into_iter().find_map(|name| Some((name, setting(name)?)));
    let Some((name, value)) = given else {
        return Ok(std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    };
    value.to_string_lossy().parse().map(NonZeroUsize::get).map_err(|_| {
        let message = format!("{name} is {value:?}: set it to a whole number from 1, or unset it");
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })
}
