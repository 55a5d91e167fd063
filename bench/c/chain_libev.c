// The chain on libev. A timeout is restarted with ev_timer_again, as the manual advises.
// usage: PAIRS TIMEOUTS
#include "chain.h"
#include <ev.h>

typedef struct { ev_io io; ev_timer timer; } link_t;

static struct ev_loop *loop;
static link_t *links;

static void on_timeout(struct ev_loop *l, ev_timer *w, int events) { require(0, "timed out"); }

static void on_read(struct ev_loop *l, ev_io *w, int events) {
  link_t *link = (link_t *)w;
  if (with_timeouts) ev_timer_again(l, &link->timer);
  pass_on(link - links);
}

static void run_once(void) { ev_run(loop, EVRUN_ONCE); }

int main(int argc, char **argv) {
  open_chain(argv);
  loop = ev_loop_new(EVBACKEND_EPOLL);
  links = calloc(pairs, sizeof *links);
  for (int i = 0; i < pairs; i++) {
    ev_io_init(&links[i].io, on_read, ends[i][0], EV_READ);
    ev_io_start(loop, &links[i].io);
    ev_timer_init(&links[i].timer, on_timeout, 0, timeout_seconds(i));
    if (with_timeouts) ev_timer_again(loop, &links[i].timer);
  }
  return serve(READS, take_turn);
}
