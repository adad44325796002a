//! Finding the tasks that wait.

use std::future::{pending, poll_fn};
use std::task::Poll;

use rt_task::budget::{self, Wait};
use rt_task::{Member, Ran, Roster, Waiting, yield_now};

use crate::memory::{held, leaks_nothing};
use crate::own_waker;

fn wait_for(wait: Wait) -> impl Future<Output = ()> {
    poll_fn(move |cx| budget::poll_op(cx, wait, |_| Poll::Pending))
}

/// The members that wait, oldest first.
fn waiting(roster: &Roster) -> Vec<(Member, Waiting)> {
    let mut found = Vec::new();
    roster.walk(|member| found.extend(member.waiting().map(|waiting| (member, waiting))));
    found.reverse();
    found
}

#[test]
fn a_walk_meets_each_member_once_though_others_leave_and_join() {
    leaks_nothing(|executor| {
        let handles = Vec::from_iter((0..1000).map(|_| executor.spawn(pending::<()>())));
        executor.run();
        let (mut met, mut doomed) = (Vec::new(), handles.iter().rev().skip(1).step_by(2).skip(20));
        executor.roster.walk(|member| {
            met.push(member.info().id);
            // These are ahead of the walk, and one of them is where it has got to.
            doomed.by_ref().take(1).for_each(|handle| handle.abort());
            executor.spawn(pending::<()>());
            executor.run();
        });
        assert!(met.is_sorted_by(|a, b| a > b) && met[0] == handles[999].id());
        assert!(handles.iter().all(|it| it.is_finished() || met.contains(&it.id())));
        executor.roster.abort_all();
        executor.run();
    });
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
            let describe = |(member, it): (Member, Waiting)| {
                (
                    member.info().id,
                    member.info().site.location().file(),
                    it.first_since,
                    it.waits.main(),
                )
            };
            Vec::from_iter(waiting(&executor.roster).into_iter().map(describe))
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
        assert_eq!(waiting(&executor.roster)[0].1.waits, Wait::Channel.into());
        executor.roster.abort_all();
        executor.run();
    });
}

#[test]
fn a_stand_in_is_aborted_like_a_task_but_told_from_one() {
    leaks_nothing(|executor| {
        let handle = executor.spawn(pending::<()>());
        drop(executor.pop().unwrap().stand_in().run(&executor.roster));
        assert!(waiting(&executor.roster)[0].0.is_stand_in());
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
        let waits = waiting(&executor.roster).into_iter().map(|it| it.1.waits.main());
        assert!(waits.eq([Wait::Blocking, Wait::Other, Wait::Join]));
        executor.roster.abort_all();
        executor.run();
    });
}
