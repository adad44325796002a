/* What the system refuses, storms of signals, and calls from a thread that is ending. */
#include "check.h"

#include <signal.h>
#include <sys/resource.h>

/* No thread can have a stack this large. */
static rt_status new_threadless_runtime(uint32_t flavor, rt_runtime **runtime) {
    rt_options options = options_for(flavor);
    options.stack_size = SIZE_MAX / 4;
    return rt_runtime_new(&options, runtime);
}

static void a_refused_thread_fails_the_runtime_or_the_job(void) {
    rt_runtime *runtime;
    rt_task *job;
    probe state = {.open = 1};
    CHECK(new_threadless_runtime(RT_FLAVOR_MULTI_THREAD, &runtime) < 0 && !runtime);
    OK(new_threadless_runtime(RT_FLAVOR_CURRENT_THREAD, &runtime));
    OK(rt_spawn_blocking(runtime, probe_vtable(), &state, &job));
    EQUAL(rt_join(job, RT_FOREVER, NULL), RT_E_FAILED);
    CHECK(state.polls == 0 && state.states_dropped == 1);
    EQUAL(run_inside(runtime, identity, number(7)), 7);
    rt_task_free(job);
    rt_runtime_free(runtime);
}

static void a_refused_descriptor_harms_nothing(rt_runtime *runtime) {
    struct rlimit usual, none;
    rt_listener *listener, *second;
    rt_tcp *client, *server;
    rt_watch *watch;
    rt_op *op;
    rt_cq *cq;
    int fd;
    OK(rt_cq_new(&cq));
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    OK(rt_connect(runtime, "127.0.0.1", 1, &op));
    EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    none = usual;
    none.rlim_cur = 3;
    EQUAL(setrlimit(RLIMIT_NOFILE, &none), 0);
    CHECK(rt_cq_fd(cq, &fd) == RT_E_IO && errno == EMFILE && fd == -1);
    CHECK(rt_listen(runtime, "127.0.0.1", 0, &second) == RT_E_IO && errno == EMFILE && !second);
    CHECK(rt_watch_new(runtime, 2, &watch) == RT_E_IO && !watch);
    EQUAL(settle(op).os_error, EMFILE);
    EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    OK(rt_cq_fd(cq, &fd));
    connect_pair(runtime, listener, &client, &server);
    rt_tcp_free(client);
    rt_tcp_free(server);
    rt_listener_free(listener);
    rt_cq_free(cq);
}

static pthread_t victim;
static int signals, calm;

static void count_signal(int number) { (void)number, bump(&signals); }

static void *storm(void *unused) {
    while (!peek(&calm)) pthread_kill(victim, SIGUSR1), usleep(50);
    return unused;
}

static void no_wait_ends_early_or_fails_for_a_signal(rt_runtime *runtime) {
    struct sigaction action = {.sa_handler = count_signal};
    probe state = {0};
    rt_completion completion;
    rt_op *op;
    rt_cq *cq;
    EQUAL(sigaction(SIGUSR1, &action, NULL), 0);
    OK(rt_cq_new(&cq));
    rt_task *task = spawn_waiting(runtime, &state);
    victim = pthread_self(), signals = calm = 0;
    pthread_t thread = start_thread(storm, NULL);
    do {
        int64_t start = rt_now();
        EQUAL(rt_join(task, MS, NULL), RT_E_TIMEOUT);
        EQUAL(rt_cq_next(cq, MS, &completion), RT_E_TIMEOUT);
        OK(rt_sleep(runtime, MS, &op));
        OK(settle(op).status);
        CHECK(rt_now() - start >= 3 * MS);
    } while (peek(&signals) < 100);
    bump(&calm);
    join_thread(thread);
    open_probe(&state);
    finish(task);
    rt_cq_free(cq);
}

static void use(rt_runtime *runtime) {
    rt_task *job;
    rt_op *op;
    EQUAL(run_inside(runtime, identity, number(7)), 7);
    OK(rt_spawn_blocking_fn(runtime, identity, number(8), &job));
    EQUAL(finish(job), 8);
    OK(rt_sleep(runtime, MS, &op));
    OK(settle(op).status);
}

static void use_and_free(void *runtime) { use(runtime), rt_runtime_free(runtime); }

static pthread_key_t key;

static void *leave_to_the_destructor(void *flavor) {
    rt_runtime *runtime = new_runtime((uint32_t)(intptr_t)flavor);
    return number(pthread_setspecific(key, runtime));
}

/* The thread's first use of the library's thread-locals comes when it is already exiting. */
static void a_thread_s_destructor_may_use_and_free_a_runtime(uint32_t flavor) {
    EQUAL(pthread_key_create(&key, use_and_free), 0);
    EQUAL(join_thread(start_thread(leave_to_the_destructor, number(flavor))), 0);
    EQUAL(pthread_key_delete(key), 0);
}

int main(void) {
    RUN(a_refused_thread_fails_the_runtime_or_the_job());
    RUN_BOTH(a_refused_descriptor_harms_nothing);
    RUN_BOTH(no_wait_ends_early_or_fails_for_a_signal);
    RUN(a_thread_s_destructor_may_use_and_free_a_runtime(RT_FLAVOR_MULTI_THREAD));
    RUN(a_thread_s_destructor_may_use_and_free_a_runtime(RT_FLAVOR_CURRENT_THREAD));
    return 0;
}
