#include "tensor/operand.h"

#include <algorithm>
#include <cstdlib>

namespace trivet {
namespace {

Ref<Storage> storage_for(int64_t elements, IntList sizes, DType dtype, DeviceId device) {
  int64_t bytes = 0;
  TRIVET_CHECK(!__builtin_mul_overflow(elements, size_of(dtype), &bytes),
               "the size in bytes overflows 64 bits for sizes {} of {}", sizes, dtype);
  return Ref<Storage>::make(device, bytes);
}

bool is_row_major(IntList sizes, IntList strides) {
  int64_t expected = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if (sizes[dim] != 1 && strides[dim] != expected) return product(sizes) == 0;
    expected *= sizes[dim];
  }
  return true;
}

}  // namespace

Operand Operand::empty(IntList sizes, DType dtype, DeviceId device) {
  return {storage_for(checked_product(sizes), sizes, dtype, device), dtype, 0, sizes,
          contiguous_strides(sizes)};
}

Operand Operand::empty(IntList sizes, IntList strides, DType dtype, DeviceId device) {
  const int64_t span = checked_span(sizes, strides);
  return {storage_for(span, sizes, dtype, device), dtype, 0, sizes, strides};
}

bool Operand::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::kContiguous || format == MemoryFormat::kPreserve) {
    return is_row_major(sizes, strides);
  }
  if (rank() != (format == MemoryFormat::kChannelsLast ? 4 : 5)) return false;
  const Shape order = channels_last_order(rank());
  return is_row_major(permuted(sizes, order), permuted(strides, order));
}

bool Operand::is_dense() const {
  if (is_contiguous()) return true;
  const Shape order = dims_by_stride(strides);
  return is_row_major(permuted(sizes, order), permuted(strides, order));
}

bool Operand::repeats_elements() const {
  for (int64_t dim = 0; dim < rank(); ++dim) {
    if (strides[dim] == 0 && sizes[dim] > 1) return numel() > 0;
  }
  return false;
}

MemoryFormat Operand::suggested_format() const {
  if ((rank() != 4 && rank() != 5) || strides[1] == 0) return MemoryFormat::kContiguous;
  // The strides must grow from the channels outward. Where sizes of 1 leave it open, as in
  // [n, 1, 1, 1], the answer is contiguous.
  const Shape order = channels_last_order(rank());
  int64_t least = strides[1];
  for (int64_t i = rank() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    if (sizes[dim] == 0 || strides[dim] < least || (dim == 0 && least == strides[1])) {
      return MemoryFormat::kContiguous;
    }
    least = strides[dim] * sizes[dim];
  }
  return rank() == 4 ? MemoryFormat::kChannelsLast : MemoryFormat::kChannelsLast3d;
}

std::pair<int64_t, int64_t> Operand::extent() const {
  if (numel() == 0) return {offset, offset};
  int64_t first = offset;
  int64_t last = offset;
  for (int64_t dim = 0; dim < rank(); ++dim) {
    (strides[dim] < 0 ? first : last) += (sizes[dim] - 1) * strides[dim];
  }
  return {first, last + 1};
}

bool Operand::same_elements(const Operand& other) const {
  return storage == other.storage && dtype == other.dtype && offset == other.offset &&
         same_layout(other);
}

bool Operand::same_layout(const Operand& other) const {
  if (sizes != other.sizes) return false;
  for (int64_t dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1 && strides[dim] != other.strides[dim]) return false;
  }
  return true;
}

bool Operand::may_overlap(const Operand& other) const {
  // Two storages can wrap the same NumPy array.
  const bool same_storage = storage == other.storage;
  if (!same_storage && !(storage->is_exposed() && other.storage->is_exposed())) return false;
  const auto byte_range = [&](const Operand& operand) {
    const auto base = same_storage ? 0 : reinterpret_cast<intptr_t>(operand.storage->data());
    const auto [first, end] = operand.extent();
    return std::pair(base + first * size_of(operand.dtype), base + end * size_of(operand.dtype));
  };
  const auto [first, end] = byte_range(*this);
  const auto [other_first, other_end] = byte_range(other);
  return std::max(first, other_first) < std::min(end, other_end);
}

Operand Operand::restrided(IntList new_sizes, IntList new_strides) const {
  return {storage, dtype, offset, new_sizes, new_strides};
}

Operand Operand::permute(IntList order) const {
  return {storage, dtype, offset, permuted(sizes, order), permuted(strides, order)};
}

Operand Operand::transpose(int64_t a, int64_t b) const {
  Operand view = *this;
  if (a == b) return view;
  std::swap(view.sizes[a], view.sizes[b]);
  std::swap(view.strides[a], view.strides[b]);
  return view;
}

Operand Operand::narrow(int64_t dim, int64_t start, int64_t length, int64_t step) const {
  Operand view = *this;
  view.offset += start * strides[dim];
  view.sizes[dim] = length;
  view.strides[dim] *= step;
  return view;
}

Operand Operand::select(int64_t dim, int64_t index) const {
  Operand view = *this;
  view.offset += index * strides[dim];
  view.sizes.erase(view.sizes.begin() + dim);
  view.strides.erase(view.strides.begin() + dim);
  return view;
}

Operand Operand::unsqueeze(int64_t dim) const {
  Operand view = *this;
  view.sizes.insert(view.sizes.begin() + dim, 1);
  view.strides.insert(view.strides.begin() + dim, dim < rank() ? sizes[dim] * strides[dim] : 1);
  return view;
}

Operand Operand::expand(IntList new_sizes) const {
  Operand view = restrided(new_sizes, Shape(new_sizes.size(), 0));
  const int64_t added = view.rank() - rank();
  for (int64_t dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] == new_sizes[added + dim]) view.strides[added + dim] = strides[dim];
  }
  return view;
}

Operand Operand::flip(int64_t dim) const {
  return narrow(dim, std::max<int64_t>(sizes[dim] - 1, 0), sizes[dim], -1);
}

Operand Operand::split_dim(int64_t dim, int64_t outer, int64_t inner) const {
  Operand view = *this;
  view.sizes[dim] = inner;
  view.sizes.insert(view.sizes.begin() + dim, outer);
  view.strides.insert(view.strides.begin() + dim, inner * strides[dim]);
  return view;
}

Operand Operand::windows(int64_t dim, int64_t size, int64_t step, int64_t dilation) const {
  Operand view = narrow(dim, 0, (sizes[dim] - (size - 1) * dilation - 1) / step + 1, step);
  view.sizes.push_back(size);
  view.strides.push_back(strides[dim] * dilation);
  return view;
}

std::optional<Operand> Operand::view(IntList new_sizes) const {
  const std::optional<Shape> new_strides = strides_for_view(sizes, strides, new_sizes);
  if (!new_strides) return std::nullopt;
  return restrided(new_sizes, *new_strides);
}

Operand Operand::as_real() const {
  Operand view{storage, real_dtype(dtype), 2 * offset, sizes, strides};
  for (int64_t& stride : view.strides) stride *= 2;
  view.sizes.push_back(2);
  view.strides.push_back(1);
  return view;
}

Shape broadcast_strides(IntList sizes, IntList strides, int64_t rank) {
  Shape result(rank - sizes.size(), 0);
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    result.push_back(sizes[dim] == 1 ? 0 : strides[dim]);
  }
  return result;
}

Shape dims_by_stride(IntList strides) {
  Shape order = all_dims(std::ssize(strides));
  std::ranges::sort(order, {},
                    [&](int64_t dim) { return std::pair(-std::abs(strides[dim]), dim); });
  return order;
}

int64_t checked_span(IntList sizes, IntList strides) {
  TRIVET_CHECK(sizes.size() == strides.size(),
               "each size needs a stride, got sizes {} and strides {}", sizes, strides);
  const bool is_empty = checked_product(sizes) == 0;
  int64_t span = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    TRIVET_CHECK(strides[dim] >= 0, "strides must not be negative, got {}", strides);
    int64_t reach = 0;
    TRIVET_CHECK(!__builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach) &&
                     !__builtin_add_overflow(span, reach, &span),
                 "the storage size overflows 64 bits for sizes {} and strides {}", sizes, strides);
  }
  return is_empty ? 0 : span;
}

void Operand::check_within_storage() const {
  const int64_t span = checked_span(sizes, strides);
  TRIVET_CHECK(offset >= 0, "the storage offset must not be negative, got {}", offset);
  const int64_t available = storage->bytes() / size_of(dtype);
  TRIVET_CHECK(span == 0 || (offset <= available && span <= available - offset),
               "sizes {}, strides {} and offset {} are out of bounds for a storage of {} elements",
               sizes, strides, offset, available);
}

}  // namespace trivet
