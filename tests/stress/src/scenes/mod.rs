//! Small casts of actors that share one primitive, and what must hold when they are done.
//!
//! No primitive is shared between scenes, so an actor can play a whole scene while it holds a lock
//! of another, and no cycle can form.

mod broadcast;
mod bytes;
mod cancellation;
mod crush;
mod files;
mod local;
mod locks;
mod meetings;
mod mpsc;
mod oneshot;
mod semaphore;
mod sockets;
mod tasks;
mod timers;
mod watch;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::actor::Actor;
use crate::plan::spread;

type Scene = fn(Actor) -> BoxFuture<'static, ()>;

macro_rules! scenes {
    ($($scene:path),* $(,)?) => { &[$((stringify!($scene), |actor| $scene(actor).boxed())),*] };
}

const SCENES: &[(&str, Scene)] = scenes![
    broadcast::fan_out,
    cancellation::tokens,
    cancellation::tracker,
    crush::channel,
    crush::permits,
    crush::waker,
    files::write_and_read,
    local::set,
    locks::mutex,
    locks::rwlock,
    meetings::barrier,
    meetings::baton,
    meetings::once,
    meetings::waves,
    mpsc::bounded,
    mpsc::ping_pong,
    mpsc::unbounded,
    oneshot::races,
    semaphore::permits,
    sockets::datagrams,
    sockets::echo,
    tasks::jobs,
    tasks::join_set,
    tasks::tree,
    timers::deadlines,
    watch::latest,
];

/// A whole program: a few scenes at once.
pub async fn play(mut me: Actor) -> u64 {
    let count = spread(&mut me.plot, 3) as u64;
    let scenes = me.cast_many("scene", count, |actor, _| any(actor));
    me.join_all(scenes).await;
    0
}

pub async fn any(mut me: Actor) -> u64 {
    let (name, scene) = *me.plot.choice(SCENES).unwrap();
    let scene = me.cast(name, |actor| scene(actor).map(|()| 0));
    me.join(scene).await;
    0
}
