// Values become integer keys with their positions attached. No two such items are equal, so any
// algorithm is stable, and one serves every dtype.

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/element.h"
#include "devices/cpu/combine.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/rows.h"
#include "devices/cpu/scratch.h"

namespace trivet::cpu {
namespace {

template <class Key>
struct KeyAndPosition {
  Key key;
  Key position;

  bool operator<(const KeyAndPosition& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

constexpr int kMostDigitBits = 11;
// With fewer items than this for each bit that varies, comparing beats counting.
constexpr int64_t kItemsPerBit = 2;
// Top-k gathers at least this many candidates between two cuts.
constexpr int64_t kLeastCandidates = 16;
// It looks at this many values together, since most such runs have no candidate.
constexpr int64_t kRunLength = 32;
// Up to this length, comparing all pairs in vectors beats a sort's unpredictable branches.
constexpr int64_t kShortRow = 32;

template <class Item>
void distribute(const Item* items, int64_t count, int shift, int bits, Item* result) {
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  using Count = decltype(Item::position);
  std::array<Count, 1 << kMostDigitBits> next;
  std::fill_n(next.begin(), mask + 1, 0);
  for (int64_t i = 0; i < count; ++i) ++next[items[i].key >> shift & mask];
  std::exclusive_scan(next.begin(), next.begin() + mask + 1, next.begin(), Count{0});
  for (int64_t i = 0; i < count; ++i) {
    const Item item = items[i];
    result[next[item.key >> shift & mask]++] = item;
  }
}

// For items in the order of their positions. Returns the buffer that holds the result.
template <class Item>
Item* radix_sort(Item* items, int64_t count, Item* spare) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < count; ++i) varying |= items[i].key ^ items[0].key;
  if (count < kItemsPerBit * std::popcount(varying)) {
    std::sort(items, items + count);
    return items;
  }
  // Wide digits save passes, but each pass also has to go over a counter for every digit.
  const int bits =
      std::clamp<int>(std::bit_width(static_cast<uint64_t>(count)) - 2, 6, kMostDigitBits);
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    distribute(items, count, shift, bits, spare);
    std::swap(items, spare);
    varying &= ~(((uint64_t{1} << bits) - 1) << shift);
  }
  return items;
}

// Sorts rows of one length, and keeps the first `wanted` results of each.
template <class T>
class RowSorter {
 public:
  RowSorter(int64_t length, int64_t wanted, int64_t flip)
      : length_(length),
        wanted_(wanted),
        capacity_(wanted + std::max(wanted, kLeastCandidates)),
        flip_(static_cast<OrderKey<T>>(flip)),
        items_(selects() ? capacity_ + kRunLength : 2 * length),
        bests_(selects() ? 2 * ceil_div(length, kRunLength) : 0) {}

  void sort(const T* row, T* values, int64_t* positions) {
    const Item* sorted = selects()              ? select(row)
                         : length_ <= kShortRow ? rank_all(row)
                                                : sort_all(row);
    for (int64_t i = 0; i < wanted_; ++i) {
      positions[i] = static_cast<int64_t>(sorted[i].position);
      values[i] = row[sorted[i].position];
    }
  }

 private:
  using Key = std::make_unsigned_t<OrderKey<T>>;
  using Item = KeyAndPosition<Key>;

  // Selecting compares and sorting counts, which is faster unless most values can be skipped.
  bool selects() const { return wanted_ <= length_ / kRunLength; }

  Key key_of(T value) const {
    constexpr Key kSignBit = ~(~Key{0} >> 1);
    return static_cast<Key>(order_key(value, 0) ^ flip_) ^ kSignBit;
  }

  const Item* sort_all(const T* row) {
    for (int64_t i = 0; i < length_; ++i) items_[i] = {key_of(row[i]), static_cast<Key>(i)};
    return radix_sort(items_.data(), length_, items_.data() + length_);
  }

  // An item's place is the number of items that go before it.
  const Item* rank_all(const T* row) {
    const auto length = static_cast<int32_t>(length_);
    std::array<OrderKey<T>, kShortRow> keys{};
    for (int32_t i = 0; i < length; ++i) keys[i] = order_key(row[i], 0) ^ flip_;
    for (int32_t i = 0; i < length; ++i) {
      int32_t place = 0;
      for (int32_t j = 0; j < length; ++j)
        place += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
      items_[place].position = i;
    }
    return items_.data();
  }

  // Notes the best key of each run, and returns one that `wanted` of those reach.
  Key first_bar(const T* row) {
    const int64_t runs = ceil_div(length_, kRunLength);
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t end = std::min((run + 1) * kRunLength, length_);
      Key best = ~Key{0};
      for (int64_t i = run * kRunLength; i < end; ++i) best = std::min(best, key_of(row[i]));
      bests_[run] = best;
    }
    Key* copies = std::copy_n(bests_.data(), runs, bests_.data() + runs) - runs;
    std::nth_element(copies, copies + wanted_ - 1, copies + runs);
    return copies[wanted_ - 1];
  }

  // Whenever there are enough candidates the worst go, and the last one left sets the bar.
  const Item* select(const T* row) {
    Item* items = items_.data();
    int64_t count = 0;
    Key bar = first_bar(row);
    for (int64_t start = 0; start < length_; start += kRunLength) {
      const int64_t end = std::min(start + kRunLength, length_);
      if (bests_[start / kRunLength] > bar) continue;
      for (int64_t i = start; i < end; ++i) {
        items[count] = {key_of(row[i]), static_cast<Key>(i)};
        count += key_of(row[i]) <= bar;
      }
      if (count < capacity_) continue;
      std::nth_element(items, items + wanted_ - 1, items + count);
      count = wanted_;
      bar = items[wanted_ - 1].key;
    }
    std::partial_sort(items, items + wanted_, items + count);
    return items;
  }

  int64_t length_;
  int64_t wanted_;
  int64_t capacity_;
  OrderKey<T> flip_;
  Scratch<Item> items_;
  Scratch<Key> bests_;
};

template <class T>
void sort_rows(List<Block> rows, bool descending) {
  const Block& input = rows[0];
  const int64_t wanted = rows[1].columns;
  RowSorter<T> sorter(input.columns, wanted, order_flip(input.dtype, descending));
  const Scratch<T> buffer(input.rows * input.columns);
  const Scratch<T> values(input.rows * wanted);
  const Scratch<int64_t> positions(input.rows * wanted);
  const T* loaded = read_block(input, buffer.data());
  for (int64_t row = 0; row < input.rows; ++row) {
    sorter.sort(loaded + row * input.columns, &values[row * wanted], &positions[row * wanted]);
  }
  store_block(values.data(), rows[1]);
  store_block(positions.data(), rows[2]);
}

// Sorting truth values is a partition, which is also how `nonzero` finds the true ones.
void partition_row(const Block& input, bool descending, const Block& values, const Block& indices) {
  const int64_t length = input.columns;
  const std::byte* truths = input.data;
  const int64_t step = input.column_stride;
  const int64_t wanted = indices.columns;
  auto* positions = reinterpret_cast<int64_t*>(indices.data);
  const int64_t position_step = indices.column_stride;
  int64_t count = 0;
  for (const bool truth : {descending, !descending}) {
    const int64_t start = count;
    // Writing every position and keeping some avoids a branch that cannot be predicted.
    for (int64_t i = 0; i < length && count < wanted; ++i) {
      positions[count * position_step] = i;
      count += (truths[i * step] != std::byte{0}) == truth;
    }
    std::byte value{truth};
    copy_block(Block::row(&value, DType::kBool, count - start, 0),
               columns_of(values, start, count - start));
  }
}

}  // namespace

void run(const SortCall& call) {
  for_each_row_batch({&call.input, &call.values, &call.indices}, [&](List<Block> rows) {
    if (call.input.dtype != DType::kBool) {
      // A float's position has 32 bits.
      const bool is_too_long = is_floating(call.input.dtype) && rows[0].columns > UINT32_MAX;
      return visit_compute_type(is_too_long ? DType::kFloat64 : call.input.dtype,
                                [&]<class T>(T) { sort_rows<T>(rows, call.descending); });
    }
    for (int64_t i = 0; i < rows[0].rows; ++i) {
      partition_row(row_of(rows[0], i), call.descending, row_of(rows[1], i), row_of(rows[2], i));
    }
  });
}

}  // namespace trivet::cpu
