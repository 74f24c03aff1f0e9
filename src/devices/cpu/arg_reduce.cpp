#include <algorithm>
#include <array>

#include "base/element.h"
#include "devices/cpu/combine.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/rows.h"

namespace trivet::cpu {
namespace {

// The highest key of a run is found with vector instructions, and its position only if it is the
// best so far. Short runs keep that second search rare and cheap.
constexpr int64_t kRunLength = 128;

template <class T>
void find_extremes(List<Block> rows, OrderKey<T> flip) {
  const Block& input = rows[0];
  std::array<T, kRowTileElements> tile;
  std::array<T, kRowTileElements> extremes;
  std::array<int64_t, kRowTileElements> positions;
  const int64_t width = kRowTileElements / input.rows;
  for (int64_t first = 0; first < input.columns; first += width) {
    const Block part = columns_of(input, first, width);
    const T* values = read_block(part, tile.data());
    for (int64_t row = 0; row < part.rows; ++row, values += part.columns) {
      for (int64_t start = 0; start < part.columns; start += kRunLength) {
        const int64_t end = std::min(start + kRunLength, part.columns);
        auto highest = std::numeric_limits<OrderKey<T>>::min();
        for (int64_t i = start; i < end; ++i)
          highest = std::max(highest, order_key(values[i], flip));
        if (first + start > 0 && highest <= order_key(extremes[row], flip)) continue;
        int64_t at = start;
        while (at + 1 < end && order_key(values[at], flip) != highest) ++at;
        extremes[row] = values[at];
        positions[row] = first + at;
      }
    }
  }
  store_block(positions.data(), rows[1]);
  if (rows.size() > 2) store_block(extremes.data(), rows[2]);
}

}  // namespace

void run(const ArgReduceCall& call) {
  const int64_t last = call.input.rank() - 1;
  const Operand indices = call.indices.unsqueeze(last);
  const Operand values = call.values.defined() ? call.values.unsqueeze(last) : Operand();
  SmallVector<const Operand*, 3> operands{&call.input, &indices};
  if (values.defined()) operands.push_back(&values);
  visit_compute_type(call.input.dtype, [&]<class T>(T) {
    const auto flip =
        static_cast<OrderKey<T>>(order_flip(call.input.dtype, call.reducer == Reducer::kMin));
    for_each_row_batch(operands, [&](List<Block> rows) { find_extremes<T>(rows, flip); });
  });
}

}  // namespace trivet::cpu
