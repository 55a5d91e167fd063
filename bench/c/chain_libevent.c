// The chain on libevent, whose persistent events restart their own timeouts.
// usage: PAIRS TIMEOUTS
#include "chain.h"
#include <event2/event.h>

static struct event_base *base;

static void on_read(int fd, short events, void *index) {
  require(events == EV_READ, "timed out");
  pass_on((long)index);
}

static void run_once(void) { event_base_loop(base, EVLOOP_ONCE); }

int main(int argc, char **argv) {
  open_chain(argv);
  base = event_base_new();
  for (long i = 0; i < pairs; i++) {
    long micros = timeout_seconds(i) * 1e6;
    struct timeval timeout = {micros / 1000000, micros % 1000000};
    event_add(event_new(base, ends[i][0], EV_READ | EV_PERSIST, on_read, (void *)i), with_timeouts ? &timeout : NULL);
  }
  return serve(READS, take_turn);
}
