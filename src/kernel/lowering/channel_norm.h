#pragma once

// Normalization by channels, as reductions and maps. Each direction is a reduce and a map over the
// input as it is, with arithmetic on a few values per channel between them, so that any layout is
// read in its own order and a neighbouring elementwise op can join the map.
//
// The ops submit these steps themselves, unless a device prefers a BatchNormCall.

#include "kernel/call.h"

namespace trivet::channel_norm {

// Which elements share their statistics. A cell is a channel of the whole batch or of one sample,
// and a group is `group_size` neighbouring cells.
class Cells {
 public:
  static Cells across_batch(const Operand& input) { return {input, false, 1}; }
  static Cells within_samples(const Operand& input, int64_t group_size = 1) {
    return {input, true, group_size};
  }

  // [1 or batch, channels, 1, ...].
  const Shape& sizes() const { return sizes_; }
  // [1, channels, 1, ...].
  Shape channel_sizes() const;
  bool is_per_sample() const { return is_per_sample_; }
  int64_t group_size() const { return group_size_; }
  double elements_per_cell() const { return elements_per_cell_; }
  DType dtype() const { return dtype_; }
  Operand allocate() const { return Operand::empty(sizes_, dtype_, device_); }

  // Replaces each value by the average of its group.
  void share_in_groups(const Operand& values) const;
  // Sums the values of each channel's cells, into the sizes of a parameter.
  Operand over_samples(const Operand& values, IntList sizes, double divisor = 1) const;

 private:
  Cells(const Operand& input, bool is_per_sample, int64_t group_size);

  Shape sizes_;
  bool is_per_sample_;
  int64_t group_size_;
  DType dtype_;
  DeviceId device_;
  double elements_per_cell_;
};

// The first two moments of x - pivot in each cell. They give the variance in one pass, without
// cancellation, because the pivot is within a few standard deviations of the mean.
struct Moments {
  MapInput pivot;
  MapInput first;
  MapInput second;
};

// What a cell's elements are multiplied by and then shifted by.
struct Coefficients {
  Operand variance;
  Operand scale;
  Operand shift;
};

// The functions below take calls whose statistics have a value for each cell, and so do the
// gradients of the weight and the bias.

Moments measure(const Operand& input, const Cells& cells);
// Also writes the call's statistics.
Coefficients find_coefficients(const BatchNormCall& call, const Cells& cells,
                               const Moments& moments);
void write_output(const BatchNormCall& call, const Coefficients& coefficients);

enum class Statistics : uint8_t {
  kMeasured,
  kFixed,   // they do not depend on the input
  kFrozen,  // and only the input's gradient is wanted, which then needs no sums
};
void differentiate(const BatchNormGradientCall& call, const Cells& cells, Statistics statistics);

}  // namespace trivet::channel_norm
