// Echo on bare libev watchers: one recv and one blocking send, no buffering. The floor for epoll.
// usage: PORT
#include "listen.h"
#include <ev.h>
static char buf[65536];
static void on_read(struct ev_loop *l, ev_io *w, int _) {
  int n = recv(w->fd, buf, sizeof buf, 0);
  if (n <= 0 || send(w->fd, buf, n, 0) != n) ev_io_stop(l, w), close(w->fd), free(w);
}
static void on_accept(struct ev_loop *l, ev_io *lw, int _) {
  for (int fd; (fd = accept(lw->fd, 0, 0)) >= 0;) {
    ev_io *w = malloc(sizeof *w);
    ev_io_init(w, on_read, fd, EV_READ);
    ev_io_start(l, w);
  }
}
int main(int argc, char **argv) {
  struct ev_loop *l = ev_loop_new(EVBACKEND_EPOLL); ev_io w;
  ev_io_init(&w, on_accept, listen_on(argv[1]), EV_READ);
  ev_io_start(l, &w);
  return ev_run(l, 0);
}
