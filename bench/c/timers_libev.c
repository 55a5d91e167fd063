// The timer workloads on libev. See ../eddy/timers.go.
// usage: deadlines|pushes|expiry COUNT
#include "turn.h"
#include <ev.h>
#include <string.h>

static struct ev_loop *loop;
static ev_timer *timers;
static int count, fired, *order[3];
static double *share[2]; // each from 0 to 1

static void on_timer(struct ev_loop *l, ev_timer *w, int events) { fired++; }

static void start_all(double least, double spread) {
  for (int i = 0; i < count; i++) {
    ev_timer *t = &timers[order[0][i]];
    ev_timer_set(t, least + spread * share[0][i], 0);
    ev_timer_start(loop, t);
  }
}

static long deadlines(void) {
  long began = now();
  start_all(60, 60);
  for (int i = 0; i < count; i++) {
    ev_timer *t = &timers[order[1][i]];
    t->repeat = 60 + 60 * share[1][i];
    ev_timer_again(loop, t);
  }
  for (int i = 0; i < count; i++) ev_timer_stop(loop, &timers[order[2][i]]);
  return now() - began;
}

static long pushes(void) {
  long began = now();
  for (int round = 0; round < 3; round++)
    for (int i = 0; i < count; i++) {
      if (i % 100 == 0) ev_now_update(loop);
      ev_timer *t = &timers[order[1][i]];
      t->repeat = 60;
      ev_timer_again(loop, t);
    }
  return now() - began;
}

static long expiry(void) {
  ev_now_update(loop);
  start_all(0, 0.1);
  ev_sleep(0.1);
  long began = now();
  fired = 0;
  ev_run(loop, 0);
  require(fired == count, "a timer was lost");
  return now() - began;
}

int main(int argc, char **argv) {
  count = atoi(argv[2]);
  loop = ev_loop_new(EVBACKEND_EPOLL);
  timers = calloc(count, sizeof *timers);
  for (int i = 0; i < count; i++) ev_init(&timers[i], on_timer);
  for (int k = 0; k < 3; k++) {
    order[k] = calloc(count, sizeof **order);
    for (int i = 0; i < count; i++) {
      int j = lrand48() % (i + 1);
      order[k][i] = order[k][j], order[k][j] = i;
    }
  }
  for (int k = 0; k < 2; k++) {
    share[k] = calloc(count, sizeof **share);
    for (int i = 0; i < count; i++) share[k][i] = drand48();
  }
  if (!strcmp(argv[1], "pushes")) return serve(3 * count, pushes);
  return serve(count, strcmp(argv[1], "expiry") ? deadlines : expiry);
}
