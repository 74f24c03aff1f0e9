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

template <class T, Reducer kReducer>
void scan_rows(const Block& input, const Block& output) {
  std::array<T, kRowTileElements> tile;
  std::array<Total<T>, kRowTileElements> totals;
  const int64_t width = kRowTileElements / input.rows;
  for (int64_t first = 0; first < input.columns; first += width) {
    const Block part = columns_of(input, first, width);
    const T* values = read_block(part, tile.data());
    for (int64_t row = 0; row < part.rows; ++row) {
      int64_t i = row * part.columns;
      const int64_t end = i + part.columns;
      Total<T> total = first == 0 ? values[i] : combine<Total<T>>(kReducer, totals[row], values[i]);
      for (tile[i++] = static_cast<T>(total); i < end; ++i) {
        total = combine<Total<T>>(kReducer, total, values[i]);
        tile[i] = static_cast<T>(total);
      }
      totals[row] = total;
    }
    store_block(tile.data(), columns_of(output, first, width));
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
