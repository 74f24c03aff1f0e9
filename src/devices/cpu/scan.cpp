#include <array>

#include "base/element.h"
#include "devices/cpu/combine.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/rows.h"

namespace trivet::cpu {
namespace {

// A float total would stop growing at 2^24 times its terms, and a double is as fast to add.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, T, double>;

// `results` may be `values`. Returns the last total.
template <class T, Reducer kReducer>
Total<T> scan_run(Total<T> total, const T* values, T* results, int64_t count) {
  int64_t i = 0;
  if constexpr (std::is_same_v<T, float> && kReducer == Reducer::kSum) {
    // Adding pairs first halves the chain of additions, and a double has the bits to spare.
    for (; i + 1 < count; i += 2) {
      const double first = values[i];
      const double pair = first + values[i + 1];
      results[i] = static_cast<T>(total + first);
      total += pair;
      results[i + 1] = static_cast<T>(total);
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i) {
    total = combine<Total<T>>(kReducer, total, values[i]);
    results[i] = static_cast<T>(total);
  }
  return total;
}

template <class T, Reducer kReducer>
void scan_rows(const Block& input, const Block& output) {
  std::array<T, kRowTileElements> tile;
  std::array<Total<T>, kRowTileElements> totals;
  const int64_t width = kRowTileElements / input.rows;
  const bool is_direct = output.dtype == kComputeDTypeOf<T> && output.column_stride == 1;
  for (int64_t first = 0; first < input.columns; first += width) {
    const Block part = columns_of(input, first, width);
    const Block destination = columns_of(output, first, width);
    const T* values = read_block(part, tile.data());
    for (int64_t row = 0; row < part.rows; ++row, values += part.columns) {
      T* results = is_direct ? reinterpret_cast<T*>(destination.data) + row * output.row_stride
                             : tile.data() + row * part.columns;
      const int64_t start = first == 0 ? 1 : 0;
      if (first == 0) totals[row] = results[0] = values[0];
      totals[row] =
          scan_run<T, kReducer>(totals[row], values + start, results + start, part.columns - start);
    }
    if (!is_direct) store_block(tile.data(), destination);
  }
}

template <class T>
auto* scan_for(Reducer reducer) {
  switch (reducer) {
    case Reducer::kSum: return &scan_rows<T, Reducer::kSum>;
    case Reducer::kProduct: return &scan_rows<T, Reducer::kProduct>;
    case Reducer::kMax: return &scan_rows<T, Reducer::kMax>;
    default: return &scan_rows<T, Reducer::kMin>;
  }
}

}  // namespace

void run(const ScanCall& call) {
  const auto scan =
      visit_compute_type(call.output.dtype, [&]<class T>(T) { return scan_for<T>(call.reducer); });
  for_each_row_batch({&call.input, &call.output},
                     [&](List<Block> rows) { scan(rows[0], rows[1]); });
}

}  // namespace trivet::cpu
