#pragma once

#include <optional>
#include <string>

namespace trivet {

// OMP_NUM_THREADS if it is a positive number, or else the cores that this process may use.
int default_thread_count();

// The tightest CPU quota, in cores rounded up, on the cgroups that `membership` lists (the format
// of /proc/self/cgroup) and on their ancestors under `root`. Reads both versions of cgroups.
std::optional<int> cgroup_core_limit(const std::string& membership, const std::string& root);

}  // namespace trivet
