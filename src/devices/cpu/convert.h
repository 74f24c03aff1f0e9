#pragma once

// Moves rows between strided memory of any real dtype and a dense buffer of a compute type.

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"

namespace trivet::cpu {

// A block of elements in memory. Strides count elements.
struct Block {
  std::byte* data;
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  static Block row(std::byte* data, DType dtype, int64_t count, int64_t stride) {
    return {data, dtype, 1, count, 0, stride};
  }
};

// T is float, double or int64_t. The buffer holds rows * columns values, row after row.
template <class T>
void load_block(const Block& source, T* buffer);
template <class T>
void store_block(const T* buffer, const Block& destination);

// Between blocks of one dtype and equal sizes, bit for bit.
void copy_block(const Block& source, const Block& destination);

}  // namespace trivet::cpu
