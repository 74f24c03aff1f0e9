#include "kernels/peak.h"

#include <atomic>

#include "base/thread_pool.h"
#include "kernels/timing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trivet::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns the operations done. `seed` is opaque and takes the result, so that none is dropped.
int64_t multiply_and_add(std::atomic<float>& seed) {
  // Enough independent sums to hide the latency, and few enough for the registers.
  constexpr int kSums = HWY_ARCH_ARM_A64 ? 24 : 12;
  constexpr int64_t kSteps = 100'000;
  const hn::ScalableTag<float> d;
  const auto half = hn::Set(d, 0.5F);
  hn::Vec<decltype(d)> sums[kSums];
  for (auto& sum : sums) sum = hn::Set(d, seed.load());
  for (int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  for (const auto& sum : sums) seed = hn::GetLane(sum);
  return 2 * kSteps * kSums * static_cast<int64_t>(hn::Lanes(d));
}

}  // namespace trivet::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::bench {

HWY_EXPORT(multiply_and_add);

double measure_peak() {
  std::atomic<float> seed = 0;
  std::atomic<int64_t> operations = 0;
  const auto work = [&] {
    operations = 0;
    parallel_tasks(64 * thread_count(), thread_count(), [&](int64_t, int) {
      operations += HWY_DYNAMIC_DISPATCH(multiply_and_add)(seed);
    });
  };
  const double seconds = best_time(work, 0.4);
  return static_cast<double>(operations) / seconds;
}

}  // namespace trivet::bench
#endif
