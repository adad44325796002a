// A runtime that is a static variable ends cleanly after `main`, with tasks waiting and running.
#include "check.hpp"

static struct Last {
    ~Last() { CHECK(Tracked::alive == 0); }
} last;

static rt::join_handle<> outlives_the_runtime;
static rt::runtime runtime;

int main() {
    rt::cancellation_token started;
    outlives_the_runtime = runtime.spawn(park(started));
    runtime.spawn([local = Tracked()]() -> rt::task<> {
        for (;;) co_await rt::spawn_blocking([] {});
    });
    started.cancelled().wait();
    CHECK(Tracked::alive == 2);
}
