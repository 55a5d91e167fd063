// Echo on libevent's bufferevent.
// usage: PORT
#include "listen.h"
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
static void on_read(struct bufferevent *b, void *_) { bufferevent_write_buffer(b, bufferevent_get_input(b)); }
static void on_event(struct bufferevent *b, short what, void *_) { bufferevent_free(b); }
static void on_accept(struct evconnlistener *l, int fd, struct sockaddr *a, int n, void *base) {
  struct bufferevent *b = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
  bufferevent_setcb(b, on_read, NULL, on_event, NULL);
  bufferevent_enable(b, EV_READ);
}
int main(int argc, char **argv) {
  struct event_base *base = event_base_new();
  evconnlistener_new(base, on_accept, base, 0, 0, listen_on(argv[1]));
  return event_base_dispatch(base);
}
