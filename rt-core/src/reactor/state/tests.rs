use super::*;

const READ: Direction = Direction::Read;
const WRITE: Direction = Direction::Write;

fn after(events: &[Ready]) -> State {
    let state = State::new(false, Ready::EMPTY);
    events.iter().for_each(|&ready| state.record(ready, &mut Vec::new()));
    state
}

fn every_ready() -> impl Iterator<Item = Ready> + Clone {
    (0..=Ready::ALL.0).map(Ready)
}

/// Each condition, and the states that meet it.
fn conditions() -> [(Condition, Ready); 5] {
    let reads = Ready::READABLE | Ready::READ_CLOSED;
    let writes = Ready::WRITABLE | Ready::WRITE_CLOSED;
    [
        (READ.into(), reads),
        (WRITE.into(), writes),
        (Interest::READABLE.into(), reads),
        (Interest::WRITABLE.into(), writes),
        (Interest::ERROR.into(), Ready::ERROR),
    ]
}

#[test]
fn a_report_holds_what_was_asked_about_and_clearing_it_forgets_only_that() {
    let everything = Condition { met_by: u8::MAX };
    for ready in every_ready() {
        for (condition, met_by) in conditions() {
            for keep in [Ready::EMPTY, Ready::READABLE | Ready::ERROR] {
                let state = after(&[ready, ready]);
                let report = state.report(condition);
                assert_eq!((report.asked(), report.ready()), (met_by, ready & met_by));
                assert_eq!(report.is_met(), !(ready & met_by).is_empty());
                assert_eq!(report.without(keep).ready(), (ready & met_by) - keep);
                let widened = (ready - met_by).is_error().then(|| report.ready() | Ready::ERROR);
                assert_eq!(report.with_unasked_error().map(Report::ready), widened);
                let early = ready & (Ready::READ_CLOSED | Ready::ERROR | Ready::PRIORITY);
                assert_eq!(report.reads_stop_early(), !early.is_empty());
                assert!(!report.is_shut_down());

                // A second task that blocked on the same report changes nothing more.
                for _ in 0..2 {
                    state.clear(report, keep);
                    assert_eq!(state.report(everything).ready(), ready - (met_by - keep));
                }
            }
        }
    }
}

#[test]
fn short_reads_stay_distrusted_once_they_have_been_or_an_end_was_reported() {
    let (ended, told) = (after(&[Ready::READ_CLOSED]), State::new(false, Ready::READABLE));
    assert!(!told.report(READ.into()).reads_stop_early());
    (0..2).for_each(|_| told.distrust_short_reads());
    for state in [ended, told] {
        let report = state.report(READ.into());
        state.clear(report, Ready::EMPTY);
        let after = state.report(READ.into());
        assert!(report.is_met() && !after.is_met() && after.reads_stop_early());
    }
}

#[test]
fn an_event_since_the_report_survives_the_clearing() {
    for earlier in 1..5 {
        let state = after(&vec![Ready::READABLE; earlier]);
        let report = state.report(READ.into());
        state.record(Ready::READABLE, &mut Vec::new());
        state.clear(report, Ready::EMPTY);
        assert!(state.report(READ.into()).is_met());
    }
}

#[test]
fn only_a_system_call_on_a_hopeful_descriptor_is_tried_before_an_event() {
    let state = State::new(true, Ready::EMPTY);
    let met = |condition: Condition| state.report(condition).is_met();
    assert!(!met(Interest::READABLE.into()) && !met(Interest::WRITABLE.into()));
    let [read, write] = [READ, WRITE].map(|direction| state.report(direction.into()));
    assert!(read.is_met() && write.is_met() && read.ready().is_empty());
    state.clear(read, Ready::EMPTY);
    assert!(!met(READ.into()) && met(WRITE.into()));
    state.clear(write, Ready::EMPTY);
    assert!(!met(WRITE.into()));
}

#[test]
fn writing_is_watched_unless_it_is_known_to_be_possible_or_is_all_there_is() {
    let both = Interest::READABLE | Interest::WRITABLE;
    assert_eq!(after(&[Ready::READABLE]).still_to_watch(both), both);
    let writable = after(&[Ready::WRITABLE]);
    assert_eq!(writable.still_to_watch(both), Interest::READABLE);
    assert_eq!(writable.still_to_watch(Interest::WRITABLE), Interest::WRITABLE);
}

#[test]
fn an_event_wakes_those_who_wait_for_it_and_shutdown_wakes_the_rest() {
    let (state, mut wakers) = (after(&[]), Vec::new());
    let wait = |direction: Direction, key: &mut WaiterKey| {
        state.wait(direction.into(), key, Waker::noop())
    };
    let shared = |direction: Direction| Condition::from(direction).shared_key();
    assert!(wait(READ, &mut shared(READ)));
    assert!(wait(WRITE, &mut shared(WRITE)));
    let mut cancelled = WaiterKey::NONE;
    assert!(wait(READ, &mut cancelled));
    state.cancel(cancelled);

    state.record(Ready::READABLE, &mut wakers);
    assert_eq!((wakers.len(), wait(READ, &mut shared(READ))), (1, false));
    state.shut_down(&mut wakers);
    assert_eq!((wakers.len(), wait(WRITE, &mut shared(WRITE))), (2, false));
    assert!(state.report(WRITE.into()).is_shut_down());
}
