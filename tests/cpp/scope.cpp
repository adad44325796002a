// No child outlives its scope, however that ends.
#include "check.hpp"

static rt::task<> children_borrow_and_are_joined() {
    std::vector<int> squares(300);
    int late = 0, blocked = 0;
    int value = co_await rt::with_scope([&](rt::scope &scope) -> rt::task<int> {
        for (int i = 0; i < 300; i++) {
            scope.spawn([&, i]() -> rt::task<> {
                co_await rt::yield();
                squares[i] = i * i;
                if (i == 0) scope.spawn([&] { late = 1; });
            });
        }
        co_await rt::yield();
        scope.spawn_blocking([&](int number) { blocked = number; }, 2);
        co_return 7;
    });
    CHECK(value == 7 && late == 1 && blocked == 2);
    for (int i = 0; i < 300; i++) CHECK(squares[i] == i * i);

    auto empty = rt::with_scope([](auto &) {});
    co_await empty;
    CHECK_THROWS(co_await empty, rt::error, e.status() == RT_E_INVALID)
}

static rt::task<> aborted_children_are_no_failure() {
    rt::cancellation_token started;
    co_await rt::with_scope([&](rt::scope &scope) -> rt::task<> {
        scope.spawn(park(started));
        co_await started.cancelled();
        scope.abort_all();
    });
    CHECK(Tracked::alive == 0);
}

struct Signals {
    rt::semaphore started{0};
    rt::cancellation_token open, child_throws, body_throws;
    rt::task<> all_started() { (co_await started.acquire(4)).forget(); }
};

// Reads what it borrows as it is destroyed.
struct Borrower {
    ~Borrower() { CHECK(lent == 1); }
    const Tracked &lent;
};

// Has a child that waits, one that is always ready, a job, and a nested scope that awaits a job.
static rt::task<> family(Signals &signals) {
    Tracked lent(1);
    auto job = [&] {
        Borrower borrower{lent};
        signals.started.add_permits(1);
        signals.open.cancelled().wait();
    };
    co_await rt::with_scope([&](rt::scope &scope) -> rt::task<> {
        scope.spawn([&]() -> rt::task<> {
            Borrower borrower{lent};
            signals.started.add_permits(1);
            co_await signals.child_throws.cancelled();
            throw 1;
        });
        scope.spawn([&]() -> rt::task<> {
            Borrower borrower{lent};
            for (signals.started.add_permits(1); lent == 1;) co_await rt::yield();
        });
        scope.spawn_blocking(job);
        scope.spawn(rt::with_scope([&](rt::scope &inner) {
            inner.spawn([&]() -> rt::task<> { co_await rt::spawn_blocking(job); });
        }));
        co_await signals.body_throws.cancelled();
        throw 2;
    });
}

enum class End { abort, child_throws, body_throws, shutdown };

template <End end> static void the_scope_waits(rt::runtime &runtime) {
    Signals signals;
    auto task = runtime.spawn(family(signals));
    runtime.block_on(signals.all_started());
    if (end == End::abort) task.abort();
    if (end == End::child_throws) signals.child_throws.cancel();
    if (end == End::body_throws) signals.body_throws.cancel();
    if (end == End::shutdown) CHECK(!runtime.shutdown_for(5ms));
    CHECK(!task.join_for(5ms) && Tracked::alive == 1);
    signals.open.cancel();
    if (end == End::abort || end == End::shutdown) CHECK_THROWS(task.join(), rt::cancelled, Tracked::alive == 0)
    else CHECK_THROWS(task.join(), int, e == (end == End::child_throws ? 1 : 2) && Tracked::alive == 0)
}

static rt::task<> a_scope_that_loses_is_waited_for() {
    Signals signals;
    auto any = rt::when_any(family(signals), signals.all_started());
    CHECK(!co_await rt::timeout(5ms, any));
    signals.open.cancel();
    CHECK((co_await any).index() == 1);
}

// On one thread, this would deadlock if the destructor needed the children to be scheduled.
static rt::task<> a_destructor_stops_the_children() {
    Signals signals;
    signals.open.cancel();
    {
        auto named = family(signals);
        co_await rt::when_any(named, signals.all_started());
    }
    CHECK(Tracked::alive == 0);
}

static void aborts_race_with_the_start(rt::runtime &runtime) {
    for (int round = 0; round < 200; round++) {
        Signals signals;
        signals.open.cancel();
        auto task = runtime.spawn(family(signals));
        runtime.block_on(signals.started.acquire(round % 5)).forget();
        if (round % 3 == 0) signals.child_throws.cancel();
        task.abort();
        try {
            task.join();
        } catch (const rt::cancelled &) {
        } catch (int) {
        }
        CHECK(Tracked::alive == 0);
    }
}

static std::atomic<int> reported;

static rt::task<> a_second_exception_is_reported() {
    rt::semaphore started(0);
    rt::cancellation_token go;
    reported = 0;
    auto both = rt::with_scope([&](rt::scope &scope) -> rt::task<> {
        for (int i = 0; i < 2; i++) {
            scope.spawn_blocking([&] {
                started.add_permits(1);
                go.cancelled().wait();
                throw 3;
            });
        }
        auto permits = co_await started.acquire(2);
        go.cancel();
    });
    CHECK_THROWS(co_await both, int, e == 3 && reported == 1)
}

int main() {
    rt::set_unhandled_exception_handler([](std::exception_ptr) { reported++; });
    RUN(children_borrow_and_are_joined);
    RUN(aborted_children_are_no_failure);
    RUN(the_scope_waits<End::abort>);
    RUN(the_scope_waits<End::child_throws>);
    RUN(the_scope_waits<End::body_throws>);
    RUN(the_scope_waits<End::shutdown>);
    RUN(a_scope_that_loses_is_waited_for);
    RUN(a_destructor_stops_the_children);
    RUN(aborts_race_with_the_start);
    RUN(a_second_exception_is_reported);
}
