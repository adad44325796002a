//! Finding the tasks that wait.

use std::future::{pending, poll_fn};
use std::task::Poll;

use rt_task::budget::{self, Wait};
use rt_task::{Ran, Roster, yield_now};

use crate::memory::{held, leaks_nothing};
use crate::own_waker;

fn wait_for(wait: Wait) -> impl Future<Output = ()> {
    poll_fn(move |cx| budget::poll_op(cx, wait, |_| Poll::Pending))
}

#[test]
fn a_roster_tells_who_waits_for_what_and_since_when() {
    leaks_nothing(|executor| {
        let mut expected = Vec::new();
        let handles = Wait::ALL.map(|wait| {
            let since = 10 + wait as u32;
            executor.roster.set_clock(since);
            let handle = executor.spawn(wait_for(wait));
            let ran = executor.pop().unwrap().run(&executor.roster);
            assert!(matches!(ran, Ran::Waiting(reported) if reported == wait.into()));
            expected.push((handle.id(), file!(), since, wait));
            handle
        });
        let listed = || {
            let waiting = executor.roster.waiting().into_iter();
            Vec::from_iter(
                waiting.map(|it| (it.info.id, it.info.site.file(), it.since, it.waits.main())),
            )
        };
        assert_eq!(listed(), expected);

        handles[3].abort();
        expected.remove(3);
        assert_eq!(listed(), expected, "a queued task does not wait");
        executor.roster.abort_all();
        assert!(!executor.roster.is_empty());
        assert_eq!(executor.run(), handles.len());
        assert!(executor.roster.is_empty());
        assert!(handles.into_iter().all(|mut it| it.try_join().unwrap().is_err()));
    });
}

#[test]
fn a_task_stays_in_the_roster_of_its_first_wait_which_reports_its_latest() {
    leaks_nothing(|executor| {
        let (second, (send, receive)) = (Roster::new(), std::sync::mpsc::channel());
        executor.spawn(async move {
            yield_now().await;
            send.send(own_waker().await).unwrap();
            let mut waits = [Wait::Io, Wait::Channel].into_iter();
            poll_fn(|cx| budget::poll_op(cx, waits.next().unwrap(), |_| Poll::<()>::Pending)).await;
        });
        let Ran::Again { task, .. } = executor.pop().unwrap().run(&second) else { panic!() };
        drop(task.run(&executor.roster));
        receive.try_recv().unwrap().wake();
        drop(executor.pop().unwrap().run(&second));
        assert!(second.is_empty());
        assert_eq!(executor.roster.waiting()[0].waits, Wait::Channel.into());
        executor.roster.abort_all();
        executor.run();
    });
}

#[test]
fn a_stand_in_is_aborted_but_not_reported() {
    leaks_nothing(|executor| {
        let handle = executor.spawn(pending::<()>());
        drop(executor.pop().unwrap().stand_in().run(&executor.roster));
        assert!(executor.roster.waiting().is_empty());
        executor.roster.abort_all();
        executor.run();
        assert!(handle.is_finished());
    });
}

#[test]
fn a_dropped_roster_lasts_until_its_last_task_ends() {
    leaks_nothing(|executor| {
        let roster = Roster::new();
        let handles = [(); 2].map(|()| executor.spawn(pending::<()>()));
        (0..2).for_each(|_| drop(executor.pop().unwrap().run(&roster)));
        let before = held();
        drop(roster);
        for handle in &handles {
            assert_eq!(held(), before);
            handle.abort();
            executor.run();
        }
        assert!(held() < before);
    });
}

#[test]
fn a_wait_for_a_job_is_told_from_a_wait_for_a_task() {
    leaks_nothing(|executor| {
        let (_job, of_job) = rt_task::job(|| ());
        executor.spawn(of_job);
        executor.spawn(executor.spawn(pending::<()>()));
        executor.run();
        let waits = executor.roster.waiting().into_iter().map(|it| it.waits.main());
        assert!(waits.eq([Wait::Blocking, Wait::Other, Wait::Join]));
        executor.roster.abort_all();
        executor.run();
    });
}
