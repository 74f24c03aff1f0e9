#pragma once

// The conversions and the transposition that are common enough to be compiled for each target.

#include <cstdint>

#include "base/element.h"

namespace trivet::cpu {

void vector_convert(const Float16* from, float* to, int64_t count);
void vector_convert(const float* from, Float16* to, int64_t count);
void vector_convert(const BFloat16* from, float* to, int64_t count);
void vector_convert(const float* from, BFloat16* to, int64_t count);
void vector_convert(const Bool* from, float* to, int64_t count);
void vector_convert(const float* from, Bool* to, int64_t count);

// to[column][row] = from[row][column], for elements of four bytes. Strides count elements.
void transpose_words(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                     int64_t rows, int64_t columns);

}  // namespace trivet::cpu
