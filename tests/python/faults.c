// Ways for another library to kill a process, for the tests of the crash report and the doctor.

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

int* volatile nowhere;

void write_through_null(void) { *nowhere = 1; }

void call_through_null(void) {
  ((void (*)(void))nowhere)();
  abort();
}

void trap(void) { __builtin_trap(); }

int overflow_the_stack(void) {
  volatile char room[256] = {1};
  return overflow_the_stack() + room[0];
}

// Overwrites the return addresses of its callers.
void wreck_the_stack(void) {
  memset(__builtin_frame_address(0), 0x41, 512);
  *nowhere = 1;
}

// The allocator aborts while it holds its lock.
void corrupt_the_heap(void) {
  char* volatile block = malloc(4096);
  char* volatile neighbor = malloc(4096);
  free(block);
  free(block);
  free(neighbor);
}

static void* fault(void* unused) {
  write_through_null();
  return unused;
}

void fault_in_threads(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, fault, NULL);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
}

void fault_at_exit(void) { atexit(write_through_null); }

// As a back end, this library has a driver that crashes when it starts.
void trivet_open_backend(void) { write_through_null(); }
