// Echo on libuv, writing at once and queueing only what is left.
// usage: PORT
#include "listen.h"
#include <string.h>
#include <uv.h>
static char buf[65536];
static void on_alloc(uv_handle_t *h, size_t n, uv_buf_t *b) { *b = uv_buf_init(buf, sizeof buf); }
static void on_written(uv_write_t *w, int _) { free(w); }
static void on_read(uv_stream_t *s, ssize_t n, const uv_buf_t *_) {
  if (n < 0) return uv_close((uv_handle_t *)s, (uv_close_cb)free);
  uv_buf_t b = uv_buf_init(buf, n);
  int k = n ? uv_try_write(s, &b, 1) : 0;
  if (k < 0) k = 0;
  if (k == n) return;
  uv_write_t *w = malloc(sizeof *w + n - k);
  b = uv_buf_init(memcpy(w + 1, buf + k, n - k), n - k);
  uv_write(w, s, &b, 1, on_written);
}
static void on_accept(uv_stream_t *l, int _) {
  uv_tcp_t *c = malloc(sizeof *c);
  uv_tcp_init(l->loop, c), uv_accept(l, (uv_stream_t *)c), uv_tcp_nodelay(c, 1);
  uv_read_start((uv_stream_t *)c, on_alloc, on_read);
}
int main(int argc, char **argv) {
  uv_tcp_t l;
  uv_tcp_init(uv_default_loop(), &l), uv_tcp_open(&l, listen_on(argv[1]));
  uv_listen((uv_stream_t *)&l, 4096, on_accept);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
