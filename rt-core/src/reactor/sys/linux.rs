//! The wait set on Linux: an eventfd, a timerfd and the pollers' epolls, inside one more epoll.
//!
//! Several threads can wait in an epoll, and each event wakes only the one that came last. So a
//! worker can leave to run a task while another goes on waiting, and neither wakes the other. A
//! runtime with one worker has no use for that, unless another event loop watches it. It saves
//! opening the outer epoll by using `poll` for its first few waits.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rt_task::clock::{self, Nanos};

use super::poll::{checked, found, readable};
use super::selector::Selector;
use crate::reactor::{EventLimits, PollerSet};

pub(in crate::reactor) const MAX_POLLERS: usize = PollerSet::BITS as usize;

/// How many workers wait here: one to take an event, and one to go on waiting, and to rescue the
/// first if it gets stuck.
pub(crate) const LISTENERS: u64 = 2;

/// How many waits use `poll`. Its extra cost over this many waits is about that of opening an
/// epoll.
const POLLS: u32 = 4;

/// The key of the bell and the alarm. Each ring or expiry is an edge, so neither is ever read.
const EDGE: (u64, libc::c_int) = (0, libc::EPOLLET);

pub(in crate::reactor) struct WaitSet {
    bell: File,
    alarm: OwnedFd,
    epoll: OnceLock<OwnedFd>,
    has_siblings: bool,
    limits: EventLimits,
    polls: AtomicU32,
    /// Each poller's descriptor, or -1. The lock also covers the opening of `epoll`.
    pollers: Mutex<[RawFd; MAX_POLLERS]>,
}

/// # Safety
/// `result` is that of a call that makes a descriptor.
unsafe fn opened(result: libc::c_int) -> io::Result<OwnedFd> {
    // SAFETY: the descriptor is new, and so is ours.
    checked(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })
}

fn control(epoll: &OwnedFd, op: libc::c_int, fd: RawFd, how: (u64, libc::c_int)) -> io::Result<()> {
    let mut event =
        libc::epoll_event { events: (libc::EPOLLIN | how.1).cast_unsigned(), u64: how.0 };
    // SAFETY: the call only reads `event`.
    checked(unsafe { libc::epoll_ctl(epoll.as_raw_fd(), op, fd, &raw mut event) }).map(drop)
}

impl WaitSet {
    pub(in crate::reactor) fn new(workers: usize, limits: EventLimits) -> io::Result<Self> {
        let flags = libc::O_NONBLOCK | libc::O_CLOEXEC;
        // SAFETY: both calls make descriptors, and take no pointers.
        let (bell, alarm) = unsafe {
            let bell = opened(libc::eventfd(0, flags))?;
            (bell.into(), opened(libc::timerfd_create(libc::CLOCK_MONOTONIC, flags))?)
        };
        let (epoll, pollers) = (OnceLock::new(), Mutex::new([-1; MAX_POLLERS]));
        let set = Self { bell, alarm, epoll, has_siblings: workers > 1, limits, polls: 0.into(), pollers };
        if set.has_siblings {
            set.epoll()?;
        }
        Ok(set)
    }

    /// The key of a poller. If a second worker could be woken for it, it is reported once and then not
    /// until it is armed again.
    fn key(&self, poller: usize) -> (u64, libc::c_int) {
        (1 << poller, if self.has_siblings { libc::EPOLLONESHOT } else { 0 })
    }

    fn epoll(&self) -> io::Result<&OwnedFd> {
        let pollers = self.pollers.lock();
        if let Some(epoll) = self.epoll.get() {
            return Ok(epoll);
        }
        // SAFETY: the call makes a descriptor, and takes no pointers.
        let epoll = unsafe { opened(libc::epoll_create1(libc::EPOLL_CLOEXEC))? };
        control(&epoll, libc::EPOLL_CTL_ADD, self.bell.as_raw_fd(), EDGE)?;
        control(&epoll, libc::EPOLL_CTL_ADD, self.alarm.as_raw_fd(), EDGE)?;
        for (poller, &fd) in pollers.iter().enumerate().filter(|(_, fd)| **fd >= 0) {
            control(&epoll, libc::EPOLL_CTL_ADD, fd, self.key(poller))?;
        }
        Ok(self.epoll.get_or_init(|| epoll))
    }

    /// A descriptor that is readable when a wait would end.
    pub(in crate::reactor) fn descriptor(&self) -> io::Result<OwnedFd> {
        self.epoll()?.try_clone()
    }

    /// Opens a selector whose events end a wait. It must stay open for as long as anyone waits.
    pub(in crate::reactor) fn open_selector(
        &self,
        poller: usize,
        has_listeners: bool,
    ) -> io::Result<Selector> {
        let selector = Selector::new(self.limits)?;
        let fd = selector.registry().as_raw_fd();
        let mut pollers = self.pollers.lock();
        match self.epoll.get() {
            Some(epoll) => control(epoll, libc::EPOLL_CTL_ADD, fd, self.key(poller))?,
            None if has_listeners => self.ring(),
            None => {}
        }
        pollers[poller] = fd;
        Ok(selector)
    }

    /// Lets a poller that ended a wait end another.
    pub(in crate::reactor) fn arm(&self, poller: usize) {
        if let Some(epoll) = self.epoll.get().filter(|_| self.has_siblings) {
            let fd = self.pollers.lock()[poller];
            control(epoll, libc::EPOLL_CTL_MOD, fd, self.key(poller))
                .expect("could not arm a poller");
        }
    }

    /// Ends one wait, or else the next.
    pub(in crate::reactor) fn ring(&self) {
        (&self.bell).write_all(&1_u64.to_ne_bytes()).expect("could not wake a worker");
    }

    /// Ends one wait at `time`, in place of any earlier setting. It wakes no thread now.
    pub(in crate::reactor) fn set_alarm(&self, time: Option<Nanos>) {
        const SECOND: Nanos = 1_000_000_000;
        // Zero would disarm the timer.
        let left = time.map_or(0, |time| time.saturating_sub(clock::exact()).max(1));
        // SAFETY: all zeroes is a valid `itimerspec`, and the call only reads it.
        let result = unsafe {
            let mut setting: libc::itimerspec = std::mem::zeroed();
            setting.it_value.tv_sec = (left / SECOND).min(i32::MAX as Nanos) as _;
            setting.it_value.tv_nsec = (left % SECOND) as _;
            libc::timerfd_settime(self.alarm.as_raw_fd(), 0, &setting, std::ptr::null_mut())
        };
        checked(result).expect("could not set a timerfd");
    }

    /// Takes what has happened, waiting for something if `block` is set. Returns the pollers that
    /// have events.
    pub(in crate::reactor) fn wait(&self, block: bool) -> PollerSet {
        let millis = if block { -1 } else { 0 };
        let Some(epoll) = self.epoll.get() else {
            let poller = self.pollers.lock()[0];
            let [rung, _, events] =
                readable([self.bell.as_raw_fd(), self.alarm.as_raw_fd(), poller], millis);
            if rung {
                _ = (&self.bell).read(&mut [0; 8]);
            }
            if self.polls.fetch_add(1, Relaxed) == POLLS - 1 {
                // If the OS refuses it, `poll` still works.
                _ = self.epoll();
            }
            return events.into();
        };
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; MAX_POLLERS + 2];
        // SAFETY: the call writes no more events than it is told there is room for.
        let count = found(unsafe {
            libc::epoll_wait(epoll.as_raw_fd(), events.as_mut_ptr(), events.len() as _, millis)
        });
        events[..count].iter().fold(0, |pollers, event| pollers | event.u64 as PollerSet)
    }
}
