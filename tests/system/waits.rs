//! Each primitive's wait shows under its own kind, in the dump and in the profile.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::net::{TcpListener, TcpStream, UdpSocket};
use rt::runtime::{Builder, Runtime, TaskState, Wait};
use rt::sync::{
    Barrier, CancellationToken, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast,
    mpsc, oneshot, watch,
};
use rt::task::{JoinSet, TaskTracker, spawn_blocking};
use rt::time::{interval, sleep, timeout};
use rt::trace::Profiler;

use crate::probes::{child_that_reads, socket_pair};

const NEVER: Duration = Duration::from_secs(86_400);
const LOOPBACK: &str = "127.0.0.1:0";

/// Spawns tasks that each wait for ever in one way. Returns their kinds, by the line of their spawn.
fn spawn_waiters(runtime: &Runtime) -> BTreeMap<u32, Wait> {
    let mut kinds = BTreeMap::new();
    macro_rules! waits {
        ($kind:ident: $($body:tt)*) => {
            kinds.insert(line!(), Wait::$kind);
            runtime.spawn(async move { let _ = { $($body)* }; });
        };
    }

    waits!(Lock: let it = Mutex::new(()); let _held = it.lock().await; drop(it.lock().await));
    waits!(Lock: let it = Arc::new(Mutex::new(())); let _held = it.lock().await; it.clone().lock_owned().await);
    waits!(Lock: let it = RwLock::new(()); let _held = it.read().await; drop(it.write().await));
    waits!(Lock: let it = RwLock::new(()); let _held = it.write().await; drop(it.read().await));
    waits!(Lock: Arc::new(Semaphore::new(1)).acquire_many_owned(2).await);
    waits!(Lock: Barrier::new(2).wait().await);
    waits!(Lock: let it = OnceCell::new(); *it.get_or_init(|| async { *it.get_or_init(|| async { 1 }).await }).await);

    waits!(Channel: let (_tx, mut rx) = mpsc::channel::<()>(1); rx.recv().await);
    waits!(Channel: let (_tx, mut rx) = mpsc::channel::<()>(1); rx.recv_many(&mut Vec::new(), 9).await);
    waits!(Channel: let (_tx, mut rx) = mpsc::unbounded_channel::<()>(); rx.recv().await);
    waits!(Channel: let (tx, _rx) = mpsc::channel(1); (tx.send(1).await, tx.send(2).await));
    waits!(Channel: let (tx, _rx) = mpsc::channel(1); (tx.send(1).await, tx.reserve_owned().await));
    waits!(Channel: let (tx, _rx) = mpsc::channel(1); (tx.send(1).await, tx.send_timeout(2, NEVER).await));
    waits!(Channel: let (tx, _rx) = mpsc::channel::<()>(1); tx.closed().await);
    waits!(Channel: let (_tx, rx) = oneshot::channel::<()>(); rx.await);
    waits!(Channel: let (mut tx, _rx) = oneshot::channel::<()>(); tx.closed().await);
    waits!(Channel: let (_tx, mut rx) = broadcast::channel::<()>(1); rx.recv().await);
    waits!(Channel: let (tx, _rx) = broadcast::channel::<()>(1); tx.closed().await);
    waits!(Channel: let (_tx, mut rx) = watch::channel(()); rx.changed().await);
    waits!(Channel: let (tx, _rx) = watch::channel(()); tx.closed().await);
    waits!(Channel: Notify::new().notified().await);
    waits!(Channel: *SetOnce::<u8>::new().wait().await);
    waits!(Channel: CancellationToken::new().cancelled().await);

    waits!(Timer: sleep(NEVER).await);
    waits!(Timer: let mut it = interval(NEVER); (it.tick().await, it.tick().await));

    waits!(Join: rt::spawn(pending::<()>()).await);
    waits!(Join: JoinSet::from_iter([pending::<()>()]).join_next().await);
    waits!(Join: TaskTracker::new().wait().await);

    // The pool's one thread is taken.
    waits!(Blocking: spawn_blocking(|| ()).await);
    waits!(Blocking: rt::fs::metadata(".").await);
    waits!(Blocking: rt::fs::File::from_std(std::fs::File::open(file!()).unwrap()).read_u8().await);

    waits!(Io: TcpListener::bind(LOOPBACK).await.unwrap().accept().await);
    waits!(Io: let it = TcpListener::bind(LOOPBACK).await.unwrap(); TcpStream::connect(it.local_addr().unwrap()).await.unwrap().read_u8().await);
    waits!(Io: UdpSocket::bind(LOOPBACK).await.unwrap().recv_from(&mut [0]).await);
    waits!(Io: let (mut ours, _theirs) = socket_pair(); while ours.write_all(&vec![0; 1 << 24]).await.is_ok() {});
    #[cfg(unix)]
    waits!(Io: let (_tx, mut rx) = rt::net::unix::pipe::pipe().unwrap(); rx.read_u8().await);
    waits!(Io: let (mut ours, _theirs) = rt::io::duplex(1); ours.read_u8().await);
    #[cfg(unix)]
    waits!(Io: rt::signal::unix::signal(rt::signal::unix::SignalKind::user_defined2()).unwrap().recv().await);
    #[cfg(windows)]
    waits!(Io: rt::signal::windows::ctrl_break().unwrap().recv().await);
    waits!(Io: let mut cat = child_that_reads(); let _open = cat.stdin.take(); cat.wait().await);

    waits!(Other: pending::<()>().await);

    // A limit on a wait does not hide what is waited for.
    waits!(Lock: timeout(NEVER, Arc::new(Semaphore::new(0)).acquire_owned()).await);
    waits!(Lock: CancellationToken::new().run_until_cancelled(Arc::new(Semaphore::new(0)).acquire_owned()).await);
    waits!(Timer: let it = CancellationToken::new(); rt::select! { biased; () = sleep(NEVER) => (), () = it.cancelled() => () });
    // Of several, the order of polling does not choose.
    waits!(Channel: let it = Notify::new(); rt::select! { biased; () = sleep(NEVER) => (), () = it.notified() => () });
    waits!(Channel: let it = Notify::new(); rt::select! { biased; () = it.notified() => (), () = sleep(NEVER) => () });
    kinds
}

#[test]
fn each_primitive_waits_under_its_own_kind() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.worker_threads(1).max_blocking_threads(1).build().unwrap();
        let (_release, released) = std::sync::mpsc::channel::<()>();
        runtime.spawn_blocking(move || released.recv());
        let profiler = Profiler::start(runtime.handle());
        let kinds = spawn_waiters(&runtime);

        // A task is spawned in the macro's body, but its site is the macro's call.
        let states = || {
            let dump = runtime.handle().dump();
            let tasks = dump.tasks().iter().filter(|task| task.site.file() == file!());
            // The two that wait on a `Join` spawn their child on the same line, and it waits for nothing.
            let tasks =
                tasks.filter_map(|task| match (task.state, kinds.get(&task.site.line())?) {
                    (TaskState::Waiting(Wait::Other), Wait::Join) => None,
                    (TaskState::Waiting(wait), _) => Some((task.site.line(), wait)),
                    _ => None,
                });
            tasks.collect::<BTreeMap<_, _>>()
        };
        let settle = async {
            while states().len() < kinds.len() {
                sleep(Duration::from_millis(1)).await;
            }
            states()
        };
        let states = runtime.block_on(async { timeout(Duration::from_secs(60), settle).await });
        let wrong = states.unwrap().into_iter().filter(|(line, wait)| kinds[line] != *wait);
        assert_eq!(wrong.collect::<Vec<_>>(), [], "{}", runtime.handle().dump());

        // The one worker has reported the end of every earlier poll once it has run another task.
        runtime.block_on(runtime.spawn(async {})).unwrap();
        let profile = profiler.stop();
        for (&line, &kind) in &kinds {
            let mut sites = profile.sites().iter();
            let site = sites.find(|site| (site.file(), site.line()) == (file!(), line)).unwrap();
            let mut waits = Wait::ALL.to_vec();
            waits.retain(|&it| {
                !site.waiting(it).is_zero() && (it, kind) != (Wait::Other, Wait::Join)
            });
            assert_eq!(waits, [kind], "line {line}\n{profile}");
        }
    }
}
