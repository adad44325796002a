// Spawning while a runtime shuts down, and using a view once it has gone.
#include "check.hpp"

static void a_view_outlives_its_runtime(rt::runtime &runtime) {
    rt::runtime_view copied = runtime, current = runtime.block_on(rt::current_runtime);
    { auto gone = std::move(runtime); }
    for (auto &view : {copied, current}) {
        CHECK_THROWS(view.spawn([](Tracked) {}, Tracked()), rt::error, e.status() == RT_E_SHUTDOWN)
        CHECK_THROWS(view.spawn_blocking([](Tracked) {}, Tracked()), rt::error, e.status() == RT_E_SHUTDOWN)
        CHECK_THROWS(rt::tcp_listener("127.0.0.1", 0, view), rt::error, e.status() == RT_E_SHUTDOWN)
        CHECK_THROWS(rt::tcp_stream::connect("127.0.0.1", 1, view).wait(), rt::error, e.status() == RT_E_SHUTDOWN)
        CHECK(view.metrics().alive_tasks == 0);
    }
}

struct CleanUp {
    ~CleanUp() {
        auto work = [](Tracked) { std::abort(); };
        handles.push_back(rt::spawn(work, Tracked()));
        handles.push_back(rt::spawn_named("clean-up", work, Tracked()));
        handles.push_back(rt::spawn_blocking(work, Tracked()));
        handles.push_back(view.spawn(work, Tracked()));
        rt::task_set<>().spawn(work, Tracked());
    }

    rt::runtime_view view;
    std::vector<rt::join_handle<>> &handles;
};

static void a_destructor_spawns_during_shutdown(rt::runtime &runtime) {
    std::vector<rt::join_handle<>> handles;
    rt::cancellation_token started;
    runtime.spawn([&]() -> rt::task<> {
        CleanUp clean_up{rt::current_runtime(), handles};
        co_await park(started);
    });
    runtime.block_on(started.cancelled());
    { auto gone = std::move(runtime); }
    CHECK(handles.size() == 4);
    for (auto &handle : handles) {
        handle.abort();
        CHECK(handle.is_finished());
        CHECK_THROWS(handle.join(), rt::cancelled, true)
    }
}

static void each_thread_calls_the_hooks() {
    static thread_local bool inside;
    std::atomic<int> stopped = 0;
    rt::options options;
    options.worker_threads = 2;
    options.on_thread_start = [](void *) { inside = true; };
    options.on_thread_stop = [](void *count) { *static_cast<std::atomic<int> *>(count) += inside; };
    options.thread_arg = &stopped;
    CHECK(rt::runtime(options).block_on([] { return inside; }));
    CHECK(stopped >= 2);
}

int main() {
    each_thread_calls_the_hooks();
    RUN(a_view_outlives_its_runtime);
    RUN(a_destructor_spawns_during_shutdown);
}
