// Ops that cut a tensor into views. The gradient is one concat, so it is linear in the pieces.

#include "ops/split.inc"

#include <algorithm>

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "base/function_ref.h"
#include "kernel/host.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/view.h"

namespace trivet {
namespace {

// The pieces' gradients, with zeros for those that were not used.
std::vector<Tensor> piece_gradients(const Backward& pass, const TensorSpec& whole, size_t count,
                                    FunctionRef<Shape(size_t)> sizes_of) {
  std::vector<Tensor> gradients;
  Tensor zero;
  for (size_t i = 0; i < count; ++i) {
    if (!pass.grad(i).defined() && !zero.defined()) zero = zeros({}, {whole.dtype, whole.device});
    gradients.push_back(pass.grad(i).defined() ? pass.grad(i) : expand(zero, sizes_of(i)));
  }
  return gradients;
}

int64_t size_to_split(const Tensor& input, int64_t dim) {
  TRIVET_CHECK(input.dim() > 0, "the input must have at least one dim");
  return input.size(dim);
}

std::vector<Tensor> even_sections(const Tensor& input, int64_t sections, int64_t dim) {
  TRIVET_CHECK(sections > 0 && input.size(dim) % sections == 0,
               "the sections must divide the size {} evenly, got {}", input.size(dim), sections);
  return tensor_split(input, sections, dim);
}

int64_t dim_if_rank(const Tensor& input, int64_t dim, int64_t least_rank) {
  TRIVET_CHECK(input.dim() >= least_rank, "the input must have at least {} dims, got sizes {}",
               least_rank, input.sizes());
  return dim;
}

}  // namespace

TRIVET_OP(split, "split(Tensor input, int split_size, int dim=0) -> Tensor[]", function, method,
          alias(unsafe_split)) {
  const int64_t size = size_to_split(input, dim);
  TRIVET_CHECK(split_size > 0 || (split_size == 0 && size == 0),
               "split_size must be positive, got {}", split_size);
  if (split_size >= size) return split_with_sizes(input, {size}, dim);
  Shape sizes(size / split_size, split_size);
  if (size % split_size != 0) sizes.push_back(size % split_size);
  return split_with_sizes(input, sizes, dim);
}

TRIVET_OP(split_list, "split(Tensor input, int[] split_size, int dim=0) -> Tensor[]", function,
          method) {
  return split_with_sizes(input, split_size, dim);
}

TRIVET_OP(split_by_keyword,
          "split(Tensor input, int split_size_or_sections, int dim=0) -> Tensor[]", function) {
  return split(input, split_size_or_sections, dim);
}

TRIVET_OP(split_list_by_keyword,
          "split(Tensor input, int[] split_size_or_sections, int dim=0) -> Tensor[]", function) {
  return split_with_sizes(input, split_size_or_sections, dim);
}

TRIVET_OP(split_with_sizes,
          "split_with_sizes(Tensor input, int[] split_sizes, int dim=0) -> Tensor[]", function,
          method, alias(unsafe_split_with_sizes)) {
  const int64_t size = size_to_split(input, dim);
  const int64_t at = wrap_dim(dim, input.dim());
  std::vector<Tensor> pieces;
  pieces.reserve(split_sizes.size());
  int64_t start = 0;
  for (const int64_t length : split_sizes) {
    if (length < 0 || length > size - start) break;
    pieces.push_back(
        make_view(input, input.operand().narrow(at, start, length), ViewKind::kOneOfMany));
    start += length;
  }
  TRIVET_CHECK(pieces.size() == split_sizes.size() && start == size,
               "the sizes must not be negative and must sum to {}, got {}", size, split_sizes);
  if (Tape tape{"Split", {input}}) {
    tape.record(pieces, [whole = TensorSpec::of(input), lengths = Shape(split_sizes),
                         at](const Backward& pass) {
      const auto sizes_of = [&](size_t piece) {
        Shape sizes = whole.sizes;
        sizes[at] = lengths[piece];
        return sizes;
      };
      return Gradients{cat(piece_gradients(pass, whole, lengths.size(), sizes_of), at)};
    });
  }
  return pieces;
}

TRIVET_OP(chunk, "chunk(Tensor input, int chunks, int dim=0) -> Tensor[]", function, method,
          alias(unsafe_chunk)) {
  const int64_t size = size_to_split(input, dim);
  TRIVET_CHECK(chunks > 0, "chunks must be positive, got {}", chunks);
  if (size == 0) return split_with_sizes(input, Shape(chunks, 0), dim);
  return split(input, (size - 1) / chunks + 1, dim);
}

TRIVET_OP(unbind, "unbind(Tensor input, int dim=0) -> Tensor[]", function, method) {
  const int64_t count = input.size(dim);
  const int64_t at = wrap_dim(dim, input.dim());
  std::vector<Tensor> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    pieces.push_back(make_view(input, input.operand().select(at, i), ViewKind::kOneOfMany));
  }
  if (Tape tape{"Unbind", {input}}) {
    tape.record(pieces, [whole = TensorSpec::of(input), at](const Backward& pass) {
      Shape sizes = whole.sizes;
      sizes.erase(sizes.begin() + at);
      const auto sizes_of = [&](size_t /*piece*/) { return sizes; };
      return Gradients{stack(piece_gradients(pass, whole, whole.sizes[at], sizes_of), at)};
    });
  }
  return pieces;
}

TRIVET_OP(tensor_split, "tensor_split(Tensor input, int sections, int dim=0) -> Tensor[]", function,
          method) {
  const int64_t size = size_to_split(input, dim);
  TRIVET_CHECK(sections > 0, "sections must be positive, got {}", sections);
  Shape starts(sections - 1);
  for (int64_t i = 1; i < sections; ++i) {
    starts[i - 1] = i * (size / sections) + std::min(i, size % sections);
  }
  return tensor_split_at(input, starts, dim);
}

TRIVET_OP(tensor_split_at, "tensor_split(Tensor input, int[] indices, int dim=0) -> Tensor[]",
          function, method) {
  const int64_t size = size_to_split(input, dim);
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t end : join({indices, {size}})) {
    pieces.push_back(slice(input, dim, std::exchange(start, end), end));
  }
  return pieces;
}

TRIVET_OP(tensor_split_by_tensor,
          "tensor_split(Tensor input, Tensor tensor_indices_or_sections, int dim=0) -> Tensor[]",
          function, method) {
  const Tensor& given = tensor_indices_or_sections;
  TRIVET_CHECK(given.dtype() == DType::kInt64 && given.dim() <= 1,
               "the indices must be int64 with at most one dim, got {} of sizes {}", given.dtype(),
               given.sizes());
  Shape numbers(given.numel());
  read_elements(given.operand(), numbers.data());
  return given.dim() == 0 ? tensor_split(input, numbers[0], dim)
                          : tensor_split_at(input, numbers, dim);
}

TRIVET_OP(hsplit, "hsplit(Tensor input, int sections) -> Tensor[]", function, method) {
  return even_sections(input, sections, dim_if_rank(input, input.dim() == 1 ? 0 : 1, 1));
}

TRIVET_OP(hsplit_at, "hsplit(Tensor input, int[] indices) -> Tensor[]", function, method) {
  return tensor_split_at(input, indices, dim_if_rank(input, input.dim() == 1 ? 0 : 1, 1));
}

TRIVET_OP(vsplit, "vsplit(Tensor input, int sections) -> Tensor[]", function, method) {
  return even_sections(input, sections, dim_if_rank(input, 0, 2));
}

TRIVET_OP(vsplit_at, "vsplit(Tensor input, int[] indices) -> Tensor[]", function, method) {
  return tensor_split_at(input, indices, dim_if_rank(input, 0, 2));
}

TRIVET_OP(dsplit, "dsplit(Tensor input, int sections) -> Tensor[]", function, method) {
  return even_sections(input, sections, dim_if_rank(input, 2, 3));
}

TRIVET_OP(dsplit_at, "dsplit(Tensor input, int[] indices) -> Tensor[]", function, method) {
  return tensor_split_at(input, indices, dim_if_rank(input, 2, 3));
}

}  // namespace trivet
