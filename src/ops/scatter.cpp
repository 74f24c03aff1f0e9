// Writing through an index tensor. Most ops here are in place first, so that updating a few rows of
// a large tensor costs only those rows.

#include "ops/scatter.inc"

#include <functional>

#include "base/function_ref.h"
#include "kernel/submit.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

// What to write and where.
struct Update {
  Selection selection;
  TensorOrScalar values;
};

Tensor contiguous_clone(const Tensor& input) { return clone(input, MemoryFormat::kContiguous); }

// The corner of `src` that is as large as `index`.
Tensor used_part(const Tensor& src, const Tensor& index) {
  TRIVET_CHECK(std::max<int64_t>(index.dim(), 1) == std::max<int64_t>(src.dim(), 1),
               "index and src must have one rank, got sizes {} and {}", index.sizes(), src.sizes());
  Tensor part = src.dim() == 0 ? unsqueeze(src, 0) : src;
  for (int64_t d = 0; d < part.dim(); ++d) {
    const int64_t length = length_along(index, d);
    TRIVET_CHECK(length <= part.size(d), "index must be no larger than src, got sizes {} and {}",
                 index.sizes(), src.sizes());
    if (length < part.size(d)) part = narrow(part, d, 0, length);
  }
  return index.dim() == 0 ? view(part, {}) : part;
}

Update element_update(const Tensor& input, int64_t dim, const Tensor& index,
                      const TensorOrScalar& src) {
  dim = wrap_dim(dim, input.dim());
  const IndexRule rule{.error = ErrorKind::kRuntime};
  if (src.is_tensor()) check_same_dtype(input, "input", src.tensor(), "src");
  if (index.numel() == 0) {
    // An empty index may have any sizes and dtype.
    const Tensor nothing =
        index.new_empty(Shape(std::max<int64_t>(input.dim(), 1), 0), DType::kInt64);
    if (!src.is_tensor()) return {Selection::elements(nothing, dim, rule), src};
    const Tensor no_values = slice(reshape(src.tensor(), {-1}), 0, 0, 0);
    return {Selection::elements(nothing, dim, rule), view(no_values, nothing.sizes())};
  }
  check_element_index(input, dim, index);
  return {Selection::elements(index, dim, rule),
          src.is_tensor() ? used_part(src.tensor(), index) : src};
}

Update slice_update(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                    ErrorKind error) {
  dim = wrap_dim(dim, input.dim());
  TRIVET_CHECK_INDEX(index.dim() <= 1, "index must be a vector, got sizes {}", index.sizes());
  check_index_dtype(index, "index");
  check_same_dtype(input, "input", source, "source");
  if (dim < source.dim() && source.size(dim) != index.numel()) {
    fail(error, "source must have one slice for each index, got sizes {} for {} indices",
         source.sizes(), index.numel());
  }
  Selection selection =
      Selection::slices(input.sizes(), index_vector(input, index), dim, {.error = error});
  const bool is_single =
      input.dim() <= 1 && source.dim() <= 1 && source.numel() == 1 && index.numel() == 1;
  const Tensor values = is_single ? reshape(source, selection.sizes) : source;
  check_sizes(values, "source", selection.sizes);
  return {std::move(selection), values};
}

Tensor apply(const char* op, const Tensor& destination, const Update& update, Write write) {
  return write_selection(op, destination, update.selection, update.values, write);
}

Tensor reduce_into(const Tensor& input, const Selection& selection, const Tensor& values,
                   Reducer reducer);

// Equal extremes share the gradient evenly.
Gradients extreme_gradients(const Tensor& grad, const Tensor& input, const Selection& selection,
                            const Tensor& values, const Tensor& result) {
  const Tensor input_wins = type_as(input == result, grad);
  const Tensor value_wins = type_as(values == read_selection("Gather", result, selection), grad);
  const Tensor share = grad / (input_wins + spread(value_wins, selection, input.sizes()));
  return {input_wins * share, value_wins * read_selection("Gather", share, selection)};
}

// Each factor gets the product of the others. Zeros are counted apart, as they cannot be divided
// out, and a sole one among the others is multiplied in again, for the second derivative.
Gradients product_gradients(const Tensor& grad, const Tensor& input, const Selection& selection,
                            const Tensor& values) {
  const auto is_zero = [](const Tensor& x) { return to_dtype(x == 0, DType::kInt64); };
  const auto or_one = [](const Tensor& x) { return masked_fill(x, x == 0, 1); };
  const auto if_zero = [](const Tensor& x) { return masked_fill(x, x != 0, 0); };
  const Tensor zeros = is_zero(input) + spread(is_zero(values), selection, input.sizes());
  const Tensor sum_of_zeros = if_zero(input) + spread(if_zero(values), selection, input.sizes());
  const Tensor product =
      grad * reduce_into(or_one(input), selection, or_one(values), Reducer::kProduct);
  const auto gradient = [&](const Tensor& factor, const auto& at_factors) {
    const Tensor other_zeros = at_factors(zeros) - is_zero(factor);
    const Tensor sole_zero = where(other_zeros == 0, 1, at_factors(sum_of_zeros) - if_zero(factor));
    return masked_fill(at_factors(product) / or_one(factor) * sole_zero, other_zeros > 1, 0);
  };
  return {gradient(input, std::identity()), gradient(values, [&](const Tensor& x) {
            return read_selection("Gather", x, selection);
          })};
}

// For the reducers other than the sum, whose gradients depend on the values.
Tensor reduce_into(const Tensor& input, const Selection& selection, const Tensor& values,
                   Reducer reducer) {
  check_real(input, "input");
  Tensor result(contiguous_copy(input.operand(), input.dtype()));
  run_scatter(values.operand(), selection, reducer, result.operand());
  if (Tape tape{"ScatterReduce", {input, values}}) {
    const bool is_product = reducer == Reducer::kProduct;
    tape.record(result, [is_product, where = SavedSelection(tape, selection),
                         input = tape.save(input), values = tape.save(values),
                         result = is_product ? Saved() : tape.save(result)](const Backward& pass) {
      if (is_product) {
        return product_gradients(pass.grad(), pass[input], where.unpack(pass), pass[values]);
      }
      return extreme_gradients(pass.grad(), pass[input], where.unpack(pass), pass[values],
                               pass[result]);
    });
  }
  return result;
}

Reducer reducer_named(std::string_view name) {
  if (name == "sum" || name == "mean") return Reducer::kSum;
  if (name == "prod") return Reducer::kProduct;
  if (name == "amax" || name == "max") return Reducer::kMax;
  TRIVET_CHECK(name == "amin" || name == "min",
               "reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', got '{}'", name);
  return Reducer::kMin;
}

Scalar identity_of(Reducer reducer, DType dtype) {
  if (reducer == Reducer::kSum || reducer == Reducer::kProduct) return reducer == Reducer::kProduct;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_inexact(dtype)) return reducer == Reducer::kMax ? -kInfinity : kInfinity;
  return reducer == Reducer::kMax ? lowest_value(dtype) : highest_value(dtype);
}

Tensor reduced(const Tensor& input, const Update& update, std::string_view name,
               bool include_self) {
  const char* op = "ScatterReduce";
  const Reducer reducer = reducer_named(name);
  Tensor result = contiguous_clone(input);
  if (!include_self) {
    apply(op, result, {update.selection, identity_of(reducer, input.dtype())}, Write::kAssign);
  }
  if (reducer != Reducer::kSum) {
    return reduce_into(result, update.selection, update.values.tensor(), reducer);
  }
  apply(op, result, update, Write::kAdd);
  if (name == "sum") return result;

  const Tensor counts = full(input.sizes(), include_self, {DType::kInt64, input.device()});
  apply(op, counts, {update.selection, 1}, Write::kAdd);
  masked_fill_(counts, counts == 0, 1);
  return is_inexact(input.dtype()) ? result / counts : type_as(floor_divide(result, counts), input);
}

Tensor scatter_in_place(const Tensor& input, int64_t dim, const Tensor& index,
                        const TensorOrScalar& src, std::optional<std::string_view> reduce) {
  const Update update = element_update(input, dim, index, src);
  if (!reduce) return apply("Scatter", input, update, Write::kAssign);
  if (reduce == "add") return apply("Scatter", input, update, Write::kAdd);
  TRIVET_CHECK(reduce == "multiply", "reduce must be 'add' or 'multiply', got '{}'", *reduce);
  const Tensor factors =
      src.is_tensor() ? update.values.tensor() : new_full(input, {}, src.scalar());
  return copy_(input, reduced(input, {update.selection, factors}, "prod", /*include_self=*/true));
}

// A copy of `input` in which the view that `pick` takes holds `src`.
Tensor with_part(const Tensor& input, const Tensor& src, FunctionRef<Tensor(const Tensor&)> pick) {
  Tensor result = clone(input);
  const Tensor part = pick(result);
  check_sizes(src, "src", part.sizes());
  copy_(part, src);
  return result;
}

}  // namespace

TRIVET_OP(
    scatter_,
    "scatter_(Tensor input, int dim, Tensor index, Tensor src, *, str? reduce=None) -> Tensor",
    method) {
  return scatter_in_place(input, dim, index, src, reduce);
}

TRIVET_OP(scatter_value_,
          "scatter_(Tensor input, int dim, Tensor index, Scalar value, *, str? reduce=None) "
          "-> Tensor",
          method) {
  return scatter_in_place(input, dim, index, value, reduce);
}

TRIVET_OP(scatter,
          "scatter(Tensor input, int dim, Tensor index, Tensor src, *, str? reduce=None) -> Tensor",
          function, method) {
  return scatter_(contiguous_clone(input), dim, index, src, reduce);
}

TRIVET_OP(scatter_value,
          "scatter(Tensor input, int dim, Tensor index, Scalar value, *, str? reduce=None) "
          "-> Tensor",
          function, method) {
  return scatter_value_(contiguous_clone(input), dim, index, value, reduce);
}

TRIVET_OP(scatter_add_, "scatter_add_(Tensor input, int dim, Tensor index, Tensor src) -> Tensor",
          method) {
  return apply("ScatterAdd", input, element_update(input, dim, index, src), Write::kAdd);
}

TRIVET_OP(scatter_add, "scatter_add(Tensor input, int dim, Tensor index, Tensor src) -> Tensor",
          function, method, autocast(none, widest)) {
  return scatter_add_(contiguous_clone(input), dim, index, src);
}

TRIVET_OP(scatter_reduce,
          "scatter_reduce(Tensor input, int dim, Tensor index, Tensor src, str reduce, *, "
          "bool include_self=True) -> Tensor",
          function, method, inplace) {
  return reduced(input, element_update(input, dim, index, src), reduce, include_self);
}

TRIVET_OP(index_add_,
          "index_add_(Tensor input, int dim, Tensor index, Tensor source, *, Scalar alpha=1) "
          "-> Tensor",
          method) {
  const ErrorKind error = input.dim() <= 1 ? ErrorKind::kIndex : ErrorKind::kRuntime;
  const Tensor scaled = alpha.equals(1) ? source : source * alpha.cast(source.dtype());
  return apply("IndexAdd", input, slice_update(input, dim, index, scaled, error), Write::kAdd);
}

TRIVET_OP(index_add,
          "index_add(Tensor input, int dim, Tensor index, Tensor source, *, Scalar alpha=1) "
          "-> Tensor",
          function, method) {
  return index_add_(contiguous_clone(input), dim, index, source, alpha);
}

TRIVET_OP(index_copy_, "index_copy_(Tensor input, int dim, Tensor index, Tensor source) -> Tensor",
          method) {
  return apply("IndexCopy", input, slice_update(input, dim, index, source, ErrorKind::kIndex),
               Write::kAssign);
}

TRIVET_OP(index_copy, "index_copy(Tensor input, int dim, Tensor index, Tensor source) -> Tensor",
          function, method, autocast(widest, none)) {
  return index_copy_(contiguous_clone(input), dim, index, source);
}

TRIVET_OP(index_fill_,
          "index_fill_(Tensor input, int dim, Tensor index, Tensor|Scalar value) -> Tensor",
          method) {
  dim = wrap_dim(dim, input.dim());
  check_index_dtype(index, "index", ErrorKind::kIndex);
  TRIVET_CHECK(index.dim() <= 1, "index must be a vector, got sizes {}", index.sizes());
  check_rank(value.tensor(), "value", 0);
  if (value.is_tensor() && value.tensor().requires_grad()) {
    // Through a mask, so that a repeated index counts once in the value's gradient.
    const Shape line = resized(Shape(input.dim(), 1), dim, length_along(input, dim));
    const Tensor mask = index_fill_(zeros(line, {DType::kBool, input.device()}), dim, index, true);
    return masked_fill_(input, mask, value);
  }
  return write_selection(
      "IndexFill", input, Selection::slices(input.sizes(), index, dim, {.wraps_negative = true}),
      value.is_tensor() ? type_as(value.tensor(), input) : value, Write::kAssign);
}

TRIVET_OP(index_fill,
          "index_fill(Tensor input, int dim, Tensor index, Tensor|Scalar value) -> Tensor",
          function, method) {
  return index_fill_(clone(input), dim, index, value);
}

TRIVET_OP(index_reduce,
          "index_reduce(Tensor input, int dim, Tensor index, Tensor source, str reduce, *, "
          "bool include_self=True) -> Tensor",
          function, method, inplace) {
  return reduced(input, slice_update(input, dim, index, source, ErrorKind::kRuntime), reduce,
                 include_self);
}

TRIVET_OP(put, "put(Tensor input, Tensor index, Tensor source, bool accumulate=False) -> Tensor",
          function, method, inplace) {
  TRIVET_CHECK(index.dtype() == DType::kInt64, "index must be int64, got {}", index.dtype());
  check_same_dtype(input, "input", source, "source");
  TRIVET_CHECK_INDEX(index.numel() == source.numel(),
                     "source must have a value for each of {} indices, got {}", index.numel(),
                     source.numel());
  Tensor result = contiguous_clone(input);
  write_selection("Put", view(result, {input.numel()}),
                  Selection::slices({input.numel()}, flatten(index), 0, {.wraps_negative = true}),
                  flatten(source), accumulate ? Write::kAdd : Write::kAssign);
  return input.is_contiguous() ? result : copy_(clone(detach(input)), result);
}

TRIVET_OP(select_scatter, "select_scatter(Tensor input, Tensor src, int dim, int index) -> Tensor",
          function, method) {
  return with_part(input, src, [&](const Tensor& whole) { return select(whole, dim, index); });
}

TRIVET_OP(slice_scatter,
          "slice_scatter(Tensor input, Tensor src, int dim=0, int? start=None, int? end=None, "
          "int step=1) -> Tensor",
          function, method) {
  return with_part(input, src,
                   [&](const Tensor& whole) { return slice(whole, dim, start, end, step); });
}

TRIVET_OP(
    diagonal_scatter,
    "diagonal_scatter(Tensor input, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor",
    function, method) {
  return with_part(input, src,
                   [&](const Tensor& whole) { return diagonal(whole, offset, dim1, dim2); });
}

TRIVET_OP(as_strided_scatter,
          "as_strided_scatter(Tensor input, Tensor src, int[] size, int[] stride, "
          "int? storage_offset=None) -> Tensor",
          function, method) {
  // The copy starts at its storage's start, where the input may not.
  const int64_t offset = storage_offset.value_or(input.offset());
  TRIVET_CHECK(offset >= input.offset(), "storage_offset must be at least the input's {}, got {}",
               input.offset(), offset);
  return with_part(input, src, [&](const Tensor& whole) {
    return as_strided(whole, size, stride, offset - input.offset());
  });
}

}  // namespace trivet
