#pragma once

// The CPU's matrix product on one thread, for float and double.

#include <cstdint>
#include <type_traits>

#include "devices/cpu/gemm/product.h"

namespace trivet::cpu {

// A view of a matrix with any strides, which count elements.
template <class T>
struct Matrix {
  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride = 1;

  T* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix row_range(int64_t first, int64_t count) const {
    return {at(first, 0), count, columns, row_stride, column_stride};
  }
  Matrix column_range(int64_t first, int64_t count) const {
    return {at(0, first), rows, count, row_stride, column_stride};
  }
  operator Matrix<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, columns, row_stride, column_stride};
  }
};

// One product, whose bias is laid out like `c`.
template <class T>
gemm::Layout layout_of(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  const int64_t down = c.row_stride;
  const int64_t across = c.column_stride;
  return {.batches = gemm::Axis(gemm::Loop{1, {}}),
          .rows = gemm::Axis(gemm::Loop{c.rows, {.a = a.row_stride, .c = down, .bias = down}}),
          .columns = gemm::Axis(
              gemm::Loop{c.columns, {.b = b.column_stride, .c = across, .bias = across}}),
          .depth = gemm::Axis(gemm::Loop{a.columns, {.a = a.column_stride, .b = b.row_stride}})};
}

// Any strides work; a column stride of 1 is the fastest. `c` must not overlap `a` or `b`.
template <class T>
struct Gemm {
  // c = a @ b
  static void multiply(Matrix<const T> a, Matrix<const T> b, Matrix<T> c);
  // c += a @ b
  static void multiply_add(Matrix<const T> a, Matrix<const T> b, Matrix<T> c);
};

}  // namespace trivet::cpu
