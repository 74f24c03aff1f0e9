// Reversing, rotating, repeating and broadcasting.

#include "ops/rearrange.inc"

#include <cmath>

#include "autograd/tape.h"
#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/counting.h"
#include "ops/factory.h"
#include "ops/indexing.h"
#include "ops/reduce.h"
#include "ops/scan.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/selection.h"
#include "ops/view.h"

namespace trivet {
namespace {

Shape padded_with_ones(IntList items, size_t length) {
  return join({Shape(length - std::min(length, items.size()), 1), items});
}

// Broadcasts `input`, viewed with `spaced` sizes, to `expanded`, and lays that out as `sizes`.
Tensor repeated(const char* op, const Tensor& input, const Shape& spaced, const Shape& expanded,
                IntList sizes) {
  Tensor result = input.new_empty(sizes);
  run_copy(reshaped(input.operand(), spaced), reshaped(result.operand(), expanded));
  if (Tape tape{op, {input}}) {
    tape.record(result, [spaced, expanded, own = input.sizes()](const Backward& pass) {
      return Gradients{reshape(sum_to_size(reshape(pass.grad(), expanded), spaced), own)};
    });
  }
  return result;
}

Tensor repeat_each(const Tensor& input, int64_t count, int64_t dim) {
  const IntList sizes = input.sizes();
  const auto with_copies = [&](int64_t copies) {
    return join({sizes.first(dim + 1), {copies}, sizes.drop_first(dim + 1)});
  };
  return repeated("RepeatInterleave", input, with_copies(1), with_copies(count),
                  resized(sizes, dim, checked_product({sizes[dim], count})));
}

Tensor repeat_by(const Tensor& input, const Tensor& counts, int64_t dim) {
  TRIVET_CHECK(counts.dim() <= 1 && (counts.numel() == 1 || counts.numel() == input.size(dim)),
               "repeats must have one count, or one for each index of dim {}, got sizes {} for {}",
               dim, counts.sizes(), input.sizes());
  return index_select(input, dim, repeated_positions(expand(counts, {input.size(dim)})));
}

void check_output_size(std::optional<int64_t> output_size, int64_t size) {
  TRIVET_CHECK(output_size.value_or(size) == size, "output_size must be {}, got {}", size,
               *output_size);
}

// Every ascending row of `length` positions below `count`, in dictionary order.
Tensor ascending_positions(int64_t count, int64_t length, bool may_repeat) {
  const int64_t step = may_repeat ? 0 : 1;
  const int64_t slack = count - step * (length - 1);  // how many values each position can take
  double rows = slack > 0 ? 1 : 0;
  for (int64_t k = 1; k <= std::min(length, slack - 1) && rows < 0x1p62; ++k) {
    rows = std::round(rows * (static_cast<double>(slack - k) + static_cast<double>(length)) /
                      static_cast<double>(k));
  }
  TRIVET_CHECK(rows < 0x1p62, "too many ways to choose {} of {}", length, count);
  Tensor table = empty({static_cast<int64_t>(rows), length}, {DType::kInt64, kCpu});
  if (table.numel() == 0) return table;
  std::vector<int64_t> positions(table.numel());
  for (int64_t k = 0; k < length; ++k) positions[k] = step * k;
  for (auto row = positions.begin() + length; row != positions.end(); row += length) {
    std::copy(row - length, row, row);
    int64_t at = length - 1;
    while (row[at] == slack - 1 + step * at) --at;
    for (++row[at]; ++at < length;) row[at] = row[at - 1] + step;
  }
  write_elements(positions.data(), table.operand());
  return table;
}

}  // namespace

TRIVET_OP(flip, "flip(Tensor input, int[] dims) -> Tensor", function, method) {
  Shape flipped = wrap_dims(dims, input.dim());
  Operand source = input.operand();
  if (input.dim() > 0) {
    for (const int64_t dim : flipped) source = source.flip(dim);
  }
  Tensor result = input.similar();
  run_copy(source, result.operand());
  if (Tape tape{"Flip", {input}}) {
    tape.record(result,
                [flipped](const Backward& pass) { return Gradients{flip(pass.grad(), flipped)}; });
  }
  return result;
}

TRIVET_OP(flipud, "flipud(Tensor input) -> Tensor", function, method) {
  TRIVET_CHECK(input.dim() >= 1, "input must have at least one dim");
  return flip(input, {0});
}

TRIVET_OP(fliplr, "fliplr(Tensor input) -> Tensor", function, method) {
  TRIVET_CHECK(input.dim() >= 2, "input must have at least two dims, got sizes {}", input.sizes());
  return flip(input, {1});
}

TRIVET_OP(rot90, "rot90(Tensor input, int k=1, int[] dims=[0, 1]) -> Tensor", function, method) {
  const int64_t rank = input.dim();
  const auto exists = [&](int64_t dim) { return dim >= -rank && dim < rank; };
  TRIVET_CHECK(dims.size() == 2 && exists(dims[0]) && exists(dims[1]),
               "dims must be two of the input's, got {} for sizes {}", dims, input.sizes());
  const Shape plane = wrap_dims(dims, rank);
  const int64_t turns = k & 3;
  if (turns == 0) return clone(input, MemoryFormat::kContiguous);
  if (turns == 2) return flip(input, plane);
  return transpose(flip(input, {plane[turns == 1 ? 1 : 0]}), plane[0], plane[1]);
}

TRIVET_OP(roll, "roll(Tensor input, int[1] shifts, int[1]? dims=None) -> Tensor", function,
          method) {
  const IntList rolled = dims.value_or(IntList());
  if (rolled.empty() && shifts.size() == 1) {
    return view(roll(reshape(input, {-1}), shifts, IntList{0}), input.sizes());
  }
  TRIVET_CHECK(!shifts.empty() && shifts.size() == rolled.size(),
               "there must be a shift for each dim, got shifts {} and dims {}", shifts, rolled);
  if (input.numel() == 0) return clone(input);
  Tensor result = input;
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t length = input.size(rolled[i]);
    const int64_t moved = (shifts[i] % length + length) % length;
    result = cat({narrow(result, rolled[i], length - moved, moved),
                  narrow(result, rolled[i], 0, length - moved)},
                 rolled[i]);
  }
  return result;
}

TRIVET_OP(repeat, "repeat(Tensor input, int[] repeats) -> Tensor", method) {
  TRIVET_CHECK(std::ssize(repeats) >= input.dim(),
               "there must be a count for each dim, got repeats {} for sizes {}", repeats,
               input.sizes());
  const Shape own = padded_with_ones(input.sizes(), repeats.size());
  Shape spaced;
  Shape expanded;
  Shape sizes;
  for (size_t dim = 0; dim < own.size(); ++dim) {
    sizes.push_back(checked_product({repeats[dim], own[dim]}));
    spaced = join({spaced, {1, own[dim]}});
    expanded = join({expanded, {repeats[dim], own[dim]}});
  }
  return repeated("Repeat", input, spaced, expanded, sizes);
}

TRIVET_OP(tile, "tile(Tensor input, int[] dims) -> Tensor", function, method) {
  return repeat(input, padded_with_ones(dims, input.dim()));
}

TRIVET_OP(repeat_interleave,
          "repeat_interleave(Tensor input, Tensor|Scalar repeats, int? dim=None, *, "
          "int? output_size=None) -> Tensor",
          function, method) {
  TRIVET_CHECK_TYPE(repeats.is_tensor() || !repeats.scalar().is_inexact(),
                    "repeats must be an integer or a tensor, got {}", repeats.scalar());
  const Tensor source = dim ? input : reshape(input, {-1});
  TRIVET_CHECK_INDEX(source.dim() > 0, "a tensor without dims has no dim {}", *dim);
  const int64_t along = wrap_dim(dim.value_or(0), source.dim());
  Tensor result = repeats.is_tensor() ? repeat_by(source, repeats.tensor(), along)
                                      : repeat_each(source, repeats.scalar().to_int(), along);
  check_output_size(output_size, result.size(along));
  return result;
}

// Each position of the result holds the number of runs that have ended by then.
TRIVET_OP(repeated_positions,
          "repeat_interleave(Tensor repeats, *, int? output_size=None) -> Tensor", function) {
  check_rank(repeats, "repeats", 1);
  check_index_dtype(repeats, "repeats", ErrorKind::kNotImplemented);
  TRIVET_CHECK(all_true(repeats >= 0), "repeats must not be negative");
  const int64_t total = read_count(sum(repeats));
  check_output_size(output_size, total);
  const Tensor endings = bincount(cumsum(repeats, 0));
  return cumsum(narrow(endings, 0, 0, total), 0, repeats.dtype());
}

TRIVET_OP(broadcast_tensors, "broadcast_tensors(Tensor[] tensors) -> Tensor[]", function) {
  Shape sizes;
  for (const Tensor& tensor : tensors) sizes = broadcast_shapes(sizes, tensor.sizes());
  std::vector<Tensor> results;
  for (const Tensor& tensor : tensors) {
    results.push_back(tensor.sizes() == sizes ? tensor : expand(tensor, sizes));
  }
  return results;
}

TRIVET_OP(meshgrid, "meshgrid(Tensor[] tensors, *, str? indexing=None) -> Tensor[]", function) {
  TRIVET_CHECK(!tensors.empty(), "expected at least one tensor");
  TRIVET_CHECK(!indexing || indexing == "ij" || indexing == "xy",
               "indexing must be 'ij' or 'xy', got '{}'", *indexing);
  const bool swaps = indexing == "xy" && tensors.size() > 1;
  std::vector<Tensor> axes;
  for (size_t i = 0; i < tensors.size(); ++i) {
    TRIVET_CHECK(tensors[i].dim() <= 1, "tensors must be vectors, got sizes {}",
                 tensors[i].sizes());
    check_same_dtype(tensors[0], "the first tensor", tensors[i], "another");
    const Shape ones(tensors.size(), 1);
    axes.push_back(view(tensors[i], resized(ones, swaps && i < 2 ? 1 - i : i, tensors[i].numel())));
  }
  return broadcast_tensors(axes);
}

TRIVET_OP(cartesian_prod, "cartesian_prod(Tensor[] tensors) -> Tensor", function) {
  for (const Tensor& tensor : tensors) check_rank(tensor, "each tensor", 1);
  if (tensors.size() == 1) return tensors[0];
  const Tensor grid = stack(meshgrid(tensors), -1);
  return view(grid, {grid.numel() / grid.size(-1), grid.size(-1)});
}

TRIVET_OP(combinations,
          "combinations(Tensor input, int r=2, bool with_replacement=False) -> Tensor", function) {
  check_rank(input, "input", 1);
  TRIVET_CHECK(r >= 0, "r must not be negative, got {}", r);
  if (r == 0) return new_empty(input, {0});
  return take(input, to(ascending_positions(input.numel(), r, with_replacement), input.device()));
}

TRIVET_OP(vander, "vander(Tensor x, int? N=None, bool increasing=False) -> Tensor", function) {
  check_rank(x, "x", 1);
  const int64_t columns = N.value_or(x.numel());
  TRIVET_CHECK(columns >= 0, "N must not be negative, got {}", columns);
  const Tensor powers =
      cumprod(expand(unsqueeze(x, 1), {-1, std::max<int64_t>(columns - 1, 0)}), 1);
  const Tensor table =
      cat({new_ones(powers, {x.numel(), std::min<int64_t>(columns, 1)}), powers}, 1);
  return increasing ? table : flip(table, {1});
}

}  // namespace trivet
