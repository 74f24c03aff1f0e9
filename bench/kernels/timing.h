#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/function_ref.h"

namespace trivet::bench {

// The seconds of the fastest run of `work`, which repeats for `seconds` and at least twice.
inline double best_time(FunctionRef<void()> work, double seconds) {
  double best = HUGE_VAL;
  for (int runs = 0; runs < 2 || seconds > 0; ++runs) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
    seconds -= taken.count();
  }
  return best;
}

}  // namespace trivet::bench
