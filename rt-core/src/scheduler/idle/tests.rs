use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Running,
    Searching,
    /// A worker that was called must still get up.
    Called,
    Sleeping,
}

fn asleep(workers: usize, sleepers: &[usize]) -> Idle {
    let idle = Idle::new(workers);
    for (before, &worker) in sleepers.iter().enumerate() {
        let unneeded = (before + 1 == workers).then_some(sleepers[0]);
        assert_eq!(idle.lie_down(worker, false), unneeded);
    }
    idle
}

/// Follows the alarms as the scheduler does, from the workers that each method returns.
#[test]
fn whatever_workers_do_work_calls_one_and_one_alarm_keeps_watch() {
    use Doing::*;
    const WORKERS: usize = 4;
    let mut random = fastrand::Rng::with_seed(1);
    let (idle, mut doing, mut alarms) = (Idle::new(WORKERS), [Running; WORKERS], [false; WORKERS]);
    let count = |doing: &[Doing], of: &[Doing]| doing.iter().filter(|it| of.contains(it)).count();
    for _ in 0..5000 {
        let worker = random.usize(..WORKERS);
        let searchers = count(&doing, &[Searching, Called]);
        let mut changed = [None; 2];
        match (doing[worker], random.u8(..5)) {
            (_, 0) => {
                let call = idle.call();
                assert_eq!(call.is_some(), searchers == 0 && doing.contains(&Sleeping));
                if let Some(Call { worker, new_watcher }) = call {
                    assert!(std::mem::replace(&mut doing[worker], Called) == Sleeping);
                    changed = [Some(worker), new_watcher];
                }
            }
            (Running | Searching, 1) => {
                doing[worker] = Searching;
                let searchers = count(&doing, &[Searching, Called]);
                assert_eq!(idle.start_searching(worker), searchers as u64);
            }
            (was @ (Running | Searching), 2) => {
                doing[worker] = Running;
                assert_eq!(idle.stop_searching(worker), was == Searching && searchers == 1);
            }
            (Running | Searching, _) => {
                doing[worker] = Sleeping;
                changed = [Some(worker), idle.lie_down(worker, random.bool())];
            }
            (Called, _) => {
                doing[worker] = Searching;
                assert_eq!((idle.duty(worker), idle.get_up(worker)), (Duty::Search, None));
            }
            (Sleeping, 1) => {
                doing[worker] = Running;
                changed = [Some(worker), idle.get_up(worker)];
            }
            (Sleeping, _) => {
                let watches = alarms[worker] && count(&doing, &[Sleeping]) < WORKERS;
                assert_eq!(idle.duty(worker), if watches { Duty::Watch } else { Duty::Sleep });
                changed[0] = Some(worker);
            }
        }
        changed.into_iter().flatten().for_each(|at| alarms[at] = idle.is_watcher(at));

        let sleepers = count(&doing, &[Sleeping]);
        assert_eq!(idle.awake(), (WORKERS - sleepers) as u64);
        let watchers: Vec<_> = (0..WORKERS).filter(|&at| alarms[at]).collect();
        assert!(watchers.iter().all(|&at| doing[at] == Sleeping && idle.is_watcher(at)));
        assert!(watchers.len() == sleepers.min(1) || sleepers == WORKERS && watchers.is_empty());
    }
}

#[test]
fn the_last_to_lie_down_is_called_first_and_the_watcher_last() {
    let idle = asleep(4, &[1, 2, 3]);
    let next = || {
        let call = idle.call().unwrap();
        assert!(idle.stop_searching(call.worker));
        (call.worker, call.new_watcher)
    };
    assert_eq!([next(), next(), next()], [(3, None), (2, None), (1, None)]);
}

#[test]
fn the_last_worker_to_lie_down_ends_the_watch_or_leaves_that_to_the_next_round() {
    assert_eq!(asleep(2, &[1]).lie_down(0, true), Some(1));
    let idle = asleep(2, &[1, 0]);
    assert_eq!((idle.duty(0), idle.is_watcher(1)), (Duty::Sleep, true));
    assert_eq!((idle.duty(1), idle.is_watcher(1)), (Duty::Sleep, false));
}
