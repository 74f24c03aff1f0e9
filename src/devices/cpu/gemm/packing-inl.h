// Moves blocks between the layouts of the operands and those of the micro-kernels.

#if defined(TRIVET_GEMM_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRIVET_GEMM_PACKING_INL_H
#undef TRIVET_GEMM_PACKING_INL_H
#else
#define TRIVET_GEMM_PACKING_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/gemm/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::gemm::HWY_NAMESPACE {

// The lanes in 128 bits, within which every instruction set shuffles cheaply.
template <class T>
inline constexpr int kBlockLanes = 16 / sizeof(T);

// How many of the first `count` offsets are consecutive.
HWY_INLINE int64_t consecutive(const int64_t* offsets, int64_t count) {
  int64_t length = 1;
  while (length < count && offsets[length] == offsets[0] + length) ++length;
  return length;
}

// Loads 128 bits from every kBlockLanes-th line into one vector.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* const* lines, int64_t offset) {
  if constexpr (hn::MaxLanes(D()) == kBlockLanes<T>) {
    return hn::LoadU(d, lines[0] + offset);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, lines + hn::MaxLanes(half), offset),
                       load_blocks(half, lines, offset));
  }
}

// Lane j of `vectors[i]` becomes lines[j][offset + i].
template <class T, class V>
HWY_INLINE void load_transposed(const T* const* lines, int64_t offset,
                                V (&vectors)[kBlockLanes<T>]) {
  const hn::ScalableTag<T> d;
  constexpr int kHalf = kBlockLanes<T> / 2;
  for (int i = 0; i < kBlockLanes<T>; ++i) vectors[i] = load_blocks(d, lines + i, offset);
  for (int round = 0; round < kHalf; ++round) {
    V mixed[kBlockLanes<T>];
    for (int i = 0; i < kHalf; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, vectors[i], vectors[i + kHalf]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, vectors[i], vectors[i + kHalf]);
    }
    for (int i = 0; i < kBlockLanes<T>; ++i) vectors[i] = mixed[i];
  }
}

// Packs whole panels whose columns are contiguous, a row at a time as the source lies in memory.
template <class T, int kWidth>
void copy_panels(Indexed<const T> source, int64_t rows, int64_t columns, Panels<T> panels) {
  constexpr int64_t kRowsAhead = 8;
  constexpr int64_t kLine = kCacheLine / sizeof(T);
  const hn::ScalableTag<T> d;
  for (int64_t row = 0; row < rows; ++row) {
    const T* ahead = source.at(std::min(row + kRowsAhead, rows - 1), 0);
    for (int64_t j = 0; j < columns + kLine - 1; j += kLine) hwy::Prefetch(ahead + j);
    const T* from = source.at(row, 0);
    T* to = panels.data + row * kWidth;
    for (int64_t j = 0; j < columns; j += kWidth, to += panels.panel_stride) {
      if constexpr (kWidth % kLanes<T> == 0) {
        for (int i = 0; i < kWidth; i += kLanes<T>)
          hn::StoreU(hn::LoadU(d, from + j + i), d, to + i);
      } else if (j + kWidth < columns) {
        // One wider move, whose excess the next row overwrites or the panel's spare rows take.
        std::memcpy(to, from + j, std::bit_ceil(unsigned{kWidth}) * sizeof(T));
      } else {
        std::memcpy(to, from + j, kWidth * sizeof(T));
      }
    }
  }
}

// Packs the contiguous columns of a last panel, and fills up its last vector with zeros.
template <class T, int kWidth>
void copy_partial_panel(Indexed<const T> source, int64_t rows, int64_t columns, T* to) {
  for (int64_t row = 0; row < rows; ++row, to += kWidth) {
    for_each_slot<T>(columns, [=, from = source.at(row, 0)](auto slot) HWY_ATTR {
      hn::StoreU(slot.load(from), hn::ScalableTag<T>(), to + slot.offset);
    });
  }
}

// Whether kBlockLanes rows, `gap` apart from `row` on, lie side by side.
template <class T>
HWY_INLINE bool are_neighbors(const int64_t* offsets, int64_t row, int64_t gap) {
  for (int i = 1; i < kBlockLanes<T>; ++i) {
    if (offsets[row + i * gap] != offsets[row] + i) return false;
  }
  return true;
}

// Packs up to kGroup columns of a panel. The last column is repeated to fill the group.
template <class T, int kWidth, int kGroup>
void gather_columns(Indexed<const T> source, int64_t rows, int64_t columns, T* HWY_RESTRICT to,
                    int64_t gap) {
  const hn::ScalableTag<T> d;
  const T* lines[kGroup];
  for (int j = 0; j < kGroup; ++j) {
    lines[j] = source.data + source.columns[std::min<int64_t>(j, columns - 1)];
  }
  for (int64_t start = 0; start < std::min(gap, rows); ++start) {
    for (int64_t row = start; row < rows; row += gap) {
      if constexpr (kGroup == kLanes<T>) {
        // The last few rows are packed along with some that were packed already.
        const int64_t reach = (kBlockLanes<T> - 1) * gap;
        int64_t first = row;
        while (first + reach >= rows && first >= gap) first -= gap;
        if (first + reach < rows && are_neighbors<T>(source.rows, first, gap)) {
          hn::Vec<decltype(d)> vectors[kBlockLanes<T>];
          load_transposed(lines, source.rows[first], vectors);
          for (int i = 0; i < kBlockLanes<T>; ++i) {
            hn::StoreU(vectors[i], d, to + (first + i * gap) * kWidth);
          }
          row = first + reach;
          continue;
        }
      }
      for (int j = 0; j < kGroup; ++j) to[row * kWidth + j] = lines[j][source.rows[row]];
    }
  }
}

template <class T, int kWidth>
void pack(Indexed<const T> source, int64_t rows, int64_t columns, Panels<T> panels,
          int64_t neighbor_gap) {
  constexpr int kGroup = kWidth % kLanes<T> == 0 ? kLanes<T> : kWidth;
  while (columns > 0) {
    const int64_t adjacent = consecutive(source.columns, columns);
    int64_t count = adjacent / kWidth * kWidth;
    if (count > 0) {
      copy_panels<T, kWidth>(source, rows, count, panels);
    } else if (kGroup == kLanes<T> && adjacent == columns) {
      return copy_partial_panel<T, kWidth>(source, rows, columns, panels.data);
    } else {
      count = kWidth;
      for (int64_t j = 0; j < std::min(count, columns); j += kGroup) {
        gather_columns<T, kWidth, kGroup>({source.data, source.rows, source.columns + j}, rows,
                                          columns - j, panels.data + j, neighbor_gap);
      }
    }
    source.columns += count;
    panels.data += count / kWidth * panels.panel_stride;
    columns -= count;
  }
}

// Scatters kGroup columns, with vector stores wherever the destination's rows are contiguous.
template <class T, int kGroup>
void scatter_columns(const T* source, int64_t row_stride, int64_t rows, Indexed<T> destination) {
  const hn::ScalableTag<T> d;
  T* columns[kGroup];
  for (int j = 0; j < kGroup; ++j) columns[j] = destination.data + destination.columns[j];
  for (int64_t row = 0; row < rows;) {
    const int64_t offset = destination.rows[row];
    if (kGroup > 1 && row + kLanes<T> <= rows &&
        consecutive(destination.rows + row, kLanes<T>) == kLanes<T>) {
      const T* lines[kLanes<T>];
      for (const T*& line : lines) line = source + row++ * row_stride;
      for (int j = 0; j + kBlockLanes<T> <= kGroup; j += kBlockLanes<T>) {
        hn::Vec<decltype(d)> vectors[kBlockLanes<T>];
        load_transposed(lines, j, vectors);
        for (int i = 0; i < kBlockLanes<T>; ++i) hn::StoreU(vectors[i], d, columns[j + i] + offset);
      }
    } else {
      for (int j = 0; j < kGroup; ++j) columns[j][offset] = source[row * row_stride + j];
      ++row;
    }
  }
}

template <class T>
void scatter(const T* source, int64_t row_stride, int64_t rows, int64_t columns,
             Indexed<T> destination) {
  if (consecutive(destination.columns, columns) == columns && columns > 1) {
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(source + row * row_stride, columns, destination.at(row, 0));
    }
    return;
  }
  // No more columns at once than L1 has ways, as they are often a power of two apart.
  constexpr int kGroup = 8;
  for (; columns >= kGroup; columns -= kGroup, source += kGroup, destination.columns += kGroup) {
    scatter_columns<T, kGroup>(source, row_stride, rows, destination);
  }
  for (; columns > 0; --columns, ++source, ++destination.columns) {
    scatter_columns<T, 1>(source, row_stride, rows, destination);
  }
}

}  // namespace trivet::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
