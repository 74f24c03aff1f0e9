// Ops that give other strides to the same memory.

#include "ops/view.inc"

#include <algorithm>

#include "autograd/part_nodes.h"
#include "autograd/variable.h"
#include "ops/copy.h"
#include "ops/support/strided.h"

namespace trivet {
namespace {

// A view with the same elements in the same order, whose gradient is a reshape.
Tensor same_order_view(const char* op, const Tensor& input, Operand elements) {
  Tensor view = make_view(input, std::move(elements));
  if (PartTape tape{op, input}) {
    tape.record_view(
        view, [sizes = view.sizes()](const Operand& whole) { return whole.view(sizes); },
        [](const Tensor& gradient, const ViewNode& node) {
          return reshape(gradient, node.input_sizes);
        });
  }
  return view;
}

// Applied to a contiguous layout, a view says where in the input's gradient its own goes.
Tensor gradient_of_whole(const Tensor& gradient, const ViewNode& node) {
  const Operand whole{nullptr, gradient.dtype(), 0, node.input_sizes,
                      contiguous_strides(node.input_sizes)};
  return gradient_of_base(gradient, {whole, node.same_view_of(whole).value()});
}

// A view of some of the elements. The tape keeps `pick`, so it captures by value.
template <class Pick>
Tensor partial_view(const char* op, const Tensor& input, const Pick& pick) {
  Tensor view = make_view(input, pick(input.operand()));
  if (PartTape tape{op, input}) tape.record_view(view, pick, gradient_of_whole);
  return view;
}

Tensor permuted_view(const char* op, const Tensor& input, IntList order) {
  Tensor view = make_view(input, input.operand().permute(order));
  if (PartTape tape{op, input}) {
    tape.record_view(
        view, [kept = Shape(order)](const Operand& whole) { return whole.permute(kept); },
        [back = inverse_permutation(order)](const Tensor& gradient, const ViewNode& /*node*/) {
          return permute(gradient, back);
        });
  }
  return view;
}

Tensor transposed_view(const char* op, const Tensor& input, int64_t dim0, int64_t dim1) {
  const int64_t a = wrap_dim(dim0, input.dim());
  const int64_t b = wrap_dim(dim1, input.dim());
  Shape order = all_dims(input.dim());
  if (a != b) std::swap(order[a], order[b]);
  return permuted_view(op, input, order);
}

// Fills in a -1, and checks the number of elements.
Shape infer_sizes(IntList given, int64_t numel) {
  Shape sizes = given;
  int64_t* unknown = std::ranges::find(sizes, -1);
  if (unknown != sizes.end()) *unknown = 1;
  TRIVET_CHECK(std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }),
               "one size may be -1 and none may be lower, got {}", given);
  const int64_t known = checked_product(sizes);
  if (unknown != sizes.end()) {
    TRIVET_CHECK(known > 0 || numel > 0, "-1 is ambiguous in shape {} for 0 elements", given);
    *unknown = known > 0 ? numel / known : 0;
  }
  TRIVET_CHECK(product(sizes) == numel, "shape '{}' is invalid for input of size {}", given, numel);
  return sizes;
}

int64_t dim_of_nonscalar(const Tensor& input, int64_t dim) {
  TRIVET_CHECK_INDEX(input.dim() > 0, "a 0-dim tensor has no dim to take a part of");
  return wrap_dim(dim, input.dim());
}

Tensor become(const Tensor& input, const Tensor& view) {
  become_view(input, view);
  return input;
}

}  // namespace

TRIVET_OP(view, "view(Tensor input, int[] size) -> Tensor", method) {
  std::optional<Operand> elements = input.operand().view(infer_sizes(size, input.numel()));
  TRIVET_CHECK(elements.has_value(),
               "view size is not compatible with input tensor's size and stride: sizes {} with "
               "strides {} cannot be seen as {}. Use reshape instead",
               input.sizes(), input.strides(), size);
  return same_order_view("View", input, std::move(*elements));
}

TRIVET_OP(view_dtype, "view(Tensor input, ScalarType dtype) -> Tensor", method) {
  Operand elements = input.operand();
  elements.dtype = dtype;
  const int64_t from = size_of(input.dtype());
  if (from != size_of(dtype)) {
    TRIVET_CHECK(input.dim() > 0 && input.stride(-1) == 1,
                 "changing the element size needs a last dim of stride 1, got strides {}",
                 input.strides());
    const auto rescale = [&](int64_t& count) {
      TRIVET_CHECK(count * from % size_of(dtype) == 0,
                   "sizes {}, strides {} and offset {} of {} are not whole elements of {}",
                   input.sizes(), input.strides(), input.offset(), input.dtype(), dtype);
      count = count * from / size_of(dtype);
    };
    rescale(elements.offset);
    rescale(elements.sizes.back());
    std::for_each(elements.strides.begin(), elements.strides.end() - 1, rescale);
  }
  return input.alias(std::move(elements));
}

TRIVET_OP(view_as, "view_as(Tensor input, Tensor other) -> Tensor", method) {
  return view(input, other.sizes());
}

TRIVET_OP(reshape, "reshape(Tensor input, int[] shape) -> Tensor", function, method) {
  const Shape sizes = infer_sizes(shape, input.numel());
  if (std::optional<Operand> elements = input.operand().view(sizes)) {
    return same_order_view("View", input, std::move(*elements));
  }
  Tensor result = view(clone(input, MemoryFormat::kContiguous), sizes);
  if (AutogradMeta* meta = find_meta(result)) meta->base = Tensor();  // nobody else has the copy
  return result;
}

TRIVET_OP(reshape_as, "reshape_as(Tensor input, Tensor other) -> Tensor", method) {
  return reshape(input, other.sizes());
}

TRIVET_OP(flatten, "flatten(Tensor input, int start_dim=0, int end_dim=-1) -> Tensor", function,
          method) {
  const int64_t first = wrap_dim(start_dim, input.dim());
  const int64_t last = wrap_dim(end_dim, input.dim());
  TRIVET_CHECK(first <= last, "start_dim must not come after end_dim, got {} and {}", start_dim,
               end_dim);
  if (input.dim() == 0) return reshape(input, {1});
  if (first == last) return input;
  const IntList sizes = input.sizes();
  const int64_t merged = product(sizes.first(last + 1).drop_first(first));
  return reshape(input, join({sizes.first(first), {merged}, sizes.drop_first(last + 1)}));
}

TRIVET_OP(ravel, "ravel(Tensor input) -> Tensor", function, method) {
  return view(contiguous(input), {-1});
}

TRIVET_OP(unflatten, "unflatten(Tensor input, int dim, int[] sizes) -> Tensor", function, method) {
  TRIVET_CHECK(!sizes.empty(), "sizes must not be empty");
  const int64_t at = dim_of_nonscalar(input, dim);
  const IntList old = input.sizes();
  return view(input, join({old.first(at), infer_sizes(sizes, old[at]), old.drop_first(at + 1)}));
}

TRIVET_OP(squeeze, "squeeze(Tensor input) -> Tensor", function, method) {
  return squeeze_dims(input, all_dims(input.dim()));
}

TRIVET_OP(squeeze_dims, "squeeze(Tensor input, int[1] dim) -> Tensor", function, method) {
  const Shape chosen = wrap_dims(dim, input.dim());
  Operand elements = input.operand();
  for (int64_t at = input.dim(); at-- > 0;) {
    if (input.size(at) == 1 && std::ranges::count(chosen, at) > 0)
      elements = elements.select(at, 0);
  }
  return same_order_view("Squeeze", input, std::move(elements));
}

TRIVET_OP(squeeze_dim, "squeeze(Tensor input, int dim) -> Tensor") {
  return squeeze_dims(input, {dim});
}

TRIVET_OP(unsqueeze, "unsqueeze(Tensor input, int dim) -> Tensor", function, method) {
  return same_order_view("Unsqueeze", input,
                         input.operand().unsqueeze(wrap_dim(dim, input.dim() + 1)));
}

TRIVET_OP(alias, "alias(Tensor input) -> Tensor", internal) {
  return same_order_view("Alias", input, input.operand());
}

TRIVET_OP(detach, "detach(Tensor input) -> Tensor", function, method) {
  return input.alias(input.operand());
}

TRIVET_OP(permute, "permute(Tensor input, int[] dims) -> Tensor", function, method) {
  TRIVET_CHECK(std::ssize(dims) == input.dim(),
               "dims must list each of the input's {} dims, got {}", input.dim(), dims);
  return permuted_view("Permute", input, wrap_dims(dims, input.dim()));
}

TRIVET_OP(transpose, "transpose(Tensor input, int dim0, int dim1) -> Tensor", function, method,
          alias(swapdims), alias(swapaxes)) {
  return transposed_view("Transpose", input, dim0, dim1);
}

TRIVET_OP(t, "t(Tensor input) -> Tensor", function, method) {
  TRIVET_CHECK(input.dim() <= 2, "the input must have at most 2 dims, got sizes {}", input.sizes());
  return transposed_view("T", input, 0, -1);
}

TRIVET_OP(reverse_dims, "T(Tensor input) -> Tensor", property) {
  Shape order = all_dims(input.dim());
  std::ranges::reverse(order);
  return permute(input, order);
}

TRIVET_OP(mT, "mT(Tensor input) -> Tensor", property) {
  TRIVET_CHECK(input.dim() != 1, "the input must not be a vector, got sizes {}", input.sizes());
  return transpose(input, input.dim() == 0 ? 0 : -2, -1);
}

TRIVET_OP(movedim, "movedim(Tensor input, int[1] source, int[1] destination) -> Tensor", function,
          method, alias(moveaxis)) {
  TRIVET_CHECK(source.size() == destination.size(),
               "source and destination must list as many dims, got {} and {}", source, destination);
  const Shape from = wrap_dims(source, input.dim());
  const Shape to = wrap_dims(destination, input.dim());
  if (input.dim() == 0) return alias(input);
  Shape order(input.dim(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    if (std::ranges::count(from, dim) == 0) *std::ranges::find(order, -1) = dim;
  }
  return permute(input, order);
}

TRIVET_OP(expand, "expand(Tensor input, int[] size) -> Tensor", method) {
  const int64_t added = std::ssize(size) - input.dim();
  Shape sizes = size;
  for (int64_t dim = std::max<int64_t>(added, 0); added >= 0 && dim < std::ssize(sizes); ++dim) {
    if (sizes[dim] == -1) sizes[dim] = input.size(dim - added);
  }
  TRIVET_CHECK(broadcasts_to(input.sizes(), sizes),
               "only dims of size 1 can grow, and new dims go in front: cannot expand {} to {}",
               input.sizes(), size);
  checked_product(sizes);
  Tensor view = make_view(input, input.operand().expand(sizes));
  if (Tape tape{"Expand", {input}}) {
    // The engine sums over broadcast dims.
    tape.record(view, [](const Backward& pass) { return Gradients{pass.grad()}; });
  }
  return view;
}

TRIVET_OP(expand_as, "expand_as(Tensor input, Tensor other) -> Tensor", method) {
  return expand(input, other.sizes());
}

TRIVET_OP(broadcast_to, "broadcast_to(Tensor input, int[] size) -> Tensor", function, method) {
  return expand(input, size);
}

TRIVET_OP(select, "select(Tensor input, int dim, int index) -> Tensor", function, method) {
  const int64_t at = dim_of_nonscalar(input, dim);
  const int64_t size = input.sizes()[at];
  TRIVET_CHECK_INDEX(index >= -size && index < size,
                     "index {} is out of bounds for dimension {} with size {}", index, at, size);
  return partial_view("Select", input, [=](const Operand& whole) {
    return whole.select(at, index < 0 ? index + size : index);
  });
}

TRIVET_OP(slice,
          "slice(Tensor input, int dim=0, int? start=None, int? end=None, int step=1) -> Tensor",
          internal) {
  const int64_t at = dim_of_nonscalar(input, dim);
  TRIVET_CHECK_VALUE(step > 0, "step must be greater than zero, got {}", step);
  const int64_t size = input.sizes()[at];
  const auto bound = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + size : given, 0, size);
  };
  const int64_t first = bound(start.value_or(0));
  const int64_t span = std::max<int64_t>(bound(end.value_or(size)) - first, 0);
  const int64_t stride = std::min(step, std::max<int64_t>(size, 1));  // keeps products in range
  return partial_view("Slice", input, [=](const Operand& whole) {
    return whole.narrow(at, first, ceil_div(span, stride), stride);
  });
}

TRIVET_OP(narrow, "narrow(Tensor input, int dim, int start, int length) -> Tensor", function,
          method) {
  TRIVET_CHECK(input.dim() > 0, "a 0-dim tensor has no dim to take a part of");
  const int64_t size = input.size(dim);
  TRIVET_CHECK_INDEX(start >= -size && start <= size, "start must be in [{}, {}], got {}", -size,
                     size, start);
  const int64_t first = start < 0 ? start + size : start;
  TRIVET_CHECK(length >= 0 && length <= size - first,
               "start {} and length {} do not fit in a dim of size {}", start, length, size);
  return slice(input, dim, first, first + length);
}

TRIVET_OP(diagonal, "diagonal(Tensor input, int offset=0, int dim1=0, int dim2=1) -> Tensor",
          function, method) {
  const int64_t row = wrap_dim(dim1, input.dim());
  const int64_t column = wrap_dim(dim2, input.dim());
  TRIVET_CHECK(row != column, "dim1 and dim2 must differ, got {} and {}", dim1, dim2);
  const int64_t rows = input.size(row);
  const int64_t columns = input.size(column);
  const int64_t shift = std::clamp(offset, -rows, columns);
  const int64_t length =
      shift >= 0 ? std::min(rows, columns - shift) : std::min(rows + shift, columns);
  return partial_view("Diagonal", input, [=](const Operand& whole) {
    Operand line = whole.select(std::max(row, column), 0).select(std::min(row, column), 0);
    if (length > 0) line.offset += std::abs(shift) * whole.strides[shift >= 0 ? column : row];
    line.sizes.push_back(length);
    line.strides.push_back(whole.strides[row] + whole.strides[column]);
    return line;
  });
}

TRIVET_OP(unfold, "unfold(Tensor input, int dimension, int size, int step) -> Tensor", method) {
  const int64_t at = wrap_dim(dimension, input.dim());
  const int64_t length = input.dim() == 0 ? 1 : input.size(at);
  TRIVET_CHECK(size >= 0 && size <= length && step > 0,
               "size must be in [0, {}] and step must be positive, got {} and {}", length, size,
               step);
  if (input.dim() == 0) return slice(unsqueeze(input, 0), 0, 0, size);
  return partial_view("Unfold", input, [=](const Operand& whole) {
    return whole.windows(at, size, std::min(step, length + 1));
  });
}

TRIVET_OP(as_strided,
          "as_strided(Tensor input, int[] size, int[] stride, int? storage_offset=None) -> Tensor",
          function, method) {
  Operand elements = input.operand().restrided(size, stride);
  elements.offset = storage_offset.value_or(input.offset());
  elements.check_within_storage();
  return strided_view(input, std::move(elements));
}

TRIVET_OP(squeeze_, "squeeze_(Tensor input) -> Tensor", method) {
  return become(input, squeeze(input));
}

TRIVET_OP(squeeze_dims_, "squeeze_(Tensor input, int[1] dim) -> Tensor", method) {
  return become(input, squeeze_dims(input, dim));
}

TRIVET_OP(unsqueeze_, "unsqueeze_(Tensor input, int dim) -> Tensor", method) {
  return become(input, unsqueeze(input, dim));
}

TRIVET_OP(transpose_, "transpose_(Tensor input, int dim0, int dim1) -> Tensor", method,
          alias(swapdims_), alias(swapaxes_)) {
  return become(input, transpose(input, dim0, dim1));
}

TRIVET_OP(t_, "t_(Tensor input) -> Tensor", method) { return become(input, t(input)); }

TRIVET_OP(as_strided_,
          "as_strided_(Tensor input, int[] size, int[] stride, int? storage_offset=None) -> Tensor",
          method) {
  return become(input, as_strided(input, size, stride, storage_offset));
}

}  // namespace trivet
