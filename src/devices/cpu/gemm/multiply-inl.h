// The micro-kernels, which keep a few sums in registers while they walk the depth.

#if defined(TRIVET_GEMM_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRIVET_GEMM_MULTIPLY_INL_H
#undef TRIVET_GEMM_MULTIPLY_INL_H
#else
#define TRIVET_GEMM_MULTIPLY_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "base/shape.h"
#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/layers/slots.h"
#include "devices/cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::gemm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::for_each_slot;
using cpu::HWY_NAMESPACE::kLanes;
using cpu::HWY_NAMESPACE::sum_vectors;

// A tile's sums, one row of `b` and one element of `a` must fit in the 16 or 32 registers.
inline constexpr int kPanelVectors = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3 ? 4 : 2;
template <class T>
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;

// ---- Vectors along the columns ----

// Finishes a tile whose last vector reaches past the last column.
template <class T>
HWY_NOINLINE void store_ragged_tile(const PanelProduct<T>& p, Range rows, int64_t column,
                                    const T* sums) {
  const hn::ScalableTag<T> d;
  const int64_t count = p.columns - column;
  for (int64_t row = rows.first; row < rows.end(); ++row, sums += kPanelWidth<T>) {
    const T* addend = p.addend.data ? p.addend.data + p.addend.rows[row] + column : nullptr;
    T* c = p.c.data + p.c.rows[row] + column;
    int64_t j = 0;
    for (; j + kLanes<T> <= count; j += kLanes<T>) {
      const auto sum = hn::Load(d, sums + j);
      hn::StoreU(addend ? hn::Add(sum, hn::LoadU(d, addend + j)) : sum, d, c + j);
    }
    if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
      for (int64_t lane = 0; lane < kLanes<T> - 1 && j < count; ++lane, ++j) {
        c[j] = addend ? sums[j] + addend[j] : sums[j];
      }
    } else {
      const auto inside = hn::FirstN(d, count - j);
      const auto sum = hn::Load(d, sums + j);
      hn::BlendedStore(addend ? hn::Add(sum, hn::MaskedLoad(inside, d, addend + j)) : sum, inside,
                       d, c + j);
    }
  }
}

template <class T, int kRows, int kVectors, class V>
HWY_INLINE void store_tile(const PanelProduct<T>& p, int64_t row, int64_t column,
                           V (&sums)[kRows][kVectors]) {
  const hn::ScalableTag<T> d;
  if (HWY_UNLIKELY(column + kVectors * kLanes<T> > p.columns)) {
    HWY_ALIGN T spilled[kRows * kPanelWidth<T>];
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kVectors; ++j) {
        hn::Store(sums[i][j], d, spilled + i * kPanelWidth<T> + j * kLanes<T>);
      }
    }
    return store_ragged_tile(p, {row, kRows}, column, spilled);
  }
  if (p.addend.data) {
    for (int i = 0; i < kRows; ++i) {
      const T* addend = p.addend.data + p.addend.rows[row + i] + column;
      for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = hn::Add(sums[i][j], hn::LoadU(d, addend + j * kLanes<T>));
      }
    }
  }
  const Indexed<T> c = p.c;
  for (int i = 0; i < kRows; ++i) {
    T* to = c.data + c.rows[row + i] + column;
    for (int j = 0; j < kVectors; ++j) hn::StoreU(sums[i][j], d, to + j * kLanes<T>);
  }
}

// Spreads the requests for upcoming memory evenly over a product. A burst of them would use up the
// core's miss buffers, which the kernel's own loads need.
class Fetcher {
 public:
  static constexpr int64_t kInterval = 16;  // steps of the depth between two turns

  Fetcher(Lookahead::Chunks chunks, int64_t turns)
      : next_(chunks.begin()),
        end_(chunks.end()),
        pace_(chunks.empty() ? 0 : ceil_div(std::ssize(chunks), std::max<int64_t>(turns, 1))) {}

  HWY_INLINE void take_turn() {
    for (const auto* const stop = std::min(next_ + pace_, end_); next_ < stop; ++next_) {
      prefetch_bytes(*next_, Lookahead::kChunkBytes);
    }
  }

 private:
  const std::byte* const* next_;
  const std::byte* const* end_;
  int64_t pace_;
};

// What a tile's factors are: numbers of the sums' type, or pairs of bfloat16 in the place of
// floats.
struct Numbers {
  template <class V>
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    return hn::MulAdd(a, b, sum);
  }
};
#if HWY_TARGET == HWY_AVX3
struct Pairs {
  // In assembly, as the instruction is an extension of the target that this is compiled for.
  template <class V>
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#endif

// A strip is a row of tiles. Its rows of `a` stay in L1 while the panels of `b` stream from L2.
// A kStep above 0 promises that `a` moves by it, which saves instructions.
template <class T, class Factors, int kRows, int kVectors, int kStep = 0>
HWY_NOINLINE void multiply_strip(const PanelProduct<T>& p, int64_t row, Range panels,
                                 Fetcher& shared_fetcher) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const T* a[kRows];
  for (int i = 0; i < kRows; ++i) {
    a[i] = p.a.data + p.a.rows[row + i] + (kStep > 0 ? p.a.columns[0] : 0);
    asm("" : "+r"(a[i]));  // or the compiler redoes this addition inside the loop
  }
  const int64_t b_step = p.b.row_stride;
  const int64_t b_ahead = 6 * b_step;  // the time of a load from L2
  Fetcher fetcher = shared_fetcher;

  for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
    V sums[kRows][kVectors];
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::Zero(d);
    }
    for (const Range& run : p.runs) {
      const T* b = p.b.data + panel * p.b.panel_stride + run.first * b_step;
      const auto step = [&](int64_t k) HWY_ATTR __attribute__((always_inline)) {
        const int64_t offset = kStep > 0 ? k * kStep : p.a.columns[k];
        V b_row[kVectors];
        for (int j = 0; j < kVectors; ++j) {
          b_row[j] = hn::LoadU(d, b + j * kLanes<T>);
          if constexpr (sizeof(V) == kCacheLine) hwy::Prefetch(b + b_ahead + j * kLanes<T>);
        }
        b += b_step;
        for (int i = 0; i < kRows; ++i) {
          const V factor = hn::Set(d, a[i][offset]);
          for (int j = 0; j < kVectors; ++j) {
            sums[i][j] = Factors::multiply_add(factor, b_row[j], sums[i][j]);
          }
        }
      };
      int64_t k = run.first;
      for (const int64_t end = run.end(); k + Fetcher::kInterval <= end;) {
        fetcher.take_turn();
        for (const int64_t stop = k + Fetcher::kInterval; k != stop; k += 2) {
          step(k);
          step(k + 1);
        }
      }
      if (k < run.end()) fetcher.take_turn();
      for (; k < run.end(); ++k) step(k);
    }
    store_tile(p, row, panel * kPanelWidth<T>, sums);
  }
  shared_fetcher = fetcher;
}

// Chooses the kernel for tiles of `rows` by `vectors`.
template <class T, class Factors, int kRows = kTileRows, int kVectors = kPanelVectors>
HWY_INLINE auto strip_kernel(int64_t rows, int64_t vectors, const PanelProduct<T>& p) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return strip_kernel<T, Factors, kRows - 1>(rows, vectors, p);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return strip_kernel<T, Factors, kRows, kVectors - 1>(kRows, vectors, p);
  }
  if constexpr (kRows == kTileRows && kVectors == kPanelVectors) {
    if (p.a_step == 1) return &multiply_strip<T, Factors, kRows, kVectors, 1>;
    if (p.a_step == kTileRows) return &multiply_strip<T, Factors, kRows, kVectors, kTileRows>;
  }
  return &multiply_strip<T, Factors, kRows, kVectors>;
}

template <class T, class Factors>
void multiply_tiles(const PanelProduct<T>& p) {
  const int64_t vectors = ceil_div(p.columns, kLanes<T>);
  const int64_t panels = vectors / kPanelVectors;
  const int64_t rest = vectors % kPanelVectors;
  int64_t turns = 0;
  for (const Range& run : p.runs) turns += ceil_div(run.count, Fetcher::kInterval);
  Fetcher fetcher(p.upcoming, turns * ceil_div(p.rows, kTileRows) * (panels + (rest > 0)));
  for (int64_t row = 0; row < p.rows;) {
    // A strip of one or two rows waits for its sums, so the last two strips share their rows.
    const int64_t left = p.rows - row;
    const int64_t rows =
        left > kTileRows && left <= kTileRows + 2 ? 4 : std::min<int64_t>(left, kTileRows);
    if (panels > 0) strip_kernel<T, Factors>(rows, kPanelVectors, p)(p, row, {0, panels}, fetcher);
    if (rest > 0) strip_kernel<T, Factors>(rows, rest, p)(p, row, {panels, 1}, fetcher);
    row += rows;
  }
}

// ---- Vectors along the depth ----

template <class T, int kRows, int kColumns>
HWY_NOINLINE void multiply_dot_tile(const IndexedProduct<T>& p, int64_t row, int64_t column) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const T* a[kRows];
  const T* b[kColumns];
  V sums[kRows][kColumns];
  for (int j = 0; j < kColumns; ++j) b[j] = p.b.data + p.b.columns[column + j];
  for (int i = 0; i < kRows; ++i) {
    a[i] = p.a.data + p.a.rows[row + i];
    for (int j = 0; j < kColumns; ++j) sums[i][j] = hn::Zero(d);
  }
  const auto accumulate = [&](int64_t k, const auto& keep) HWY_ATTR {
    for (int i = 0; i < kRows; ++i) {
      const V factor = keep(hn::LoadU(d, a[i] + k));
      for (int j = 0; j < kColumns; ++j) {
        sums[i][j] = hn::MulAdd(factor, keep(hn::LoadU(d, b[j] + k)), sums[i][j]);
      }
    }
  };
  const int64_t end = p.runs.front().end();
  int64_t k = p.runs.front().first;
  if constexpr (kRows * kColumns == 1) {
    // One sum would wait for itself at every step.
    const int64_t count = (end - k) / kLanes<T>;
    sums[0][0] = sum_vectors<T>(count, [&](int64_t i) HWY_ATTR {
      return hn::LoadU(d, a[0] + k + i * kLanes<T>) * hn::LoadU(d, b[0] + k + i * kLanes<T>);
    });
    k += count * kLanes<T>;
  }
  for (; k + kLanes<T> <= end; k += kLanes<T>) accumulate(k, [](V v) HWY_ATTR { return v; });
  if (k < end) {
    // The last vector overlaps the one before, so that it stays inside the operands.
    const auto seen = hn::FirstN(d, k + kLanes<T> - end);
    accumulate(end - kLanes<T>, [&](V v) HWY_ATTR { return hn::IfThenZeroElse(seen, v); });
  }
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) {
      T sum = hn::GetLane(hn::SumOfLanes(d, sums[i][j]));
      if (p.addend.data) sum += *p.addend.at(row + i, column + j);
      *p.c.at(row + i, column + j) = sum;
    }
  }
}

template <class T, int kRows>
void multiply_dot_strip(const IndexedProduct<T>& p, int64_t row) {
  int64_t column = 0;
  for (; column + 2 <= p.columns; column += 2) multiply_dot_tile<T, kRows, 2>(p, row, column);
  if (column < p.columns) multiply_dot_tile<T, kRows, 1>(p, row, column);
}

template <class T>
void multiply_dots(const IndexedProduct<T>& p) {
  int64_t row = 0;
  for (; row + kTileRows <= p.rows; row += kTileRows) multiply_dot_strip<T, kTileRows>(p, row);
  for (; row < p.rows; ++row) multiply_dot_strip<T, 1>(p, row);
}

// ---- Vectors across the batches ----

// Returns the first batch that is left over.
template <int kRows, int kVectors, class D, class T>
HWY_INLINE int64_t multiply_batch_tiles(D d, const IndexedProduct<T>& p, int64_t row,
                                        int64_t column, int64_t batch, int64_t batches) {
  using V = hn::Vec<D>;
  constexpr int64_t kStep = hn::MaxLanes(D());
  // A window's last taps are the first to reach a pixel, so they are fetched two strips ahead.
  constexpr int64_t kFreshTaps = 5;
  const Range last = p.runs.empty() ? Range{} : p.runs.back();
  const Range fresh{std::max(last.first, last.end() - kFreshTaps),
                    std::min(last.count, kFreshTaps)};
  const int64_t ahead = p.a.rows[std::min(row + 2 * kRows, p.rows - 1)] - p.a.rows[row];
  for (; batch + kVectors * kStep <= batches; batch += kVectors * kStep) {
    const T* a[kRows];
    V sums[kRows][kVectors];
    for (int i = 0; i < kRows; ++i) {
      a[i] = p.a.data + p.a.rows[row + i] + batch;
      const T* addend = p.addend.data ? p.addend.at(row + i, column) + batch : nullptr;
      for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = addend ? hn::LoadU(d, addend + j * kStep) : hn::Zero(d);
      }
    }
    for (int64_t k = fresh.first; k < fresh.end(); ++k) {
      for (int i = 0; i < kRows; ++i) hwy::Prefetch(a[i] + p.a.columns[k] + ahead);
    }
    for (const Range& run : p.runs) {
      for (int64_t k = run.first; k < run.end(); ++k) {
        for (int j = 0; j < kVectors; ++j) {
          const V factor = hn::LoadU(d, p.b.at(k, column) + batch + j * kStep);
          for (int i = 0; i < kRows; ++i) {
            const V value = hn::LoadU(d, a[i] + p.a.columns[k] + j * kStep);
            sums[i][j] = hn::MulAdd(factor, value, sums[i][j]);
          }
        }
      }
    }
    for (int i = 0; i < kRows; ++i) {
      T* c = p.c.at(row + i, column) + batch;
      for (int j = 0; j < kVectors; ++j) hn::StoreU(sums[i][j], d, c + j * kStep);
    }
  }
  return batch;
}

template <class T, int kRows>
HWY_NOINLINE void multiply_batch_strip(const IndexedProduct<T>& product, int64_t row,
                                       Range batches) {
  const IndexedProduct<T> p = product;  // a copy, which the stores cannot alias
  const hn::ScalableTag<T> d;
  for (int64_t column = 0; column < p.columns; ++column) {
    int64_t batch = multiply_batch_tiles<kRows, 2>(d, p, row, column, batches.first, batches.end());
    batch = multiply_batch_tiles<kRows, 1>(d, p, row, column, batch, batches.end());
    multiply_batch_tiles<kRows, 1>(hn::CappedTag<T, 1>(), p, row, column, batch, batches.end());
  }
}

template <class T>
void multiply_batches(const IndexedProduct<T>& p, int64_t batches) {
  constexpr int kRows = 4;
  // The strips share `b` and most of `a`, so they take as many batches at a time as L1 holds.
  constexpr int64_t kBytesOfB = 8 * 1024;
  int64_t depth = 1;
  for (const Range& run : p.runs) depth += run.count;
  const int64_t most = round_up(ceil_div(kBytesOfB / int64_t{sizeof(T)}, depth), 2 * kLanes<T>);
  for (int64_t first = 0; first < batches; first += most) {
    const Range part{first, std::min(most, batches - first)};
    int64_t row = 0;
    for (; row + kRows <= p.rows; row += kRows) multiply_batch_strip<T, kRows>(p, row, part);
    for (; row < p.rows; ++row) multiply_batch_strip<T, 1>(p, row, part);
  }
}

}  // namespace trivet::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
