#pragma once

// The engine's vector code, compiled once for each instruction set.

#include <cstdint>

#include "base/list.h"
#include "devices/cpu/gemm/axis.h"
#include "devices/cpu/gemm/lookahead.h"

namespace trivet::cpu::gemm {

// A tile is the part of `c` that stays in registers: this many rows of one panel of columns.
inline constexpr int kTileRows = 6;
inline constexpr int64_t kCacheLine = 64;

// A matrix whose element (i, j) is data[rows[i] + columns[j]].
template <class T>
struct Indexed {
  T* data;
  const int64_t* rows;
  const int64_t* columns;

  T* at(int64_t row, int64_t column) const { return data + (rows[row] + columns[column]); }
};

// A matrix cut into panels of `width` columns. Element (i, j) is at
// data[j / width * panel_stride + i * row_stride + j % width].
template <class T>
struct Panels {
  T* data;
  int64_t row_stride;
  int64_t panel_stride;
};

// c = addend + a @ b, over the ranges of the depth in `runs`.
template <class T, class B>
struct BlockProduct {
  int64_t rows;
  int64_t columns;
  List<Range> runs;
  Indexed<const T> a;
  B b;
  Indexed<const T> addend;  // optional; may be `c` itself
  Indexed<T> c;
  int64_t a_step = 0;  // between the columns of `a`, if it is known to be uniform
  Lookahead::Chunks upcoming;
};
template <class T>
using PanelProduct = BlockProduct<T, Panels<const T>>;
template <class T>
using IndexedProduct = BlockProduct<T, Indexed<const T>>;

template <class T>
struct Kernels {
  int64_t lanes;
  int64_t panel_width;

  // Vectors run along the columns. Those of `addend` and `c` are contiguous and need no table.
  // Rows of `b` are read up to a whole number of vectors.
  void (*multiply_tiles)(const PanelProduct<T>& product);
  // The same for Layout::holds_pairs. It may be null, and needs AVX512-BF16 of the processor.
  void (*multiply_pair_tiles)(const PanelProduct<T>& product);
  // Vectors run along the depth, which is contiguous, needs no table, and is one run that ends
  // at least a vector from its start.
  void (*multiply_dots)(const IndexedProduct<T>& product);
  // Vectors run across `batches` products whose elements lie side by side.
  void (*multiply_batches)(const IndexedProduct<T>& product, int64_t batches);

  // Copy a matrix into panels of `panel_width` columns, or of kTileRows columns. It is quicker if
  // rows that are `neighbor_gap` apart lie side by side.
  using Pack = void (*)(Indexed<const T> source, int64_t rows, int64_t columns, Panels<T> panels,
                        int64_t neighbor_gap);
  Pack pack_wide;
  Pack pack_narrow;
  // Copies a matrix with contiguous rows to any layout.
  void (*scatter)(const T* source, int64_t row_stride, int64_t rows, int64_t columns,
                  Indexed<T> destination);
};

// For the best instruction set of this processor.
template <class T>
const Kernels<T>& kernels();
template <>
const Kernels<float>& kernels();
template <>
const Kernels<double>& kernels();

}  // namespace trivet::cpu::gemm
