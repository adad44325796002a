/* Counts primes on every core, and aborts a count that would take too long. It is also valid C++. */
#include <inttypes.h>
#include <rt.h>
#include <stdio.h>
#include <stdlib.h>

#define PARTS 4
#define PART_SIZE 250000

typedef struct search {
    uint64_t first, next, end, primes;
} search;

static void require(rt_status status) {
    if (status == RT_OK) return;
    fprintf(stderr, "demo: %s\n", rt_status_message(status));
    exit(1);
}

static bool is_prime(uint64_t n) {
    for (uint64_t divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0) return false;
    return n >= 2;
}

/* Tests a thousand numbers and then yields. An abort takes effect between two polls. */
static rt_status search_poll(void *state, rt_context *cx, void **value) {
    search *self = (search *)state;
    for (int i = 0; i < 1000 && self->next < self->end; i++) self->primes += is_prime(self->next++);
    if (self->next < self->end) {
        rt_context_yield(cx);
        return RT_PENDING;
    }
    *value = (void *)(uintptr_t)self->primes;
    return RT_OK;
}

/* Runs however the task ends. */
static void search_drop(void *state) {
    search *self = (search *)state;
    if (self->next < self->end)
        printf("  its state was dropped after %" PRIu64 " numbers\n", self->next - self->first);
    free(self);
}

static rt_task *spawn_search(rt_runtime *runtime, uint64_t first, uint64_t end) {
    static const rt_task_vtable vtable = {search_poll, search_drop, NULL};
    search *state = (search *)calloc(1, sizeof *state);
    rt_task *task;
    if (!state) abort();
    state->first = state->next = first;
    state->end = end;
    require(rt_spawn(runtime, &vtable, state, &task));
    return task;
}

int main(void) {
    rt_runtime *runtime;
    require(rt_runtime_new(NULL, &runtime));

    rt_task *endless = spawn_search(runtime, 0, UINT64_MAX), *parts[PARTS];
    for (uint64_t i = 0; i < PARTS; i++)
        parts[i] = spawn_search(runtime, i * PART_SIZE, (i + 1) * PART_SIZE);
    printf("spawned %d searches for primes, and one without end\n", PARTS);

    unsigned long total = 0;
    for (int i = 0; i < PARTS; i++) {
        void *value;
        require(rt_join(parts[i], RT_FOREVER, &value));
        rt_task_free(parts[i]);
        printf("joined search %d: %lu primes\n", i, (unsigned long)(uintptr_t)value);
        total += (uintptr_t)value;
    }
    printf("%lu primes are below %d\n", total, PARTS * PART_SIZE);

    rt_status status = rt_join(endless, 10 * 1000 * 1000, NULL);
    printf("gave the endless search 10 ms more: %s\naborting it\n", rt_status_message(status));
    rt_abort(endless);
    status = rt_join(endless, RT_FOREVER, NULL);
    printf("joined it: %s\n", rt_status_message(status));
    rt_task_free(endless);

    rt_runtime_free(runtime);
    return total == 78498 && status == RT_E_CANCELLED ? 0 : 1;
}
