#include "devices/cpu/convert.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/element.h"
#include "devices/cpu/vector_convert.h"

namespace trivet::cpu {
namespace {

template <class From, class To>
void convert_run(const From* from, To* to, int64_t count) {
  if constexpr (std::is_same_v<From, To>) {
    std::memmove(to, from, count * sizeof(To));
  } else if constexpr (requires { vector_convert(from, to, count); }) {
    vector_convert(from, to, count);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
  }
}

template <class From, class To>
[[gnu::noinline]] void convert_line(const From* from, int64_t from_stride, To* to,
                                    int64_t to_stride, int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    convert_run(from, to, count);
  } else if (from_stride == 0 && to_stride == 1) {
    std::fill_n(to, count, convert<To>(*from));
  } else if (std::is_same_v<From, To> && from_stride == -1 && to_stride == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[-i]);
  } else {
#pragma GCC unroll 4
    for (; count > 0; --count, from += from_stride, to += to_stride) *to = convert<To>(*from);
  }
}

bool is_one_line(const Block& block) {
  return block.row_stride == block.columns * block.column_stride;
}

template <class From, class To>
void convert_block(const Block& source, const Block& destination) {
  const auto* from = reinterpret_cast<const From*>(source.data);
  auto* to = reinterpret_cast<To*>(destination.data);
  const int64_t rows = source.rows;
  const int64_t columns = source.columns;
  if constexpr (std::is_same_v<From, To>) {
    if (vector_copy(source, destination)) return;
  }
  if (rows == 1 || (is_one_line(source) && is_one_line(destination))) {
    convert_line(from, source.column_stride, to, destination.column_stride, rows * columns);
  } else if (columns < 8 && rows > columns) {
    for (int64_t column = 0; column < columns; ++column) {
      convert_line(from + column * source.column_stride, source.row_stride,
                   to + column * destination.column_stride, destination.row_stride, rows);
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      convert_line(from + row * source.row_stride, source.column_stride,
                   to + row * destination.row_stride, destination.column_stride, columns);
    }
  }
}

template <class T>
Block dense_block(const T* buffer, const Block& like) {
  auto* data = reinterpret_cast<std::byte*>(const_cast<T*>(buffer));
  return {data, kComputeDTypeOf<T>, like.rows, like.columns, like.columns, 1};
}

}  // namespace

template <class T>
void load_block(const Block& source, T* buffer) {
  visit_element(source.dtype, [&]<class Element>(Element) {
    convert_block<Element, T>(source, dense_block(buffer, source));
  });
}

template <class T>
void store_block(const T* buffer, const Block& destination) {
  visit_element(destination.dtype, [&]<class Element>(Element) {
    convert_block<T, Element>(dense_block(buffer, destination), destination);
  });
}

void copy_block(const Block& source, const Block& destination) {
  visit_element(source.dtype, [&]<class Element>(Element) {
    convert_block<Element, Element>(source, destination);
  });
}

template void load_block(const Block&, float*);
template void load_block(const Block&, double*);
template void load_block(const Block&, int64_t*);
template void store_block(const float*, const Block&);
template void store_block(const double*, const Block&);
template void store_block(const int64_t*, const Block&);

}  // namespace trivet::cpu
