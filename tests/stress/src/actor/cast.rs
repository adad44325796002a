//! Starting actors.

use std::sync::Arc;
use std::thread;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use tokio::task::{AbortHandle, yield_now};

use super::child::Child;
use super::place::{Body, Place};
use super::{AbortOnDrop, Actor, relay};
use crate::checks::roster;
use crate::plan::{Ingredient, spread};

impl Actor {
    /// Starts an actor in a random place. Its part gives a count, for the scene to check.
    pub fn cast<F>(&mut self, role: &str, part: impl FnOnce(Actor) -> F) -> Child
    where
        F: Future<Output = u64> + Send + 'static,
    {
        let actor = self.offspring(role);
        let (host, place) = (actor.host, actor.place);
        let entry = roster::enrol(format!("{} ({place:?} of runtime {host})", actor.name));
        self.start(host, place, entry, part(actor).boxed())
    }

    /// Starts `count` actors in one role, and tells each its index.
    pub fn cast_many<F>(
        &mut self,
        role: &str,
        count: u64,
        mut part: impl FnMut(Actor, u64) -> F,
    ) -> Vec<Child>
    where
        F: Future<Output = u64> + Send + 'static,
    {
        (0..count).map(|index| self.cast(role, |actor| part(actor, index))).collect()
    }

    /// Chooses how many actors share a role.
    pub fn crowd(&mut self) -> u64 {
        let most = if self.haste < 10 && self.plot.u8(..16) == 0 { 40 } else { 4 };
        self.plot.u64(1..=most)
    }

    /// Chooses whether to make the next call with [`Self::on_thread`], which is too slow for a burst.
    pub fn wants_a_thread(&mut self) -> bool {
        self.has(Ingredient::Threads) && self.whim.u32(..self.haste * 2) == 0
    }

    /// Makes a blocking call on a new thread, which is in no runtime's context.
    pub async fn on_thread<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (sender, result) = oneshot::channel();
        let entry = roster::enrol(format!("{} (its blocking call)", self.name));
        self.stage.spawn_thread(move || drop((sender.send(call()), entry)));
        result.await.unwrap()
    }

    fn offspring(&mut self, role: &str) -> Actor {
        self.children += 1;
        let anywhere = self.plot.usize(..self.stage.hosts.len());
        let host = if self.plot.bool() { self.host } else { anywhere };
        Actor {
            plot: self.plot.fork(),
            whim: self.plot.fork(),
            stage: self.stage.clone(),
            name: format!("{}/{role}.{}", self.name, self.children),
            children: 0,
            host,
            place: Place::choose(&mut self.plot, &self.stage.plan, host, self.place),
            depth: self.depth,
            haste: self.haste,
        }
    }

    fn start(
        &mut self,
        host: usize,
        place: Place,
        entry: Arc<str>,
        mut part: BoxFuture<'static, u64>,
    ) -> Child {
        if self.has(Ingredient::Relays) && self.plot.bool() {
            let detour = self.haste < 10 && self.plot.bool();
            part = relay::relayed(part, detour.then(|| self.stage.outsider.clone())).boxed();
        }
        let listed = Arc::downgrade(&entry);
        let (end, abort) = place.start(&self.stage, host, Body::new(part, entry));
        let doom = abort.filter(|_| self.has(Ingredient::Aborts) && self.plot.u8(..6) == 0);
        let child = Child { end, listed, doomed: doom.is_some() };
        if let Some(victim) = doom {
            self.abort_soon(victim);
        }
        child
    }

    /// Aborts a task now or a little later, from here, from a task or from outside.
    pub fn abort_soon(&mut self, victim: AbortHandle) {
        let (moment, yields) = (self.moment(), spread(&mut self.whim, 5));
        match self.whim.u8(..5) {
            0 => victim.abort(),
            1 | 2 => self.stage.outsider.ask(move || {
                thread::sleep(moment / 4);
                victim.abort();
            }),
            _ => {
                // Even if this task is refused or shut down.
                let victim = AbortOnDrop(victim);
                self.host().handle.spawn(async move {
                    for _ in 0..yields {
                        yield_now().await;
                    }
                    drop(victim);
                });
            }
        }
    }
}
