// Preloaded into a process, this kills it or fills its disk at a chosen step of its work on files.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static int steps_left = -1;
static bool kills;
static bool has_failed;

void fail_after(int steps, bool by_a_kill) {
  steps_left = steps;
  kills = by_a_kill;
}

bool failure_came(void) { return has_failed; }

static bool is_full(void) {
  if (steps_left > 0) {
    --steps_left;
  } else if (steps_left == 0) {
    if (kills) raise(SIGKILL);
    has_failed = true;
    errno = ENOSPC;
  }
  return has_failed;
}

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

ssize_t write(int file, const void* bytes, size_t count) {
  return file > STDERR_FILENO && is_full() ? -1 : REAL(write)(file, bytes, count);
}

// Nothing here loses power, so there is no need to wait for the disk.
int fsync(int file) { return is_full() ? -1 : 0; }

int rename(const char* from, const char* to) { return is_full() ? -1 : REAL(rename)(from, to); }

int link(const char* from, const char* to) { return is_full() ? -1 : REAL(link)(from, to); }

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return is_full() ? -1 : REAL(linkat)(from_folder, from, to_folder, to, flags);
}

// A full disk allows this.
int remove(const char* path) {
  is_full();
  return REAL(remove)(path);
}
