// Each fiber has exceptions of its own, though C++ keeps those in flight by thread.
#include <exception>

#include "check.hpp"

struct YieldsInUnwinding {
    ~YieldsInUnwinding() { CHECK(rt_yield() == RT_OK && std::uncaught_exceptions() == 1); }
};

static void *throw_and_rethrow(void *arg) {
    CHECK(std::uncaught_exceptions() == 0 && !std::current_exception());
    try {
        try {
            YieldsInUnwinding local;
            throw arg;
        } catch (void *) {
            CHECK(rt_yield() == RT_OK);
            throw;
        }
    } catch (void *const &thrown) {
        CHECK(rt_sleep_wait(1'000'000) == RT_OK);
        return thrown;
    }
}

static void an_exception_stays_with_its_fiber(std::uint32_t flavor) {
    rt_options options{};
    options.size = sizeof options;
    options.flavor = flavor;
    rt_runtime *runtime;
    CHECK(rt_runtime_new(&options, &runtime) == RT_OK);
    try {
        throw 'h';
    } catch (char) {
        std::exception_ptr hosts = std::current_exception();
        rt_task *tasks[16];
        for (rt_task *&task : tasks) CHECK(rt_spawn_fiber(runtime, nullptr, throw_and_rethrow, &task, &task) == RT_OK);
        for (rt_task *&task : tasks) {
            void *value;
            CHECK(rt_join(task, RT_FOREVER, &value) == RT_OK && value == &task);
            rt_task_free(task);
        }
        CHECK(std::current_exception() == hosts);
    }
    rt_runtime_free(runtime);
}

int main() {
    an_exception_stays_with_its_fiber(RT_FLAVOR_CURRENT_THREAD);
    an_exception_stays_with_its_fiber(RT_FLAVOR_MULTI_THREAD);
}
