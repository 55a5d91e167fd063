// Package turn, for C.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000L + t.tv_nsec;
}

static void require(int ok, const char *what) {
  if (!ok) fprintf(stderr, "%s\n", what), exit(1);
}

// serve takes turns of ops operations each. take returns how many nanoseconds one took.
static int serve(int ops, long (*take)(void)) {
  setlinebuf(stdout);
  puts("ready");
  while (getchar() == '\n') printf("%d %ld 0 0 0\n", ops, take());
  return 0;
}
