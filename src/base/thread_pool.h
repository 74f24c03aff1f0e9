#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace trivet {

// Defaults to OMP_NUM_THREADS, or else to what the affinity mask and the cgroup quota allow.
int thread_count();
void set_thread_count(int count);
// What a parallel loop that starts now can count on: one thread, inside another such loop.
int available_threads();

// Runs `task(index, worker)` for every index below `count`. Each worker starts with an equal run of
// consecutive indices, so it meets the data that it left in its cache, and then takes over half of
// another's. `worker` is below `workers` and stands for one thread, so it can choose scratch
// memory. A nested call, or one made while another thread has the pool, runs on the calling thread.
// The first exception stops the rest and is rethrown.
void parallel_tasks(int64_t count, int workers, FunctionRef<void(int64_t index, int worker)> task);

// Runs `body(begin, end)` over ranges that cover [0, count), each at least `grain` long.
// The ranges depend on the number of threads, so a result must not depend on them.
void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t begin, int64_t end)> body);

}  // namespace trivet
