/* A plugin that makes a runtime as it is loaded, and frees it as it is unloaded. The loader holds its
 * lock during both, so neither may wait for a thread that needs that. With -DHOST, its host. */
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <rt.h>

#ifdef HOST
int main(void) {
    for (int i = 0; i < 20; i++) {
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        assert(plugin && dlclose(plugin) == 0);
        assert(!dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD));
    }
    return 0;
}
#else
static rt_runtime *runtimes[2];

static void *identity(void *arg) { return arg; }

static void join(rt_task *task) {
    assert(rt_join(task, RT_FOREVER, NULL) == RT_OK);
    rt_task_free(task);
}

__attribute__((constructor)) static void load(void) {
    for (uint32_t flavor = 0; flavor < 2; flavor++) {
        rt_options options = {.size = sizeof options, .flavor = flavor, .worker_threads = 4};
        rt_task *task;
        assert(rt_runtime_new(&options, &runtimes[flavor]) == RT_OK);
        assert(rt_spawn_fn(runtimes[flavor], identity, NULL, &task) == RT_OK);
        join(task);
    }
}

/* The job needs a new thread. */
__attribute__((destructor)) static void unload(void) {
    for (int i = 0; i < 2; i++) {
        rt_task *job;
        assert(rt_spawn_blocking_fn(runtimes[i], identity, NULL, &job) == RT_OK);
        join(job);
        rt_runtime_free(runtimes[i]);
    }
}
#endif
