#include "base/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/shape.h"

namespace trivet {
namespace {

constexpr int64_t kUnlimited = INT_MAX;

// A missing file, "max" and -1 all mean no quota.
int64_t cores_of_group(const std::string& folder, bool version_two) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version_two) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kUnlimited;
}

int cores_in_affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

std::optional<int> cgroup_core_limit(const std::string& membership, const std::string& root) {
  int64_t cores = kUnlimited;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (getline(lines, id, ':') && getline(lines, controllers, ':') && getline(lines, path)) {
    const bool version_two = controllers.empty();
    if (!version_two && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = version_two ? root : root + "/cpu";
    // A container sees its own group at the mount's root, whatever the path says.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      cores = std::min(cores, cores_of_group(mount + path, version_two));
    }
  }
  return cores < kUnlimited ? std::optional(static_cast<int>(cores)) : std::nullopt;
}

int default_thread_count() {
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {
    const int64_t requested = std::strtol(text, nullptr, 10);
    if (requested > 0) return static_cast<int>(std::min(requested, kUnlimited));
  }
  const int cores = cores_in_affinity_mask();
  return std::min(cores, cgroup_core_limit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores));
}

}  // namespace trivet
