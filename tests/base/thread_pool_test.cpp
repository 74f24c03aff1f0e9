#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>
#include <vector>

#include "base/cpu_limits.h"
#include "base/error.h"

namespace trivet {
namespace {

class ThreadPool : public testing::Test {
 protected:
  ThreadPool() { set_thread_count(4); }
  ~ThreadPool() override { set_thread_count(default_thread_count()); }
};

bool covers_each_index_once(int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  parallel_for(count, 3, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  return std::ranges::all_of(visits, [](const std::atomic<int>& seen) { return seen == 1; });
}

// Finishes only if two threads are in tasks at the same time.
void meet_in_two_tasks() {
  std::atomic<int> arrived = 0;
  parallel_tasks(2, 2, [&](int64_t, int) {
    ++arrived;
    while (arrived < 2) std::this_thread::yield();
  });
}

TEST_F(ThreadPool, CoversEachIndexOnce) {
  for (int64_t count = 0; count < 200; ++count) EXPECT_TRUE(covers_each_index_once(count)) << count;
}

// The memory is plain, so that ThreadSanitizer checks what the pool promises about its order.
TEST_F(ThreadPool, StolenTasksRunOnceAndAWorkerIsOneThread) {
  std::vector<int> rounds_seen(64);
  std::vector<int> tasks_done(4);
  for (int round = 0; round < 200; ++round) {
    parallel_tasks(std::ssize(rounds_seen), 2 + round % 3, [&](int64_t index, int worker) {
      if (index == round % 64) std::this_thread::sleep_for(std::chrono::microseconds(100));
      ++rounds_seen[index];
      ++tasks_done[worker];
    });
    ASSERT_EQ(std::ranges::count(rounds_seen, round + 1), 64);
  }
  EXPECT_EQ(std::reduce(tasks_done.begin(), tasks_done.end()), 200 * 64);
}

TEST_F(ThreadPool, NestedAndConcurrentCallsFinish) {
  std::atomic<int> correct = 0;
  const auto nest = [&] {
    parallel_tasks(50, 4, [&](int64_t, int) { correct += covers_each_index_once(40) ? 1 : 0; });
  };
  std::thread other(nest);
  nest();
  other.join();
  EXPECT_EQ(correct, 100);
}

TEST_F(ThreadPool, AnExceptionReachesTheCallerAndThePoolSurvives) {
  const auto fail_once = [](int64_t index, int) { TRIVET_CHECK(index != 37, "task {}", index); };
  EXPECT_THROW(parallel_tasks(100, 4, fail_once), Error);
  EXPECT_TRUE(covers_each_index_once(100));
}

TEST_F(ThreadPool, AForkedChildHasThreadsOfItsOwn) {
  meet_in_two_tasks();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet_in_two_tasks();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

class CgroupLimit : public testing::Test {
 protected:
  ~CgroupLimit() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }
  std::optional<int> limit() const { return cgroup_core_limit(root_ / "membership", root_); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "cgroup" + std::to_string(getpid());
};

TEST_F(CgroupLimit, TheTightestAncestorCounts) {
  write("membership", "0::/jobs/mine\n");
  write("jobs/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(limit(), std::nullopt);
  write("jobs/cpu.max", "250000 100000\n");
  write("cpu.max", "800000 100000\n");
  EXPECT_EQ(limit(), 3);
}

TEST_F(CgroupLimit, VersionOneInAContainer) {
  write("membership", "5:cpuset:/other\n4:cpu,cpuacct:/not/mounted\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(limit(), std::nullopt);
  write("cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(limit(), 1);
}

}  // namespace
}  // namespace trivet
