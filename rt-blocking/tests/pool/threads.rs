use std::cell::RefCell;
use std::panic::panic_any;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rt_blocking::{Builder, Pool};

use crate::{Bomb, PATIENCE, occupy};

/// A pool that reports each thread's start and stop.
fn watched(builder: Builder) -> (Pool, mpsc::Receiver<&'static str>) {
    let (report, events) = mpsc::channel();
    let around = move |run: &mut dyn FnMut()| {
        _ = report.send("start");
        run();
        _ = report.send("stop");
    };
    (builder.around_thread(around).build(), events)
}

#[test]
fn a_pool_without_jobs_starts_no_thread() {
    let (pool, events) = watched(Pool::builder());
    drop(pool);
    assert_eq!(events.iter().count(), 0);
}

#[test]
fn an_idle_thread_ends_and_a_later_job_starts_another() {
    for keep_alive in [Duration::ZERO, Duration::from_millis(5)] {
        let (pool, events) = watched(Pool::builder().keep_alive(keep_alive));
        for _ in 0..3 {
            block_on(pool.spawn(|| ())).unwrap();
            assert_eq!(events.recv_timeout(PATIENCE), Ok("start"));
            assert_eq!(events.recv_timeout(PATIENCE), Ok("stop"));
        }
    }
}

#[test]
fn jobs_that_race_with_retirement_all_run() {
    let pool = Pool::builder().max_threads(2).keep_alive(Duration::from_micros(20)).build();
    for number in 0..300 {
        assert_eq!(block_on(pool.spawn(move || number)).unwrap(), number);
        thread::sleep(Duration::from_micros(number % 40));
    }
}

#[test]
fn threads_get_their_name_and_stack() {
    let pool = Pool::builder().thread_name_fn(|| "disk".into()).stack_size(64 << 20).build();
    let job = pool.spawn(|| {
        std::hint::black_box(&mut [0u8; 8 << 20]);
        thread::current().name().map(str::to_owned)
    });
    assert_eq!(block_on(job).unwrap().as_deref(), Some("disk"));
}

#[test]
fn hooks_that_panic_lose_no_job() {
    let pool = Pool::builder()
        .max_threads(1)
        .around_thread(|_| panic!("planted"))
        .on_idle(|| panic!("planted"))
        .build();
    pool.start(|| panic!("planted")).unwrap();
    for number in 0..3 {
        assert_eq!(block_on(pool.spawn(move || number)).unwrap(), number);
    }
}

#[test]
fn with_no_thread_a_refusal_fails_the_job_through_its_handle() {
    // No address space holds this stack.
    let pool = Pool::builder().stack_size(1 << (usize::BITS - 2)).build();
    let refusal = pool.start(|| ()).unwrap_err();
    assert!(refusal.raw_os_error().is_some());
    for job in [pool.spawn(|| ()), pool.spawn_mandatory(|| ())] {
        let error = block_on(job).unwrap_err().to_string();
        assert!(error.contains(&refusal.to_string()), "{error}");
    }
    assert!(pool.is_idle());
}

#[test]
fn after_a_refusal_a_job_waits_for_a_live_thread() {
    let asked = AtomicUsize::new(0);
    let name = move || if asked.fetch_add(1, SeqCst) == 0 { "only" } else { "\0" }.to_owned();
    let pool = Pool::builder().thread_name_fn(name).build();
    let (release, _job) = occupy(&pool);
    let waiting = pool.spawn(|| thread::current().name().map(str::to_owned));
    assert!(!waiting.is_finished());
    drop(release);
    assert_eq!(block_on(waiting).unwrap().as_deref(), Some("only"));
}

#[test]
fn the_next_job_asks_again_for_a_refused_thread() {
    let refuse = Arc::new(AtomicBool::new(false));
    let refusing = refuse.clone();
    let name = move || if refusing.load(SeqCst) { panic_any(Bomb) } else { String::new() };
    let pool = Pool::builder().thread_name_fn(name).build();
    let (_release, _job) = occupy(&pool);
    refuse.store(true, SeqCst);
    let first = pool.spawn(|| 1);
    refuse.store(false, SeqCst);
    let second = pool.spawn(|| 2);
    assert_eq!((block_on(first).unwrap(), block_on(second).unwrap()), (1, 2));
}

#[test]
fn after_a_refusal_the_last_live_thread_calls_another_before_it_takes_up_a_routine() {
    let (asked, refusing) = (AtomicUsize::new(0), Arc::new(Barrier::new(2)));
    let theirs = refusing.clone();
    let around = move |spawn: &mut dyn FnMut()| match asked.fetch_add(1, SeqCst) {
        1 => (0..2).for_each(|_| _ = theirs.wait()),
        _ => spawn(),
    };
    let pool = Pool::builder().max_threads(2).around_spawn(around).build();
    let ((release, _job), (_keep, kept)) = (occupy(&pool), mpsc::channel::<()>());
    let (signal, signalled) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| drop(pool.spawn(|| ())));
        // The thread that is about to be refused fills the cap.
        refusing.wait();
        pool.start_within_cap(move || _ = kept.recv()).unwrap();
        drop(pool.spawn(move || signal.send(())));
        refusing.wait();
    });
    drop(release);
    signalled.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_thread_started_beyond_the_cap_ends_with_its_work_and_one_within_it_stays() {
    let (pool, events) = watched(Pool::builder().max_threads(1).keep_alive(Duration::MAX));
    let (send, ids) = mpsc::channel();
    pool.start_within_cap(move || send.send(thread::current().id()).unwrap()).unwrap();
    assert_eq!(block_on(pool.spawn(|| thread::current().id())).ok(), ids.recv().ok());
    let (_release, _job) = occupy(&pool);
    pool.start(|| ()).unwrap();
    let next = || events.recv_timeout(PATIENCE).unwrap();
    assert_eq!([next(), next(), next()], ["start", "start", "stop"]);
    assert_eq!(pool.threads(), 1);
}

#[test]
fn spare_threads_are_beyond_the_cap_and_later_routines_take_their_turn_among_the_jobs() {
    let pool = Pool::builder().max_threads(1).spare_threads(1).build();
    let ((_keep, kept), (record, order)) = (mpsc::channel::<()>(), mpsc::channel());
    let (release, _job) = occupy(&pool);
    let note = |number: u8| {
        let record = record.clone();
        move || record.send(number).unwrap()
    };
    let first = note(0);
    pool.start_within_cap(move || _ = (first(), kept.recv())).unwrap();
    assert_eq!(order.recv_timeout(PATIENCE), Ok(0));
    drop(pool.spawn(note(1)));
    pool.start_within_cap(note(2)).unwrap();
    let last = pool.spawn(note(3));
    assert_eq!((pool.threads(), pool.queued()), (1, 3));
    drop(release);
    block_on(last).unwrap();
    assert!(order.try_iter().eq(1..=3));
}

#[test]
fn a_wrapper_that_starts_no_thread_is_a_refusal_and_one_that_asks_twice_starts_one() {
    for around in [|_: &mut dyn FnMut()| {}, |_: &mut dyn FnMut()| panic_any(Bomb)] {
        let pool = Pool::builder().around_spawn(around).build();
        assert!(block_on(pool.spawn(|| ())).unwrap_err().to_string().contains("around_spawn"));
    }
    let (pool, events) =
        watched(Pool::builder().around_spawn(|spawn| (0..2).for_each(|_| spawn())));
    block_on(pool.spawn(|| ())).unwrap();
    drop(pool);
    assert_eq!(Vec::from_iter(events), ["start", "stop"]);
}

#[test]
#[cfg_attr(windows, ignore = "Windows starts no thread while a destructor of a thread-local runs")]
fn a_thread_locals_destructor_can_use_the_pool_of_its_thread() {
    struct AtExit(Arc<Pool>, mpsc::Sender<(u8, bool)>);
    impl Drop for AtExit {
        fn drop(&mut self) {
            let answer = rt_task::park::block_on(self.0.spawn(|| 7)).unwrap();
            self.1.send((answer, self.0.join(None))).unwrap();
        }
    }
    thread_local!(static AT_EXIT: RefCell<Option<AtExit>> = const { RefCell::new(None) });
    let pool = Arc::new(Pool::builder().keep_alive(Duration::ZERO).build());
    let (send, results) = mpsc::channel();
    let at_exit = AtExit(pool.clone(), send);
    drop(pool.spawn(|| AT_EXIT.set(Some(at_exit))));
    assert_eq!(results.recv_timeout(PATIENCE), Ok((7, false)));
    assert!(pool.join(None));
}

#[test]
fn an_idle_thread_stays_for_its_keep_alive() {
    let keep_alive = Duration::from_millis(30);
    let (pool, events) = watched(Pool::builder().keep_alive(keep_alive));
    let job_ended = block_on(pool.spawn(Instant::now)).unwrap();
    assert_eq!(events.iter().nth(1), Some("stop"));
    assert!(job_ended.elapsed() >= keep_alive);
}

#[test]
fn on_idle_follows_a_job_that_was_refused_a_thread() {
    let (notify, notified) = mpsc::channel();
    let pool = Pool::builder().around_spawn(|_| {}).on_idle(move || _ = notify.send(())).build();
    assert!(pool.spawn(|| ()).is_finished());
    assert_eq!(notified.try_recv(), Ok(()));
}

#[test]
fn jobs_run_inside_their_wrapper_and_routines_outside_it() {
    thread_local!(static WRAPPED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let around = |jobs: &mut dyn FnMut()| {
        WRAPPED.set(true);
        jobs();
        WRAPPED.set(false);
    };
    // At the cap, the routine is queued among the jobs.
    let pool = Pool::builder().max_threads(1).around_jobs(around).build();
    let ((release, _job), (report, reported)) = (occupy(&pool), mpsc::channel());
    pool.start_within_cap(move || report.send(WRAPPED.get()).unwrap()).unwrap();
    let job = pool.spawn(|| WRAPPED.get());
    drop(release);
    assert!(!reported.recv_timeout(PATIENCE).unwrap());
    assert!(block_on(job).unwrap());

    let pool = Pool::builder().around_jobs(|_| panic!("planted")).build();
    assert_eq!(block_on(pool.spawn(|| 7)).unwrap(), 7);
}
