// GET /hello on libevent's evhttp.
// usage: PORT
#include "listen.h"
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
static void on_hello(struct evhttp_request *request, void *_) {
  static const char greeting[] = "Hello, World!";
  evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", "text/plain");
  evbuffer_add(evhttp_request_get_output_buffer(request), greeting, sizeof greeting - 1);
  evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}
int main(int argc, char **argv) {
  struct event_base *base = event_base_new();
  struct evhttp *server = evhttp_new(base);
  evhttp_set_cb(server, "/hello", on_hello, NULL);
  evhttp_accept_socket(server, listen_on(argv[1]));
  return event_base_dispatch(base);
}
