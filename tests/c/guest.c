/* What the host may do to its own process: fork, exit, exec, signals and deep stacks. */
#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Runs `run` in a child, which must then exit cleanly through its exit handlers. */
static void in_child(void (*run)(void *), void *arg) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        run(arg);
        exit(0);
    }
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
}

/* Leaves a child with no exit handler run. A leak checker's would blame it for its parent's memory. */
static void leave(void) {
    execl("/bin/sh", "sh", "-c", ":", (char *)NULL);
    _exit(1);
}

static void make_and_use_a_runtime(void *arg) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    EQUAL(run_inside(runtime, identity, arg), arg);
    rt_runtime_free(runtime);
}

static void a_child_can_make_a_runtime_if_none_was_alive(void) {
    in_child(make_and_use_a_runtime, NULL);
    make_and_use_a_runtime(NULL);
    in_child(make_and_use_a_runtime, NULL);
}

typedef struct inheritance {
    rt_runtime *runtime;
    rt_task *task;
    rt_op *timer;
    probe state;
} inheritance;

static void use_and_free_everything(void *arg) {
    inheritance *all = arg;
    rt_runtime *second;
    EQUAL(rt_runtime_new(NULL, &second), RT_E_FORKED);
    EQUAL(rt_spawn_fn(all->runtime, identity, NULL, NULL), RT_E_FORKED);
    EQUAL(rt_spawn_blocking_fn(all->runtime, identity, NULL, NULL), RT_E_FORKED);
    EQUAL(rt_join(all->task, RT_FOREVER, NULL), RT_E_FORKED);
    EQUAL(rt_op_wait(all->timer, RT_FOREVER, NULL), RT_E_FORKED);
    EQUAL(rt_runtime_tick(all->runtime), RT_E_FORKED);
    EQUAL(rt_runtime_shutdown(all->runtime, RT_FOREVER), RT_E_FORKED);
    open_probe(&all->state);
    rt_abort(all->task);
    rt_task_free(all->task);
    rt_op_free(all->timer);
    rt_runtime_free(all->runtime);
    EQUAL(all->state.states_dropped, 0);
    leave();
}

static void exit_at_once(void *arg) {
    (void)arg;
    /* Exit handlers run in reverse, so this one comes before a leak checker's. */
    atexit(leave);
}

static rt_status churn(void *state, rt_context *cx, void **value) {
    (void)state, (void)value;
    rt_spawn_fn(rt_runtime_current(), identity, NULL, NULL);
    usleep(20);
    rt_context_yield(cx);
    return RT_PENDING;
}

static void keep_busy(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {churn, NULL, NULL};
    for (int i = 0; i < 2; i++) OK(rt_spawn(runtime, &vtable, NULL, NULL));
}

static void a_child_cannot_use_or_harm_an_inherited_runtime(rt_runtime *runtime) {
    inheritance all = {.runtime = runtime};
    all.task = spawn_waiting(runtime, &all.state);
    OK(rt_sleep(runtime, MS, &all.timer));
    keep_busy(runtime);
    for (int i = 0; i < 3; i++) in_child(use_and_free_everything, &all);
    in_child(exit_at_once, NULL);
    OK(settle(all.timer).status);
    open_probe(&all.state);
    EQUAL(finish(all.task), &all.state);
}

static void expect_forked(void *arg) {
    rt_runtime *runtime;
    (void)arg;
    EQUAL(rt_runtime_new(NULL, &runtime), RT_E_FORKED);
    leave();
}

static void a_runtime_that_is_still_ending_counts_as_alive(void) {
    static blocker gate;
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    OK(rt_spawn_blocking_fn(runtime, block, &gate, NULL));
    await_count(&gate.entered, 1);
    EQUAL(rt_runtime_shutdown(runtime, 0), RT_E_TIMEOUT);
    rt_runtime_free(runtime);
    in_child(expect_forked, NULL);
    bump(&gate.released);
}

static rt_runtime *at_exit;
static probe unfinished;

static void free_at_exit(void) {
    rt_runtime_free(at_exit);
    at_exit = NULL;
}

static void check_that_it_waited(void) {
    EQUAL(unfinished.states_dropped, 1);
    rt_waker_free(unfinished.waker);
}

static void *call_exit(void *arg) {
    (void)arg;
    exit(0);
}

enum { FREED_AT_EXIT, NEVER_FREED, EXIT_IN_A_TASK, ENDINGS };

static void end_the_process(void *arg) {
    intptr_t ending = (intptr_t)arg / 2;
    atexit(ending == FREED_AT_EXIT ? check_that_it_waited : leave);
    if (ending != NEVER_FREED) atexit(free_at_exit);
    at_exit = new_runtime((uint32_t)((intptr_t)arg % 2));
    rt_task_free(spawn_waiting(at_exit, &unfinished));
    keep_busy(at_exit);
    if (ending == EXIT_IN_A_TASK) run_inside(at_exit, call_exit, NULL);
}

static void the_process_exits_cleanly_with_a_runtime_alive(void) {
    for (int i = 0; i < 2 * ENDINGS; i++) in_child(end_the_process, number(i));
}

static void join_and_free(void *task, const rt_result *result) {
    OK(result->status);
    EQUAL(rt_join(task, RT_FOREVER, NULL), RT_E_WOULD_DEADLOCK);
    rt_runtime_free(rt_runtime_current());
}

static void a_callback_may_join_and_free_the_runtime(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    probe state = {0};
    rt_task *task = spawn_waiting(runtime, &state), *callback;
    rt_op *op;
    OK(rt_sleep(runtime, MS, &op));
    OK(rt_op_then(op, runtime, join_and_free, task, &callback));
    finish(callback);
    EQUAL(rt_join(task, RT_FOREVER, NULL), RT_E_CANCELLED);
    rt_task_free(task);
    rt_waker_free(state.waker);
}

static int is_blocked(int signal) {
    sigset_t mask;
    EQUAL(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
    return sigismember(&mask, signal);
}

static void *check_mask(void *arg) {
    const int blocked[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1, SIGPIPE, SIGRTMIN};
    for (size_t i = 0; i < sizeof blocked / sizeof *blocked; i++) CHECK(is_blocked(blocked[i]));
    CHECK(!is_blocked(SIGSEGV) && !is_blocked(SIGBUS) && !is_blocked(SIGFPE));
    return arg;
}

static void signals_are_left_to_the_host(void) {
    struct sigaction before[32] = {0}, after;
    for (int signal = 1; signal < 32; signal++) sigaction(signal, NULL, &before[signal]);
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    run_inside(runtime, check_mask, NULL);
    CHECK(!is_blocked(SIGUSR1));
    for (int signal = 1; signal < 32; signal++)
        if (sigaction(signal, NULL, &after) == 0) CHECK(after.sa_handler == before[signal].sa_handler);

    /* A thread of ours that did not block this would take it, and the process would die. */
    sigset_t wanted;
    int got;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    CHECK(sigwait(&wanted, &got) == 0 && got == SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    rt_runtime_free(runtime);
}

static void mask_signal(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    EQUAL(pthread_sigmask(how, &set, NULL), 0);
}

static void *stop_a_child(void *arg) {
    char *command[] = {"sleep", "100", NULL};
    pid_t child;
    int status;
    CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGUSR1) && !is_blocked(SIGTERM));
    EQUAL(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
    EQUAL(kill(child, SIGTERM), 0);
    EQUAL(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    return arg;
}

static void *start_job(void *function) {
    rt_task *job;
    OK(rt_spawn_blocking_fn(rt_runtime_current(), *(rt_fn *)function, NULL, &job));
    return job;
}

/* A worker starts the job's thread, so the mask is not simply inherited. */
static void jobs_have_the_mask_of_the_runtime_s_maker(uint32_t flavor) {
    rt_fn job = stop_a_child;
    mask_signal(SIG_BLOCK, SIGUSR2);
    rt_runtime *runtime = new_runtime(flavor);
    mask_signal(SIG_UNBLOCK, SIGUSR2);
    for (int i = 0; i < 2; i++) finish(number(run_inside(runtime, start_job, &job)));
    rt_runtime_free(runtime);
}

static __thread volatile sig_atomic_t samples;

static void take_sample(int signal) { samples += signal == SIGPROF; }

static void *compute_until_sampled(void *arg) {
    CHECK(!is_blocked(SIGPROF) && is_blocked(SIGVTALRM));
    /* ThreadSanitizer delivers signals only in calls of libc. */
    while (samples < 3) is_blocked(SIGPROF);
    return arg;
}

static void a_profiler_samples_workers_unless_the_host_blocks_its_signal(void) {
    struct itimerval often = {{0, 1000}, {0, 1000}}, never = {{0, 0}, {0, 0}};
    signal(SIGPROF, take_sample);
    mask_signal(SIG_BLOCK, SIGVTALRM);
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    mask_signal(SIG_UNBLOCK, SIGVTALRM);
    mask_signal(SIG_BLOCK, SIGPROF);
    EQUAL(setitimer(ITIMER_PROF, &often, NULL), 0);
    run_inside(runtime, compute_until_sampled, NULL);
    rt_runtime_free(runtime);
    EQUAL(setitimer(ITIMER_PROF, &never, NULL), 0);
    mask_signal(SIG_UNBLOCK, SIGPROF);
}

static int count_inheritable(void) {
    int count = 0;
    for (int fd = 0; fd < 256; fd++) count += fcntl(fd, F_GETFD) == 0;
    return count;
}

static void no_descriptor_survives_exec(void) {
    int before = count_inheritable(), descriptors = count_descriptors(), fd;
    rt_runtime *hosted = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    rt_runtime *multi = new_runtime(RT_FLAVOR_MULTI_THREAD);
    rt_cq *cq;
    rt_listener *listener;
    rt_watch *watch;
    rt_tcp *client, *server;
    OK(rt_runtime_fd(hosted, &fd));
    OK(rt_cq_new(&cq));
    OK(rt_cq_fd(cq, &fd));
    OK(rt_watch_new(multi, fd, &watch));
    OK(rt_listen(multi, "127.0.0.1", 0, &listener));
    connect_pair(multi, listener, &client, &server);
    CHECK(count_descriptors() > descriptors);
    EQUAL(count_inheritable(), before);
    rt_tcp_free(client);
    rt_tcp_free(server);
    rt_listener_free(listener);
    rt_watch_free(watch);
    rt_cq_free(cq);
    rt_runtime_free(multi);
    rt_runtime_free(hosted);
}

/* Uses 64 KiB a level. The read after the call keeps it from becoming a loop. */
static int descend(int levels) {
    volatile char frame[64 << 10];
    for (size_t i = 0; i < sizeof frame; i += 1024) frame[sizeof frame - 1 - i] = 1;
    int below = levels > 1 ? descend(levels - 1) : 0;
    return below + frame[sizeof frame - 1];
}

static void *use_seven_mebibytes(void *arg) {
    (void)arg;
    return number(descend(7 * 16));
}

static void callbacks_have_deep_stacks(rt_runtime *runtime) {
    rt_task *job;
    EQUAL(run_inside(runtime, use_seven_mebibytes, NULL), 7 * 16);
    OK(rt_spawn_blocking_fn(runtime, use_seven_mebibytes, NULL, &job));
    EQUAL(finish(job), 7 * 16);
}

static void a_refused_descriptor_is_an_error_with_errno(void) {
    struct rlimit usual, none;
    rt_runtime *runtime;
    EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    none = usual;
    none.rlim_cur = 3;
    EQUAL(setrlimit(RLIMIT_NOFILE, &none), 0);
    rt_status status = rt_runtime_new(NULL, &runtime);
    int cause = errno;
    EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    CHECK(status == RT_E_IO && runtime == NULL);
    EQUAL(cause, EMFILE);
    in_child(make_and_use_a_runtime, NULL);
}

/* The runtime cannot go on without its descriptors, and panics. */
static void replace_the_runtime_s_descriptors(void *arg) {
    rt_runtime *runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD);
    rt_listener *listener;
    /* A tick asks the poller only if that has a socket. */
    OK(rt_listen(runtime, "127.0.0.1", 0, &listener));
    int null = open("/dev/null", O_RDWR), log = dup(2);
    (void)arg;
    for (int fd = 2; fd < null; fd++) dup2(null, fd);
    rt_status status = rt_runtime_tick(runtime);
    dup2(log, 2);
    EQUAL(status, RT_E_INTERNAL);
    leave();
}

static void a_panic_is_a_status(void) { in_child(replace_the_runtime_s_descriptors, NULL); }

static rt_runtime *stalled;
static blocker stuck;

static void free_the_stalled_runtime(void *arg, const rt_task_info *task) {
    (void)arg, (void)task;
    if (peek(&stuck.released)) return;
    await_count(&stuck.entered, 1);
    rt_runtime_free(stalled);
    bump(&stuck.released);
}

static void a_stall_report_may_free_the_runtime(void) {
    rt_options options = options_for(RT_FLAVOR_MULTI_THREAD);
    rt_task *task;
    options.on_stall = free_the_stalled_runtime;
    options.stall_threshold_ns = MS;
    OK(rt_runtime_new(&options, &stalled));
    OK(rt_spawn_fn(stalled, block, &stuck, &task));
    EQUAL(finish(task), &stuck);
}

int main(void) {
    RUN(a_child_can_make_a_runtime_if_none_was_alive());
    RUN_BOTH(a_child_cannot_use_or_harm_an_inherited_runtime);
    RUN(a_runtime_that_is_still_ending_counts_as_alive());
    RUN(the_process_exits_cleanly_with_a_runtime_alive());
    RUN(a_callback_may_join_and_free_the_runtime(RT_FLAVOR_MULTI_THREAD));
    RUN(a_callback_may_join_and_free_the_runtime(RT_FLAVOR_CURRENT_THREAD));
    RUN(a_stall_report_may_free_the_runtime());
    RUN(signals_are_left_to_the_host());
    RUN(jobs_have_the_mask_of_the_runtime_s_maker(RT_FLAVOR_MULTI_THREAD));
    RUN(jobs_have_the_mask_of_the_runtime_s_maker(RT_FLAVOR_CURRENT_THREAD));
    RUN(a_profiler_samples_workers_unless_the_host_blocks_its_signal());
    RUN(no_descriptor_survives_exec());
    RUN_MULTI(callbacks_have_deep_stacks);
    RUN(a_refused_descriptor_is_an_error_with_errno());
    RUN(a_panic_is_a_status());
    return 0;
}
