// Layer and RMS normalization. A row is read from memory once; the later passes find it in cache.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/layers/norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/layers/slots.h"
#include "devices/cpu/layers/staging.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kElementsPerRange = 1 << 14;

Block as_block(const Operand& vector) {
  return Block::row(vector.data(), vector.dtype, vector.sizes[0], vector.strides[0]);
}

// An optional weight or bias as a dense array.
template <class T>
struct Parameter : Scratch<T> {
  Parameter(const Operand& operand, int64_t size, T absent) : Scratch<T>(size) {
    if (operand.defined()) {
      load_block(as_block(operand), this->data());
    } else {
      std::fill_n(this->data(), size, absent);
    }
  }
};

template <class T>
T& statistic(const Operand& statistics, int64_t row) {
  return statistics.data<T>()[row * statistics.strides[0]];
}

template <class T>
void normalize(const NormCall& call) {
  const Tag<T> d;
  const int64_t size = call.input.sizes[1];
  const Parameter<T> weight(call.weight, size, 1);
  const Parameter<T> bias(call.bias, size, 0);
  const int64_t grain = kElementsPerRange / (size + 1) + 1;
  parallel_for(call.input.sizes[0], grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    const Staging<T> input(call.input);
    const Staging<T> output(call.output);
    const Vector<T> count = hn::Set(d, static_cast<T>(size));
    const Vector<T> epsilon = hn::Set(d, static_cast<T>(call.epsilon));
    for (int64_t row = begin; row < end; ++row) {
      const T* x = input.read(row * call.input.strides[0]);
      Vector<T> mean = hn::Zero(d);
      if (call.mean.defined()) {
        mean = sum_row<T>(size, [=](auto slot) HWY_ATTR { return slot.load(x); }) / count;
        statistic<T>(call.mean, row) = hn::GetLane(mean);
      }
      const Vector<T> squares = sum_row<T>(size, [=](auto slot) HWY_ATTR {
        const Vector<T> deviation = slot.load(x) - mean;
        return deviation * deviation;
      });
      const Vector<T> inverse_std = hn::Set(d, 1) / hn::Sqrt(squares / count + epsilon);
      statistic<T>(call.inverse_std, row) = hn::GetLane(inverse_std);

      const int64_t offset = row * call.output.strides[0];
      for_each_slot<T>(size, [=, w = weight.data(), b = bias.data(),
                              y = output.target(offset)](auto slot) HWY_ATTR {
        slot.store(hn::MulAdd((slot.load(x) - mean) * inverse_std, slot.load(w), slot.load(b)), y);
      });
      output.write(offset);
    }
  });
}

// One row of a gradient call.
template <class T>
struct GradientRow {
  template <class Slot>
  HWY_INLINE Vector<T> standardized(Slot slot) const {
    return (slot.load(x) - mean) * inverse_std;
  }

  HWY_INLINE void add_to_parameters(T* weight_sums, T* bias_sums) const {
    for_each_slot<T>(size, [&](auto slot) HWY_ATTR {
      const Vector<T> gradient = slot.load(g);
      slot.store(hn::MulAdd(gradient, standardized(slot), slot.load(weight_sums)), weight_sums);
      slot.store(gradient + slot.load(bias_sums), bias_sums);
    });
  }

  HWY_INLINE void write_input_gradient(const T* weight, bool centered, T* dx) const {
    const Vector<T> count = hn::Set(Tag<T>(), static_cast<T>(size));
    const auto scaled = [&](auto slot) HWY_ATTR { return slot.load(g) * slot.load(weight); };
    const auto aligned = [&](auto slot) HWY_ATTR { return scaled(slot) * standardized(slot); };
    const Vector<T> along_std = sum_row<T>(size, aligned) / count;
    const Vector<T> along_mean = centered ? sum_row<T>(size, scaled) / count : hn::Zero(Tag<T>());
    for_each_slot<T>(size, [&](auto slot) HWY_ATTR {
      const Vector<T> rest =
          hn::NegMulAdd(standardized(slot), along_std, scaled(slot) - along_mean);
      slot.store(rest * inverse_std, dx);
    });
  }

  Vector<T> mean;
  Vector<T> inverse_std;
  const T* g;
  const T* x;
  int64_t size;
};

// Adds the rows' shares of the weight's gradient, then of the bias's, to `sums` if there are any.
template <class T>
void differentiate_rows(const NormGradientCall& call, int64_t begin, int64_t end, const T* weight,
                        T* sums) {
  const Tag<T> d;
  const int64_t size = call.input.sizes[1];
  const bool centered = call.mean.defined();
  const Staging<T> output_gradient(call.output_gradient);
  const Staging<T> input(call.input);
  std::optional<Staging<T>> input_gradient;
  if (call.input_gradient.defined()) input_gradient.emplace(call.input_gradient);

  for (int64_t i = begin; i < end; ++i) {
    const GradientRow<T> row{hn::Set(d, centered ? statistic<T>(call.mean, i) : 0),
                             hn::Set(d, statistic<T>(call.inverse_std, i)),
                             output_gradient.read(i * call.output_gradient.strides[0]),
                             input.read(i * call.input.strides[0]), size};
    if (sums != nullptr) row.add_to_parameters(sums, sums + size);
    if (!input_gradient) continue;
    const int64_t offset = i * call.input_gradient.strides[0];
    row.write_input_gradient(weight, centered, input_gradient->target(offset));
    input_gradient->write(offset);
  }
}

// The rows are cut into pieces by their sizes alone, and each piece has sums of its own.
template <class T>
void differentiate(const NormGradientCall& call) {
  constexpr int64_t kMostPieces = 64;
  constexpr int64_t kFewestRows = 8;
  const int64_t rows = call.input.sizes[0];
  const int64_t size = call.input.sizes[1];
  const int64_t pieces = std::clamp<int64_t>(
      std::min(rows / kFewestRows, rows * size / kElementsPerRange), 1, kMostPieces);
  const bool has_sums = call.weight_gradient.defined() || call.bias_gradient.defined();
  const int64_t pitch = has_sums ? round_up(2 * size, 16) : 0;  // pieces share no cache line
  const Scratch<T> sums(pieces * pitch);
  const Parameter<T> weight(call.weight, size, 1);

  parallel_tasks(pieces, thread_count(), [&](int64_t piece, int) HWY_ATTR {
    T* own = has_sums ? sums.data() + piece * pitch : nullptr;
    std::fill_n(own, pitch, 0);
    differentiate_rows(call, rows * piece / pieces, rows * (piece + 1) / pieces, weight.data(),
                       own);
  });
  for (int64_t piece = 1; piece < pieces; ++piece) {
    for (int64_t i = 0; i < pitch; ++i) sums[i] += sums[piece * pitch + i];
  }
  if (call.weight_gradient.defined()) store_block(sums.data(), as_block(call.weight_gradient));
  if (call.bias_gradient.defined()) store_block(sums.data() + size, as_block(call.bias_gradient));
}

}  // namespace

void run_norm(const NormCall& call) {
  (call.input.dtype == DType::kFloat64 ? normalize<double> : normalize<float>)(call);
}

void run_norm_gradient(const NormGradientCall& call) {
  (call.input.dtype == DType::kFloat64 ? differentiate<double> : differentiate<float>)(call);
}

}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(run_norm);
HWY_EXPORT(run_norm_gradient);

void run(const NormCall& call) { HWY_DYNAMIC_DISPATCH(run_norm)(call); }
void run(const NormGradientCall& call) { HWY_DYNAMIC_DISPATCH(run_norm_gradient)(call); }

}  // namespace trivet::cpu
#endif
