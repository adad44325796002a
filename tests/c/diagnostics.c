/* What a runtime says about itself. */
#include "check.h"

#include <signal.h>

static rt_metrics read_metrics(rt_runtime *runtime) {
    rt_metrics metrics = {.size = sizeof metrics};
    OK(rt_runtime_metrics(runtime, &metrics));
    return metrics;
}

static void ignore(void *arg, const rt_result *result) { (void)arg, (void)result; }

static void metrics_count_tasks_timers_and_jobs(rt_runtime *runtime) {
    probe state = {0};
    blocker gate = {0};
    rt_task *task = spawn_probe(runtime, &state), *job;
    rt_op *op;
    OK(rt_sleep(runtime, LONG, &op));
    OK(rt_op_then(op, runtime, ignore, NULL, NULL));
    OK(rt_spawn_blocking_fn(runtime, block, &gate, &job));
    await_count(&gate.entered, 1);
    rt_metrics metrics = read_metrics(runtime);
    CHECK(metrics.spawned_tasks == 2 && metrics.alive_tasks == 2 && metrics.workers >= 1);
    CHECK(metrics.blocking_threads >= 1 && metrics.queued_blocking_jobs == 0);
    run_until(runtime, &state.polls, 1);
    while (read_metrics(runtime).timers != 1) run_inside(runtime, identity, NULL);
    CHECK(read_metrics(runtime).polls >= 2);
    bump(&gate.released);
    open_probe(&state);
    finish(task);
    finish(job);
}

static void metrics_fill_only_the_size_that_is_given(rt_runtime *runtime) {
    rt_metrics metrics = {.size = offsetof(rt_metrics, alive_tasks), .alive_tasks = 99};
    OK(rt_runtime_metrics(runtime, &metrics));
    CHECK(metrics.workers == 2 && metrics.alive_tasks == 99);
    metrics.size = 0;
    EQUAL(rt_runtime_metrics(runtime, &metrics), RT_E_INVALID);
    metrics.size = sizeof metrics + 8;
    EQUAL(rt_runtime_metrics(runtime, &metrics), RT_E_INVALID);
    EQUAL(rt_runtime_metrics(runtime, NULL), RT_E_INVALID);
}

static rt_status poll_op(void *op, rt_context *cx, void **value) {
    (void)value;
    return rt_op_poll(op, cx, NULL);
}

static void free_op(void *op) { rt_op_free(op); }

static rt_task *spawn_sleeper(rt_runtime *runtime, const char *name, int64_t duration) {
    static const rt_task_vtable vtable = {poll_op, free_op, NULL};
    rt_task *task;
    rt_op *op;
    OK(rt_sleep(runtime, duration, &op));
    OK(rt_spawn_named(runtime, name, &vtable, op, &task));
    return task;
}

typedef struct sighting {
    const char *name;
    int count;
    uint64_t id;
    int64_t age_ns;
    uint32_t priority;
    char state[40];
} sighting;

static void look_for(void *arg, const rt_task_info *task) {
    sighting *seen = arg;
    if (strcmp(task->name, seen->name) != 0) return;
    seen->id = task->id;
    seen->priority = task->priority;
    seen->age_ns = task->age_ns;
    snprintf(seen->state, sizeof seen->state, "%s", task->state);
    bump(&seen->count);
}

/* Whether a line of the dump has `state`, and after that `name`. */
static int dump_has(rt_runtime *runtime, const char *state, const char *name) {
    char *text, *rest;
    int found = 0;
    OK(rt_runtime_dump(runtime, &text));
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        found |= strstr(line, state) && strstr(strstr(line, state), name);
    rt_text_free(text);
    return found;
}

static void a_dump_groups_tasks_by_name_and_wait(rt_runtime *runtime) {
    sighting seen = {.name = "one \"é\"\nline"};
    rt_task *task = spawn_sleeper(runtime, seen.name, LONG);
    for (int i = 0; i < 3; i++) rt_task_free(spawn_sleeper(runtime, "poller", LONG));
    rt_task_free(spawn_sleeper(runtime, NULL, LONG));
    const char *lines[][2] = {{" 3 × poll_op", "\"poller\""},
                              {" 1 × poll_op", "waiting: timer"},
                              {"waiting: timer", "\"one \\\"é\\\"\\nline\""}};
    for (int i = 0; i < 3; i++)
        while (!dump_has(runtime, lines[i][0], lines[i][1])) run_inside(runtime, identity, NULL);
    OK(rt_runtime_visit(runtime, look_for, &seen));
    CHECK(seen.count == 1 && seen.id == rt_task_id(task) && !strcmp(seen.state, "waiting: timer"));
    rt_task_free(task);
    EQUAL(rt_spawn_named(runtime, "\xff", probe_vtable(), NULL, &task), RT_E_INVALID);
}

static rt_status poll_blocker(void *gate, rt_context *cx, void **value) {
    (void)cx;
    *value = block(gate);
    return RT_OK;
}

static const rt_task_vtable blocker_vtable = {poll_blocker, NULL, NULL};

static void a_dump_names_what_holds_up_a_shutdown(rt_runtime *runtime) {
    blocker gate = {0};
    OK(rt_spawn_blocking_named(runtime, "backup", &blocker_vtable, &gate, NULL));
    await_count(&gate.entered, 1);
    EQUAL(rt_runtime_shutdown(runtime, MS), RT_E_TIMEOUT);
    CHECK(dump_has(runtime, "blocking job", "\"backup\""));
    bump(&gate.released);
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
}

static rt_status poll_join(void *task, rt_context *cx, void **value) {
    return rt_join_poll(task, cx, value);
}

static void a_wait_for_a_job_is_told_from_a_wait_for_a_task(rt_runtime *runtime) {
    static const rt_task_vtable joiner = {poll_join, NULL, NULL};
    blocker gate = {0};
    rt_task *job, *first, *second;
    OK(rt_spawn_blocking_fn(runtime, block, &gate, &job));
    OK(rt_spawn_named(runtime, "first", &joiner, job, &first));
    OK(rt_spawn_named(runtime, "second", &joiner, first, &second));
    while (!dump_has(runtime, "waiting", "\"first\"") || !dump_has(runtime, "waiting", "\"second\""))
        run_inside(runtime, identity, NULL);
    CHECK(dump_has(runtime, "waiting: blocking", "\"first\""));
    CHECK(dump_has(runtime, "waiting: join", "\"second\""));
    bump(&gate.released);
    finish(second);
    rt_task_free(first);
    rt_task_free(job);
}

#define INVALID(call, words) (EQUAL(call, RT_E_INVALID), CHECK(strstr(rt_last_error(), words)))

static void *last_error(void *arg) { return (void)arg, (void *)rt_last_error(); }

static void the_last_error_names_the_cause(rt_runtime *runtime) {
    rt_options options = {0};
    rt_runtime *other;
    rt_sender *sender;
    rt_receiver *receiver;
    rt_task *task;
    rt_result result;
    rt_op *op;
    int fd;
    INVALID(rt_runtime_new(&options, &other), "size field is 0");
    options = options_for(7);
    INVALID(rt_runtime_new(&options, &other), "flavor");
    INVALID(rt_runtime_new(NULL, NULL), "result is NULL");
    INVALID(rt_runtime_fd(runtime, &fd), "multi-thread");
    INVALID(rt_channel_new(0, NULL, &sender, &receiver), "capacity");
    INVALID(rt_join(NULL, 0, NULL), "handle is NULL");
    OK(rt_spawn_fn(runtime, identity, NULL, &task));
    INVALID(rt_join(task, -2, NULL), "negative");
    OK(rt_join(task, RT_FOREVER, NULL));
    CHECK(strstr(rt_last_error(), "negative"));
    INVALID(rt_join(task, RT_FOREVER, NULL), "already joined");
    OK(rt_join_op(task, &op));
    INVALID(rt_op_wait(op, RT_FOREVER, &result), "already joined");
    EQUAL(result.os_error, 0);
    INVALID(rt_op_wait(op, RT_FOREVER, &result), "already given");
    rt_op_free(op);
    rt_task_free(task);
    CHECK(strstr((const char *)join_thread(start_thread(last_error, NULL)), "no call has failed"));
    OK(rt_runtime_shutdown(runtime, RT_FOREVER));
    EQUAL(rt_spawn_fn(runtime, identity, NULL, NULL), RT_E_SHUTDOWN);
    CHECK(!strcmp(rt_last_error(), rt_status_message(RT_E_SHUTDOWN)));
}

static blocker stuck;

static void release_the_stuck(void *seen, const rt_task_info *task) {
#ifndef _WIN32
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, SIGTERM));
#endif
    look_for(seen, task);
    if (((sighting *)seen)->count) bump(&stuck.released);
}

static void a_stall_is_reported_while_the_poll_is_stuck(uint32_t flavor) {
    rt_options options = options_for(flavor);
    sighting seen = {.name = "parser"};
    rt_runtime *runtime;
    rt_task *task;
    memset(&stuck, 0, sizeof stuck);
    options.on_stall = release_the_stuck;
    options.stall_arg = &seen;
    options.stall_threshold_ns = 20 * MS;
    OK(rt_runtime_new(&options, &runtime));
    rt_spawn_options named = {.size = sizeof named, .name = seen.name, .priority = RT_PRIORITY_HIGH};
    OK(rt_spawn_with(runtime, &named, &blocker_vtable, &stuck, &task));
    uint64_t id = rt_task_id(task);
    finish(task);
    rt_runtime_free(runtime);
    CHECK(seen.count == 1 && seen.id == id && seen.age_ns >= 20 * MS);
    EQUAL(seen.priority, RT_PRIORITY_HIGH);
}

static char path[] = TEMPORARY "rt-timeline-XXXXXX";

static int file_has(const char *text) {
    static char contents[1 << 16];
    FILE *file = fopen(path, "r");
    CHECK(file);
    contents[fread(contents, 1, sizeof contents - 1, file)] = 0;
    fclose(file);
    return strstr(contents, text) != NULL;
}

static void a_timeline_shows_named_tasks_and_counts_what_it_dropped(rt_runtime *runtime) {
    rt_timeline *whole, *small;
    uint64_t dropped;
    OK(rt_timeline_start(runtime, 0, &whole));
    finish(spawn_sleeper(runtime, "napper", MS));
    OK(rt_timeline_start(runtime, 16, &small));
    EQUAL(rt_timeline_save(whole, "/no/such/folder/timeline.json", NULL), RT_E_IO);
    EQUAL(errno, ENOENT);
    OK(rt_timeline_save(whole, path, &dropped));
    CHECK(dropped == 0 && file_has("traceEvents") && file_has("napper"));

    for (int i = 0; i < 200; i++) run_inside(runtime, identity, NULL);
    OK(rt_timeline_save(small, path, &dropped));
    CHECK(dropped > 0 && !file_has("napper"));
    rt_timeline_free(whole);
    rt_timeline_free(small);
}

static void a_profile_is_a_table_of_waits(rt_runtime *runtime) {
    rt_profile *profile;
    char *text;
    OK(rt_profile_start(runtime, &profile));
    finish(spawn_sleeper(runtime, "napper", 50 * MS));
    OK(rt_profile_stop(profile, &text));
    CHECK(strstr(text, "running") && strstr(text, "queued"));
    rt_text_free(text);
    EQUAL(rt_profile_stop(profile, &text), RT_E_INVALID);
    rt_profile_free(profile);
}

/* The counts of tasks and polls in the row of this title, as tasks * 1000 + polls. */
static int row_of(const char *table, const char *title) {
    int tasks, polls;
    const char *row = table ? strstr(table, title) : NULL;
    CHECK(row);
    EQUAL(sscanf(row + strlen(title), "%d %d", &tasks, &polls), 2);
    return tasks * 1000 + polls;
}

static void spawn_and_join(rt_runtime *runtime, const char *name) {
    probe state = {.open = 1};
    rt_task *task;
    OK(rt_spawn_named(runtime, name, probe_vtable(), &state, &task));
    finish(task);
}

static void unnamed_tasks_go_by_their_functions(rt_runtime *runtime) {
    rt_profile *profile;
    rt_timeline *timeline;
    char *text;
    OK(rt_profile_start(runtime, &profile));
    OK(rt_timeline_start(runtime, 0, &timeline));
    spawn_and_join(runtime, NULL);
    run_inside(runtime, identity, NULL);
    OK(rt_profile_stop(profile, &text));
    OK(rt_timeline_save(timeline, path, NULL));
    EQUAL(row_of(strstr(text, "\nprobe_poll (tests/c/check.h:"), ")"), 1001);
    EQUAL(row_of(strstr(text, "\nidentity (tests/c/check.h:"), ")"), 1001);
    CHECK(!strstr(text, ".rs:") && !file_has(".rs:") && file_has("\"probe_poll ("));
    rt_text_free(text);
    rt_profile_free(profile);
    rt_timeline_free(timeline);
}

static void a_profile_has_a_row_for_each_name_up_to_a_limit(rt_runtime *runtime) {
    rt_profile *profile;
    char *text, name[16];
    int rows = 0;
    OK(rt_profile_start(runtime, &profile));
    for (int i = 0; i < 3; i++) spawn_and_join(runtime, "parse");
    spawn_and_join(runtime, "two\nlines");
    for (int i = 0; i < 400; i++) {
        sprintf(name, "client %d", i);
        spawn_and_join(runtime, name);
    }
    spawn_and_join(runtime, "parse");
    OK(rt_profile_stop(profile, &text));
    EQUAL(row_of(text, "\"parse\""), 4004);
    EQUAL(row_of(text, "\"two\\nlines\""), 1001);
    for (const char *at = text; (at = strstr(at, "\"client ")); at++) rows++;
    CHECK(rows > 240 && rows < 256);
    rt_text_free(text);
    rt_profile_free(profile);
}

static void *serve_three_requests(void *arg) {
    OK(rt_task_set_label("GET /a"));
    OK(rt_task_set_label("two\nlines"));
    EQUAL(rt_task_set_label("\xff"), RT_E_INVALID);
    OK(rt_task_set_label(NULL));
    OK(rt_task_set_label("GET /a"));
    return arg;
}

static void a_label_has_a_row_and_names_a_slice(rt_runtime *runtime) {
    rt_profile *profile;
    rt_timeline *timeline;
    char *text;
    OK(rt_profile_start(runtime, &profile));
    OK(rt_timeline_start(runtime, 0, &timeline));
    OK(rt_task_set_label("no task"));
    run_inside(runtime, serve_three_requests, NULL);
    OK(rt_profile_stop(profile, &text));
    OK(rt_timeline_save(timeline, path, NULL));
    EQUAL(row_of(text, ") \"GET /a\""), 2001);
    EQUAL(row_of(text, ") \"two\\nlines\""), 1001);
    CHECK(!strstr(text, "no task") && file_has("\"name\":\"two\\nlines\""));
    rt_text_free(text);
    rt_profile_free(profile);
    rt_timeline_free(timeline);
}

static void the_environment_asks_for_a_timeline(void) {
    set_variable("RT_TRACE", path);
    rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
    finish(spawn_sleeper(runtime, "unasked", MS));
    rt_runtime_free(runtime);
    set_variable("RT_TRACE", NULL);
    CHECK(file_has("unasked"));
}

int main(void) {
    RUN_BOTH(metrics_count_tasks_timers_and_jobs);
    RUN_MULTI(metrics_fill_only_the_size_that_is_given);
    RUN_BOTH(a_dump_groups_tasks_by_name_and_wait);
    RUN_BOTH(a_dump_names_what_holds_up_a_shutdown);
    RUN_BOTH(a_wait_for_a_job_is_told_from_a_wait_for_a_task);
    RUN_MULTI(the_last_error_names_the_cause);
    RUN(a_stall_is_reported_while_the_poll_is_stuck(RT_FLAVOR_MULTI_THREAD));
    RUN(a_stall_is_reported_while_the_poll_is_stuck(RT_FLAVOR_CURRENT_THREAD));
    close(mkstemp(path));
    RUN_BOTH(a_timeline_shows_named_tasks_and_counts_what_it_dropped);
    RUN_BOTH(a_profile_is_a_table_of_waits);
    RUN_BOTH(unnamed_tasks_go_by_their_functions);
    RUN_BOTH(a_profile_has_a_row_for_each_name_up_to_a_limit);
    RUN_BOTH(a_label_has_a_row_and_names_a_slice);
    RUN(the_environment_asks_for_a_timeline());
    return remove(path);
}
