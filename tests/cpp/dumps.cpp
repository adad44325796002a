// What a dump says of tasks that nobody has named. Every build of the tests has debug info.
#include "check.hpp"

// The first dump that has all of `parts`.
static std::string dump_with(rt::runtime &runtime, std::vector<std::string> parts) {
    for (int tries = 0;; tries++) {
        runtime.block_on([tries]() -> rt::task<> { co_await rt::sleep_for(1ms * (tries + 1)); });
        std::string dump = runtime.dump();
        std::size_t found = 0;
        for (auto &part : parts) found += dump.find(part) != dump.npos;
        if (found == parts.size()) return dump;
        if (tries == 100) std::fputs(dump.c_str(), stderr);
        CHECK(tries < 100);
    }
}

namespace shop {

static rt::task<> checkout(int) { co_await never(); }
static rt::task<> restock() { co_await never(); }
static rt::task<> audit() { co_await never(); }
static rt::task<> refund() { co_await never(); }

struct till {
    rt::task<> open() { co_await never(); }
};

[[gnu::noinline]] static void read_order() {
    never().wait();
    CHECK(!"it is cancelled");
}

static void take_orders() {
    Tracked local;
    read_order();
}

static rt::task<> transfer(rt::mutex &from, rt::mutex &to, std::atomic<int> &holding) {
    auto first = co_await from.lock();
    for (holding++; holding < 2;) co_await rt::yield();
    auto second = co_await to.lock();
}

} // namespace shop

static void every_kind_of_spawn_goes_by_its_function(rt::runtime &runtime) {
    runtime.spawn(shop::checkout(1));
    runtime.spawn(shop::restock);
    runtime.spawn([]() -> rt::task<> { co_await never(); });
    int lambda_line = __LINE__ - 1;
    runtime.spawn([]() -> rt::task<> {
        rt::task_set<> set;
        set.spawn(shop::audit());
        co_await rt::with_scope([](rt::scope &scope) -> rt::task<> { co_return scope.spawn(shop::refund); });
    });
    runtime.spawn(&shop::till::open, shop::till());
    runtime.spawn(never());
    runtime.spawn_fiber(shop::take_orders);
    std::string dump = dump_with(
        runtime, {"checkout (tests/cpp/dumps.cpp:", "restock (", "audit (", "refund (", "open (", "× rt::timer waiting",
                  "(tests/cpp/dumps.cpp:" + std::to_string(lambda_line) + ") waiting: timer", "take_orders (",
                  "read_order at tests/cpp/dumps.cpp:", "take_orders at tests/cpp/dumps.cpp:"});
    CHECK(dump.find("detail") == dump.npos && dump.find("std::") == dump.npos);
}

static void a_deadlock_of_coroutines_is_stated(rt::runtime &runtime) {
    rt::mutex left, right;
    std::atomic<int> holding = 0;
    auto one = runtime.spawn(shop::transfer(left, right, holding));
    auto other = runtime.spawn(shop::transfer(right, left, holding));
    dump_with(runtime, {"deadlock", "transfer (", "held by task "});
    CHECK(runtime.shutdown_for(60s));
}

int main() {
    run_test("every_kind_of_spawn_goes_by_its_function", every_kind_of_spawn_goes_by_its_function);
    run_test("a_deadlock_of_coroutines_is_stated", a_deadlock_of_coroutines_is_stated);
}
