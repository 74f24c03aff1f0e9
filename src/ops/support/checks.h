#pragma once

// Checks that many ops share. `name` is the parameter's name; an undefined tensor passes.

#include "tensor/tensor.h"

namespace trivet {

// NotImplementedError, which is a RuntimeError, as PyTorch raises for a dtype without a kernel.
void check_floating(const Tensor& tensor, const char* name);
void check_inexact(const Tensor& tensor, const char* name);
void check_real(const Tensor& tensor, const char* name);

void check_rank(const Tensor& tensor, const char* name, int64_t rank);
void check_sizes(const Tensor& tensor, const char* name, IntList sizes);
void check_same_dtype(const Tensor& a, const char* a_name, const Tensor& b, const char* b_name);
// A window's setting for each of `dims` spatial dims, given one number for all or one for each.
Shape per_dim(IntList values, const char* name, int64_t dims, int64_t least);

// Whether a result may be written over `destination`: the same sizes, and no higher kind of dtype.
void check_can_hold(const Tensor& destination, IntList sizes, DType dtype);
// For an op that writes `destination` in place: throws if it repeats elements.
void check_no_repeats(const Tensor& destination);
// `source` itself, or a copy if writing `destination` could change it before it is read.
Operand safe_to_read(const Operand& source, const Operand& destination);

}  // namespace trivet
