// A million co_awaits, nested or in a row, on a stack with less than a byte for each.
#include "check.hpp"

constexpr int million = 1'000'000;

static rt::task<int> descend(int depth, rt::task<int> (*bottom)()) {
    if (depth == 0) co_return co_await bottom();
    co_return co_await descend(depth - 1, bottom) + 1;
}

static rt::task<int> one() { co_return 1; }

static rt::task<int> in_a_row() {
    int total = 0;
    while (total < million) total += co_await one();
    co_return total;
}

static rt::task<int> wait_a_little() {
    co_await rt::sleep_for(1ms);
    co_return 0;
}

static rt::task<int> wait_for_ever() {
    Tracked local;
    co_await never();
    co_return 0;
}

static rt::task<int> fail() { throw 42; }

int main() {
    rt::options options;
    options.worker_threads = 1;
    options.stack_size = 256 * 1024;
    rt::runtime runtime(options);

    CHECK(runtime.block_on(in_a_row()) == million);
    CHECK(runtime.block_on(descend(million, wait_a_little)) == million);
    // Every level throws anew, which valgrind makes slow.
    CHECK_THROWS(runtime.block_on(descend(million / 50, fail)), int, e == 42)

    auto deep = runtime.spawn(descend(million, wait_for_ever));
    while (Tracked::alive == 0) std::this_thread::sleep_for(1ms);
    deep.abort();
    CHECK_THROWS(deep.join(), rt::cancelled, Tracked::alive == 0)
}
