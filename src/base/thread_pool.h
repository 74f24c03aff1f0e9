#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace trivet {

// Defaults to OMP_NUM_THREADS, or else to what the affinity mask and the cgroup quota allow.
int thread_count();
void set_thread_count(int count);

// Runs `task(index, worker)` for every index below `count`, handing indices out in order as
// threads come free. `worker` is below `workers` and is never shared by two running tasks, so it
// can choose scratch memory. A nested call, or one made while another thread has the pool, runs
// on the calling thread. The first exception stops the rest and is rethrown.
void parallel_tasks(int64_t count, int workers, FunctionRef<void(int64_t index, int worker)> task);

// Runs `body(begin, end)` over ranges that cover [0, count), each at least `grain` long.
// The ranges depend on the number of threads, so a result must not depend on them.
void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t begin, int64_t end)> body);

}  // namespace trivet
