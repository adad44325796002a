/* A current-thread runtime keeps its fibers on their thread, whichever other threads use it. */
#include "fibers.h"

typedef struct scene {
    rt_runtime *runtime;
    rt_task *task;
    sleeper fiber;
    blocker pause;
    rt_semaphore *permits;
} scene;

static void *yield_until_a_permit_comes(void *arg) {
    scene *self = arg;
    pid_t thread = gettid();
    bump(&self->fiber.started);
    while (rt_semaphore_try_acquire(self->permits, 1) != RT_OK) {
        OK(rt_yield());
        EQUAL(gettid(), thread);
    }
    return NULL;
}

static void *thread_id(void *unused) { return (void)unused, number(gettid()); }

static void *use_from_outside(void *arg) {
    scene *self = arg;
    rt_task *task;
    EQUAL(rt_runtime_tick(self->runtime), RT_E_INVALID);
    CHECK(strstr(rt_last_error(), "fibers"));
    EQUAL(rt_join(self->task, 5 * MS, NULL), RT_E_TIMEOUT);
    bump(&self->pause.entered);
    OK(rt_semaphore_release(self->permits, 1));
    /* This outlasts the fiber, so this thread has to take the runtime over. */
    OK(rt_spawn_blocking_fn(self->runtime, block, &self->pause, &task));
    finish(task);
    EQUAL(run_inside(self->runtime, thread_id, NULL), gettid());
    return NULL;
}

static void only_the_fibers_thread_runs_the_runtime_until_they_end(rt_runtime *runtime) {
    scene self = {.runtime = runtime};
    OK(rt_semaphore_new(0, &self.permits));
    self.task = spawn_fiber(runtime, yield_until_a_permit_comes, &self);
    run_until(runtime, &self.fiber.started, 1);
    pthread_t other = start_thread(use_from_outside, &self);
    await_count(&self.pause.entered, 2);
    finish(self.task);
    bump(&self.pause.released);
    join_thread(other);
    rt_semaphore_free(self.permits);
}

static void *yield_often(void *unused) {
    pid_t thread = gettid();
    for (int i = 0; i < 5; i++) OK(rt_yield()), EQUAL(gettid(), thread);
    return unused;
}

static void *join_many_fibers(void *arg) {
    scene *self = arg;
    for (int i = 0; i < 300; i++) finish(spawn_fiber(self->runtime, yield_often, NULL));
    /* This thread may have started the others' fibers, which now need it. */
    bump(&self->pause.entered);
    while (peek(&self->pause.entered) < 3) OK(rt_sleep_wait(MS));
    return NULL;
}

static void threads_that_compete_for_the_runtime_never_move_a_fiber(rt_runtime *runtime) {
    scene self = {.runtime = runtime};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) threads[i] = start_thread(join_many_fibers, &self);
    for (int i = 0; i < 3; i++) join_thread(threads[i]);
}

static void *start_and_end(void *arg) {
    scene *self = arg;
    self->task = spawn_sleeper(self->runtime, &self->fiber);
    return self;
}

static void a_thread_that_ends_cancels_its_fibers(rt_runtime *runtime) {
    scene self = {.runtime = runtime};
    join_thread(start_thread(start_and_end, &self));
    check_ended_at_home(&self.fiber);
    expect_cancelled(self.task);
    finish(spawn_fiber(runtime, yield_often, NULL));
}

static void *start_and_join(void *arg) {
    scene *self = arg;
    expect_cancelled(spawn_fiber(self->runtime, sleep_until_cancelled, &self->fiber));
    return NULL;
}

static void a_shutdown_from_another_thread_leaves_the_fibers_to_theirs(int64_t timeout) {
    scene self = {.runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD)};
    probe plain = {0};
    rt_task *task = spawn_waiting(self.runtime, &plain);
    pthread_t driver = start_thread(start_and_join, &self);
    await_count(&self.fiber.started, 1);
    rt_status status = rt_runtime_shutdown(self.runtime, timeout);
    CHECK(status == RT_OK || (status == RT_E_TIMEOUT && timeout == 0));
    expect_cancelled(task);
    join_thread(driver);
    check_ended_at_home(&self.fiber);
    rt_waker_free(plain.waker);
    rt_runtime_free(self.runtime);
}

static void *free_the_runtime_and_sleep(void *state) {
    OK(rt_yield());
    rt_runtime_free(rt_runtime_current());
    return sleep_until_cancelled(state);
}

static void a_fiber_may_free_its_runtime(uint32_t flavor) {
    rt_runtime *runtime = new_runtime(flavor);
    sleeper bystander = {0}, freer = {0};
    rt_task *task = spawn_sleeper(runtime, &bystander);
    expect_cancelled(spawn_fiber(runtime, free_the_runtime_and_sleep, &freer));
    expect_cancelled(task);
    check_ended_at_home(&bystander);
    check_ended_at_home(&freer);
}

/* The fiber ends elsewhere meanwhile, and must leave this thread's state alone. */
static void *start_and_block(void *arg) {
    scene *self = start_and_end(arg);
    errno = EDOM;
    bump(&self->pause.entered);
    while (!peek(&self->pause.released)) sched_yield();
    EQUAL(errno, EDOM);
    return NULL;
}

static void a_free_does_not_wait_for_a_thread_that_is_in_the_host_s_code(void) {
    scene self = {.runtime = new_runtime(RT_FLAVOR_CURRENT_THREAD)};
    pthread_t owner = start_thread(start_and_block, &self);
    await_count(&self.pause.entered, 1);
    rt_runtime_free(self.runtime);
    EQUAL(self.fiber.ended, 1);
    bump(&self.pause.released);
    join_thread(owner);
    expect_cancelled(self.task);
}

static void ticks_run_fibers(rt_runtime *runtime) {
    rt_task *task = spawn_fiber(runtime, yield_often, NULL);
    while (!rt_task_is_finished(task)) CHECK(rt_runtime_tick(runtime) >= 0);
    finish(task);
}

int main(void) {
    RUN_CURRENT(only_the_fibers_thread_runs_the_runtime_until_they_end);
    RUN_CURRENT(threads_that_compete_for_the_runtime_never_move_a_fiber);
    RUN_CURRENT(a_thread_that_ends_cancels_its_fibers);
    RUN(a_shutdown_from_another_thread_leaves_the_fibers_to_theirs(RT_FOREVER));
    RUN(a_shutdown_from_another_thread_leaves_the_fibers_to_theirs(0));
    RUN(a_fiber_may_free_its_runtime(RT_FLAVOR_CURRENT_THREAD));
    RUN(a_fiber_may_free_its_runtime(RT_FLAVOR_MULTI_THREAD));
    RUN(a_free_does_not_wait_for_a_thread_that_is_in_the_host_s_code());
    RUN_CURRENT(ticks_run_fibers);
    return 0;
}
