//! `EventLoop` and `LocalEventLoop`.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::event_loop::EventLoop;
use tokio::runtime::{Builder, LocalOptions, UnhandledPanic};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::probes::*;

const ZERO: Option<Duration> = Some(Duration::ZERO);
const HOUR: Duration = Duration::from_secs(3600);

fn event_loop() -> EventLoop {
    Builder::new_current_thread().enable_all().build_event_loop().unwrap()
}

fn settle(events: &mut EventLoop) {
    wait_until(|| events.tick(64) == 0 && events.next_sleep() != ZERO);
}

#[cfg(unix)]
fn is_readable(events: &EventLoop, patience: Duration) -> bool {
    let fd = events.event_fd().unwrap();
    let mut entry = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: the call writes only to the one entry that it is given.
    unsafe { libc::poll(&raw mut entry, 1, patience.as_millis() as i32) == 1 }
}

#[test]
fn a_tick_makes_no_more_polls_than_it_may_and_next_sleep_tells_of_the_rest() {
    let mut events = event_loop();
    assert_eq!((events.tick(64), events.next_sleep()), (0, None));
    let tasks = [(); 5].map(|()| events.handle().spawn(async {}));
    for (most, polls) in [(0, 0), (2, 2), (usize::MAX, 3)] {
        assert_eq!((events.next_sleep(), events.tick(most)), (ZERO, polls));
    }
    assert!(tasks.iter().all(|task| task.is_finished()) && events.next_sleep().is_none());
}

#[test]
fn next_sleep_ends_by_the_next_timer() {
    let mut events = event_loop();
    let long = events.handle().spawn(async { sleep(HOUR).await });
    settle(&mut events);
    assert!((HOUR / 100..=HOUR + PATIENCE).contains(&events.next_sleep().unwrap()));
    let short = events.handle().spawn(async { sleep(Duration::from_millis(5)).await });
    while !short.is_finished() {
        thread::sleep(events.next_sleep().filter(|&time| time < PATIENCE).unwrap());
        events.tick(64);
    }
    long.abort();
    settle(&mut events);
    assert_eq!(events.next_sleep(), None);
}

#[test]
fn a_spawn_a_wake_and_an_unpark_each_signal_an_idle_loop() {
    let (signal, signals) = mpsc::channel();
    let mut builder = Builder::new_current_thread();
    builder.enable_all().on_work_available(move || _ = signal.send(()));
    assert!(panics(|| builder.build()));
    let mut events = builder.build_event_loop().unwrap();
    let ((sender, receiver), handle) = (oneshot::channel(), events.handle().clone());
    let unparker = events.unparker();
    let causes: [Box<dyn FnOnce() + Send>; 3] = [
        Box::new(move || drop(handle.spawn(receiver))),
        Box::new(move || sender.send(()).unwrap()),
        Box::new(move || unparker.unpark()),
    ];
    for cause in causes {
        settle(&mut events);
        signals.try_iter().count();
        #[cfg(unix)]
        assert!(!is_readable(&events, Duration::ZERO));
        thread::spawn(cause).join().unwrap();
        assert!(signals.try_recv().is_ok());
        #[cfg(unix)]
        assert!(is_readable(&events, PATIENCE));
        assert_eq!(events.next_sleep(), ZERO);
    }
}

#[test]
#[cfg(unix)]
fn a_socket_makes_the_descriptor_readable() {
    let mut events = event_loop();
    let (ours, theirs) = std::os::unix::net::UnixDatagram::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    let task = events
        .handle()
        .spawn(async { tokio::net::UnixDatagram::from_std(ours)?.recv(&mut [0]).await });
    settle(&mut events);
    theirs.send(b"x").unwrap();
    assert!(is_readable(&events, PATIENCE));
    assert!(events.tick(64) == 1 && task.is_finished());
}

#[test]
fn a_park_runs_no_task_and_ends_for_work_a_timer_an_unpark_or_its_timeout() {
    let mut events = event_loop();
    let task = events.handle().spawn(async { sleep(Duration::from_millis(2)).await });
    events.park(None);
    assert_eq!(events.tick(1), 1);
    while !task.is_finished() {
        events.park_and_tick(None, 64);
    }
    events.unparker().unpark();
    events.park(None);
    let unparker = events.unparker();
    thread::scope(|scope| (scope.spawn(|| unparker.unpark()), events.park(None)).1);

    let (start, mut parks) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(20) {
        events.park(Some(Duration::from_millis(10)));
        parks += 1;
    }
    assert!(parks < 10, "{parks}");
}

#[test]
fn a_paused_clock_jumps_when_there_is_no_work() {
    let mut builder = Builder::new_current_thread();
    let mut events = builder.enable_all().start_paused(true).build_event_loop().unwrap();
    let task = events.handle().spawn(async { sleep(HOUR).await });
    wait_until(|| (events.tick(64), task.is_finished()).1);
}

#[test]
fn a_local_loop_runs_what_tick_with_wakes_in_the_same_turn() {
    let (signal, signals) = mpsc::channel();
    let mut builder = Builder::new_current_thread();
    builder.on_work_available(move || _ = signal.send(()));
    let mut events = builder.build_local_event_loop(LocalOptions::default()).unwrap();
    let (seen, (sender, receiver)) = (Rc::new(Cell::new(0)), oneshot::channel());
    let theirs = Rc::clone(&seen);
    events.spawn_local(async move { theirs.set(receiver.await.unwrap()) });
    events.tick(64);
    signals.try_iter().count();
    assert_eq!(events.tick_with(64, || sender.send(42)), (1, Ok(())));
    assert_eq!((seen.get(), signals.try_iter().count()), (42, 0));

    assert!(panics(|| events.tick_with(64, || {
        tokio::spawn(async {});
        panic!("on purpose")
    })));
    assert_eq!((events.next_sleep(), events.tick(64)), (ZERO, 1));
}

#[test]
fn misuse_and_an_unhandled_panic_panic_and_a_drop_ends_the_tasks() {
    assert!(panics(|| Builder::new_multi_thread().build_event_loop()));
    let (mut events, held) = (event_loop(), Arc::new(()));
    assert!(panics(|| current_thread().block_on(async { events.tick(1) })));
    events.handle().spawn(hold(Arc::clone(&held)));
    assert_eq!(events.tick(1), 1);
    drop(events);
    assert_eq!(Arc::strong_count(&held), 1);

    let mut builder = Builder::new_current_thread();
    builder.unhandled_panic(UnhandledPanic::ShutdownRuntime);
    let mut events = builder.build_event_loop().unwrap();
    events.handle().spawn(async { panic!("on purpose") });
    assert!(panics(|| settle(&mut events)) && panics(|| events.tick(64)));
}
