// The chain of socket pairs, apart from the library that watches it. See ../eddy/chain.go.
#include "turn.h"
#include <sys/socket.h>

enum { ACTIVE = 100, READS = 10000 };

static int pairs, with_timeouts, unsent, unread, (*ends)[2];

static void open_chain(char **argv) {
  pairs = atoi(argv[1]), with_timeouts = atoi(argv[2]);
  ends = calloc(pairs, sizeof *ends);
  for (int i = 0; i < pairs; i++) require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends[i]), "socketpair failed");
}

static double timeout_seconds(int i) { return 600 + i * 7919 % 1000 / 1e3; }

static void send_to(int i) {
  require(send(ends[i][1], "e", 1, MSG_DONTWAIT) == 1, "send failed");
  unsent--;
}

static void pass_on(int i) {
  char byte;
  require(recv(ends[i][0], &byte, 1, MSG_DONTWAIT) == 1 && byte == 'e', "wrong byte");
  unread--;
  if (unsent) send_to((i + 1) % pairs);
}

static void run_once(void);

static long take_turn(void) {
  long began = now();
  unsent = unread = READS;
  for (int i = 0; i < ACTIVE; i++) send_to(i * (pairs / ACTIVE));
  while (unread) run_once();
  return now() - began;
}
