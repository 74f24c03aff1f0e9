#pragma once

// What the tests of the kernels share. Elements are small integers, so that every sum of products
// is exact in any order and can be compared for equality.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>
#include <vector>

#include "base/element.h"
#include "base/thread_pool.h"
#include "devices/cpu/instruction_set.h"
#include "tensor/operand.h"

namespace trivet::cpu {

// An operand's elements in row-major order.
using Values = std::vector<double>;

inline std::vector<int64_t> element_offsets(const Operand& operand) {
  std::vector<int64_t> offsets{0};
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    const int64_t size = operand.sizes[dim];
    const int64_t stride = operand.strides[dim];
    std::vector<int64_t> longer(offsets.size() * size);
    int64_t* to = longer.data();
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < size; ++i) *to++ = offset + i * stride;
    }
    offsets.swap(longer);
  }
  return offsets;
}

inline Values values_of(const Operand& operand) {
  if (!operand.defined()) return {};
  const std::vector<int64_t> offsets = element_offsets(operand);
  Values values(offsets.size());
  visit_element(operand.dtype, [&]<class T>(T) {
    const T* data = operand.data<T>();
    double* to = values.data();
    for (const int64_t offset : offsets) *to++ = convert<double>(data[offset]);
  });
  return values;
}

// Rounds as a store to `dtype` does.
inline Values rounded(Values values, DType dtype) {
  visit_element(dtype, [&]<class T>(T) {
    for (double& value : values) value = convert<double>(convert<T>(value));
  });
  return values;
}

// The largest error, over the root mean square of the expected values. NaN counts as infinite.
inline double relative_error(const Values& actual, const Values& expected) {
  double largest = 0;
  double squares = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual[i] - expected[i]);
    largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
    squares += expected[i] * expected[i];
  }
  return largest == 0 ? 0 : largest / std::sqrt(squares / static_cast<double>(expected.size()));
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat
class ProductTest : public testing::Test {
 protected:
  void TearDown() override {
    use_instruction_set(instruction_set_);
    set_thread_count(threads_);
  }

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  // Dense, with its dims in `order`.
  Operand filled(IntList sizes, DType dtype, IntList order, double unit = 1) {
    const Operand operand = Operand::empty(sizes, strides_in_order(sizes, order), dtype, kCpu);
    visit_element(dtype, [&]<class T>(T) {
      T* data = operand.data<T>();
      for (int64_t i = operand.numel(); i-- > 0;) {
        data[i] = convert<T>(static_cast<double>(static_cast<int64_t>(random_() % 7) - 3) * unit);
      }
    });
    return operand;
  }

  // In any order, and at times with gaps, reversed or, if it may be, expanded.
  Operand strided(IntList sizes, DType dtype, bool may_repeat) {
    Shape order = all_dims(std::ssize(sizes));
    std::shuffle(order.begin(), order.end(), random_);
    const int64_t dim = between(0, std::ssize(sizes) - 1);
    Shape stored = sizes;
    const int64_t kind = between(0, 7);
    if (kind == 0) {
      stored[dim] = 2 * sizes[dim] + 1;
      return filled(stored, dtype, order).narrow(dim, 1, sizes[dim], 2);
    }
    if (kind == 1 && may_repeat) {
      stored[dim] = 1;
      return filled(stored, dtype, order).expand(sizes);
    }
    const Operand dense = filled(sizes, dtype, order);
    return kind == 2 && sizes[dim] > 0 ? dense.flip(dim) : dense;
  }

  // Runs `test` with each instruction set of this processor.
  static void on_every_target(const std::function<void()>& test) {
    const std::string_view chosen = instruction_set();
    for (const std::string_view name : instruction_sets()) {
      SCOPED_TRACE(name);
      use_instruction_set(name);
      test();
    }
    use_instruction_set(chosen);
  }

  // So that an element that is left unwritten shows.
  static void spoil(const Operand& result) {
    const auto [low, high] = result.extent();
    std::memset(result.storage->data() + low * size_of(result.dtype), 0x7f,
                (high - low) * size_of(result.dtype));
  }

  static void expect_on_every_target(const std::function<void()>& compute, const Operand& result,
                                     const Values& exact, double tolerance = 0) {
    const Values expected = rounded(exact, result.dtype);
    on_every_target([&] {
      spoil(result);
      compute();
      ASSERT_LE(relative_error(values_of(result), expected), tolerance);
    });
  }

  static void expect_same_on_any_threads(const std::function<void()>& compute,
                                         const Operand& result) {
    set_thread_count(1);
    compute();
    const Values alone = values_of(result);
    for (const int threads : {2, 7}) {
      set_thread_count(threads);
      compute();
      EXPECT_TRUE(values_of(result) == alone) << "on " << threads << " threads";
    }
  }

 private:
  std::string_view instruction_set_ = instruction_set();
  int threads_ = thread_count();
  std::minstd_rand random_;
};

}  // namespace trivet::cpu
