/* Forks while no runtime is alive, but threads wait on a token, a lock and a channel, and fight over
 * their insides. It is here, out of the sanitizers' reach, as their allocators cannot bear that. */
#include "../c/check.h"

#include <sys/wait.h>

enum { THREADS = 6, FORKS = 200 };

typedef struct crowd {
    rt_token *token;
    rt_mutex *mutex;
    rt_sender *sender;
    rt_receiver *receiver;
    pthread_t threads[THREADS];
    int rounds;
} crowd;

static void *contend(void *arg) {
    crowd *self = arg;
    for (int turn = 0; !rt_token_is_cancelled(self->token); turn++) {
        rt_token *child;
        rt_op *op;
        OK(rt_token_new(self->token, &child));
        OK(turn % 3 == 0   ? rt_token_cancelled(child, &op)
           : turn % 3 == 1 ? rt_mutex_lock(self->mutex, &op)
                           : rt_recv(self->receiver, &op));
        rt_op_wait(op, 1, NULL);
        rt_op_free(op);
        rt_token_free(child);
        bump(&self->rounds);
    }
    return NULL;
}

static void gather(crowd *self) {
    self->rounds = 0;
    OK(rt_token_new(NULL, &self->token));
    OK(rt_mutex_new(&self->mutex));
    OK(rt_mutex_try_lock(self->mutex));
    OK(rt_channel_new(1, NULL, &self->sender, &self->receiver));
    for (int i = 0; i < THREADS; i++) self->threads[i] = start_thread(contend, self);
    await_count(&self->rounds, 100);
}

static void disperse(crowd *self) {
    rt_token_cancel(self->token);
    for (int i = 0; i < THREADS; i++) join_thread(self->threads[i]);
}

int main(void) {
    crowd all;
    gather(&all);
    for (int i = 0; i < FORKS; i++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            rt_runtime *runtime = new_runtime(RT_FLAVOR_MULTI_THREAD);
            gather(&all);
            EQUAL(run_inside(runtime, identity, &all), &all);
            disperse(&all);
            rt_runtime_free(runtime);
            _exit(0);
        }
        EQUAL(waitpid(child, &status, 0), child);
        EQUAL(status, 0);
    }
    disperse(&all);
    return 0;
}
