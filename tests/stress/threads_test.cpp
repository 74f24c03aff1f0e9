// Threads that share the library as Python's do: under one lock, which long calls release. These
// tests find most under ThreadSanitizer.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "autograd/engine.h"
#include "autograd/variable.h"
#include "base/cpu_limits.h"
#include "base/long_call.h"
#include "base/thread_pool.h"
#include "devices/cpu/gemm/weight_cache.h"
#include "graph/region.h"
#include "kernel/host.h"
#include "ops/arithmetic.h"
#include "ops/convolution.h"
#include "ops/copy.h"
#include "ops/reduce.h"

namespace trivet {
namespace {

constexpr int kThreads = 3;

std::mutex host_lock;

void run_unlocked(FunctionRef<void()> work) {
  host_lock.unlock();
  std::this_thread::yield();
  work();
  host_lock.lock();
}

// Small integers, so that sums of products are exact.
Tensor integers(IntList sizes, int seed) {
  std::vector<float> values(product(sizes));
  for (float& value : values) {
    seed = (seed * 75 + 74) % 65537;
    value = static_cast<float>(seed % 5 - 2);
  }
  const Tensor tensor = Tensor::empty(sizes, DType::kFloat32, kCpu);
  write_elements(values.data(), tensor.operand());
  return tensor;
}

std::vector<float> elements_of(const Tensor& tensor) {
  std::vector<float> values(tensor.numel());
  read_elements(tensor.operand(), values.data());
  return values;
}

// The parameter says whether the threads are in graph mode.
class Threads : public testing::TestWithParam<bool> {
 protected:
  Threads() { set_thread_count(2); }
  ~Threads() override { set_thread_count(default_thread_count()); }

  static void run_at_once(FunctionRef<void(int thread)> body) {
    set_host_hooks({.run_unlocked = run_unlocked});
    std::vector<std::thread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([body, thread] {
        const std::scoped_lock lock(host_lock);
        run_in_region([&] { body(thread); }, {.records = GetParam()});
      });
    }
    std::ranges::for_each(threads, &std::thread::join);
    set_host_hooks({});
  }
};

TEST_P(Threads, TrainSeparateModelsAsOneThreadDoes) {
  const auto train = [](int seed) {
    const Tensor images = integers({2, 4, 48, 48}, seed);
    const Tensor weight = integers({16, 4, 1, 1}, seed + 1);
    set_requires_grad(weight, true);
    for (int step = 0; step < 3; ++step) {
      const Tensor features = conv2d(images, weight);
      const Tensor gradient = grad({mean(mul(features, features))}, {weight})[0];
      sub_(data_of(weight), gradient);
    }
    return elements_of(weight);
  };
  std::vector<std::vector<float>> results(kThreads);
  run_at_once([&](int thread) { results[thread] = train(thread); });
  for (int thread = 0; thread < kThreads; ++thread) {
    run_in_region([&] { EXPECT_EQ(results[thread], train(thread)); }, {.records = GetParam()});
  }
}

TEST_P(Threads, ShareAWeightAndSeeItsUpdates) {
  const Tensor images = integers({2, 80, 9, 9}, 1);
  const Tensor weight = integers({96, 80, 3, 3}, 2);
  const auto apply = [&](const Tensor& filters) {
    return elements_of(conv2d(images, filters, {}, /*stride=*/{2, 2}));
  };
  for (int update = 0; update < 2; ++update) {
    const std::vector<float> expected = apply(clone(weight));
    run_at_once([&](int /*thread*/) {
      for (int use = 0; use < 3; ++use) EXPECT_TRUE(apply(weight) == expected);
    });
    add_(weight, 1);
  }
}

TEST(WeightCache, ThreadsShareCopiesThatDieWithTheirStorage) {
  constexpr int64_t kBytes = 1000;
  constexpr int64_t kForms = 10;
  const int64_t held_before = cpu::gemm::cached_bytes();
  Ref<Storage> storage = Ref<Storage>::make(kCpu, 1);
  for (int update = 0; update < 5; ++update) {
    const auto use_each_form = [&] {
      for (int64_t use = 0; use < 4 * kForms; ++use) {
        const auto value = static_cast<std::byte>(update * kForms + use % kForms);
        const auto fill = [&](std::byte* to) { std::fill_n(to, kBytes, value); };
        const auto copy = cpu::gemm::cached_form(*storage, {use % kForms}, kBytes, fill);
        EXPECT_TRUE(!copy || std::count(copy->data(), copy->data() + kBytes, value) == kBytes);
      }
    };
    std::thread other(use_each_form);
    use_each_form();
    other.join();
    EXPECT_EQ(cpu::gemm::cached_bytes(), held_before + kForms * kBytes);
    storage->note_write();
  }
  storage = nullptr;
  EXPECT_EQ(cpu::gemm::cached_bytes(), held_before);
}

TEST_P(Threads, ReadAnImageWhileAnotherRemovesItsTag) {
  const Tensor images = integers({2, 4, 48, 48}, 1);
  const Tensor weight = integers({16, 4, 1, 1}, 2);
  const std::vector<float> expected = elements_of(conv2d(images, weight));
  for (int round = 0; round < 4; ++round) {
    const Tensor features = conv2d(images, weight);
    ASSERT_TRUE(features.storage()->tag());
    std::atomic<int> reads_begun = 0;
    run_at_once([&](int thread) {
      if (thread == 0) {
        while (reads_begun < kThreads - 1) run_unlocked([] {});
        const Exposure memory(features.storage());
        const auto* first = reinterpret_cast<const float*>(memory.data());
        EXPECT_TRUE(std::equal(expected.begin(), expected.end(), first));
        return;
      }
      ++reads_begun;
      while (features.storage()->tag()) EXPECT_TRUE(elements_of(features) == expected);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Modes, Threads, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "Graph" : "Eager"; });

}  // namespace
}  // namespace trivet
