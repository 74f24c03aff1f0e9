#pragma once

// An op is declared once, where it is defined:
//
//   TRIVET_OP(cumsum, "cumsum(Tensor input, int dim, *, ScalarType? dtype=None) -> Tensor",
//             function, method, inplace) {
//     ... the body, with `input`, `dim` and `dtype` as parameters
//   }
//
// tools/generate_ops.py reads the declarations of ops/<family>.cpp and writes "ops/<family>.h" for
// C++ callers, "ops/<family>.inc" for that file itself, and the type stubs. docs/adding-an-op.md
// lists the types and traits.

#include <array>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "tensor/generator.h"
#include "tensor/tensor.h"

// Each expands to the head of a function, which the .inc file defines from the signature.
#define TRIVET_OP(id, ...) TRIVET_HEAD_##id
// The body returns a Pointwise, which gives the op, its true in-place form and its gradients.
#define TRIVET_POINTWISE_OP(id, ...) TRIVET_HEAD_##id
