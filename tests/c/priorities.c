/* Priorities: each kind of spawn gives one, children inherit it, and reports show it. */
#include "fibers.h"

static void *own_priority(void *unused) { return (void)unused, number(rt_current_priority()); }

static rt_status poll_own_priority(void *state, rt_context *cx, void **value) {
    return (void)cx, *value = own_priority(state), RT_OK;
}

static void *child_s_priority(void *unused) {
    OK(rt_yield());
    return number(finish(spawn_fiber(rt_runtime_current(), own_priority, unused)));
}

static void each_kind_of_spawn_gives_a_priority(rt_runtime *runtime) {
    static const rt_task_vtable vtable = {poll_own_priority, NULL, NULL};
    rt_spawn_options options = spawn_options(NULL, 0);
    rt_task *tasks[3];
    for (options.priority = RT_PRIORITY_INHERIT; options.priority <= RT_PRIORITY_HIGH; options.priority++) {
        OK(rt_spawn_fiber(runtime, &options, child_s_priority, NULL, &tasks[0]));
        OK(rt_spawn_with(runtime, &options, &vtable, NULL, &tasks[1]));
        OK(rt_spawn_blocking_with(runtime, &options, &vtable, NULL, &tasks[2]));
        EQUAL(rt_current_priority(), RT_PRIORITY_NORMAL);
        for (int i = 0; i < 3; i++) EQUAL(finish(tasks[i]), options.priority ? options.priority : RT_PRIORITY_NORMAL);
    }
}

static void note_priority(void *priority, const rt_task_info *task) { *(uint32_t *)priority = task->priority; }

static void reports_show_a_priority(rt_runtime *runtime) {
    rt_spawn_options options = spawn_options("chore", 0);
    rt_metrics metrics = {.size = sizeof metrics};
    uint32_t priority = 0;
    sleeper state = {0};
    rt_task *task;
    char *text;
    options.priority = RT_PRIORITY_LOW;
    OK(rt_spawn_fiber(runtime, &options, sleep_until_cancelled, &state, &task));
    OK(rt_runtime_metrics(runtime, &metrics));
    for (uint32_t i = 0; i < 4; i++) EQUAL(metrics.queued_tasks_by_priority[i], i == RT_PRIORITY_LOW);
    while (!state.started || !metrics.busy_ns_by_priority[RT_PRIORITY_LOW]) {
        OK(rt_sleep_wait(MS));
        OK(rt_runtime_metrics(runtime, &metrics));
    }
    EQUAL(metrics.busy_ns_by_priority[RT_PRIORITY_HIGH], 0);
    OK(rt_runtime_visit(runtime, note_priority, &priority));
    EQUAL(priority, RT_PRIORITY_LOW);
    OK(rt_runtime_dump(runtime, &text));
    CHECK(strstr(text, "low priority"));
    rt_text_free(text);
    rt_abort(task);
    expect_cancelled(task);
}

int main(void) {
    RUN_BOTH(each_kind_of_spawn_gives_a_priority);
    RUN_CURRENT(reports_show_a_priority);
    return 0;
}
