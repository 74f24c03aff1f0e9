#pragma once

// The vector work of attention between its matrix products, on a tile of scores.

#include <cstdint>

#include "devices/cpu/gemm/gemm.h"

namespace trivet::cpu {

// A tile's rows are read and written up to a multiple of this many elements.
inline constexpr int64_t kScorePadding = 16;

// The scores of some queries against some keys. Row i sees its first `first_visible + i` columns.
template <class T>
struct ScoreTile {
  Matrix<T> scores;
  int64_t first_visible;
};

// The softmax of the keys seen so far, for each row of a tile.
template <class T>
struct RunningSoftmax {
  T* maxima;
  T* sums;         // of exp(score - maximum)
  T* corrections;  // what the last tile multiplied earlier weights by
};

template <class T>
struct AttentionRows {
  // For the best instruction set of this processor.
  static const AttentionRows& get();

  // Turns scores into exp(score - maximum), with the maximum brought up to date.
  void (*exponentiate)(const ScoreTile<T>& tile, const RunningSoftmax<T>& softmax);
  // Turns scores into weights, and the weights' gradients, which are laid out like the scores, into
  // those of the scores. `means` holds each row's weighted mean of the former.
  void (*differentiate)(const ScoreTile<T>& tile, T* gradients, const T* log_sum_exp,
                        const T* means);
  // The dot product of each pair of rows, which are contiguous.
  void (*dot_rows)(Matrix<const T> a, Matrix<const T> b, T* dots);
};
template <>
const AttentionRows<float>& AttentionRows<float>::get();
template <>
const AttentionRows<double>& AttentionRows<double>::get();

}  // namespace trivet::cpu
