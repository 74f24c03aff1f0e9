#include "ops/support/strided.h"

#include <algorithm>

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "autograd/view_nodes.h"
#include "kernel/submit.h"
#include "ops/factory.h"
#include "ops/support/operators.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

// Errs on the side of true: false only if each stride clears all the smaller ones' reach.
bool may_repeat(const Operand& layout) {
  const Shape order = dims_by_stride(layout.strides);
  int64_t reach = 0;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t dim = order[i];
    if (layout.sizes[dim] <= 1) continue;
    if (layout.strides[dim] <= reach) return true;
    reach += (layout.sizes[dim] - 1) * layout.strides[dim];
  }
  return false;
}

void add_at(const Operand& values, const Operand& layout, const Operand& flat) {
  const Operand positions = Operand::empty(values.sizes, DType::kInt64, values.device());
  run_map(formula_of([](Value position) { return position; }), DType::kInt64,
          {MapInput::counter(layout.sizes, layout.strides, layout.offset)}, {positions});
  const Operand destination =
      flat.restrided(join({flat.sizes, values.sizes}), join({{1}, Shape(values.rank(), 0)}));
  submit(ScatterCall{values, {positions}, {.dims = {0}}, Reducer::kSum, destination});
}

// Adds `values` into zeroed memory through one layout, and reads the memory through another.
// Its gradient is the same thing with the layouts exchanged.
Tensor transfer(const Tensor& values, const Operand& from, const Operand& to) {
  Operand written = real_elements(from);
  Operand read = real_elements(to);
  // An even start keeps the pairs of a complex layout aligned.
  const int64_t first = std::min(written.offset, read.offset) & ~int64_t{1};
  const int64_t end = std::max({written.extent().second, read.extent().second, first});
  const Operand flat = Operand::empty({end - first}, read.dtype, values.device());
  written.offset -= first;
  written.storage = flat.storage;
  run_fill(0, flat);
  if (may_repeat(written)) {
    add_at(real_elements(values.operand()), written, flat);
  } else {
    run_copy(real_elements(values.operand()), written);
  }

  Operand elements = to;
  elements.offset -= is_complex(to.dtype) ? first / 2 : first;
  elements.storage = flat.storage;
  Tensor result(elements.is_dense() ? elements : contiguous_copy(elements, elements.dtype));
  if (Tape tape{"Transfer", {values}}) {
    tape.record(result, [from, to](const Backward& pass) {
      return Gradients{transfer(pass.grad(), to, from)};
    });
  }
  return result;
}

}  // namespace

Tensor strided_view(const Tensor& input, Operand elements) {
  Tensor view = make_view(input, std::move(elements));
  if (GradMode::is_taping() && input.requires_grad())
    set_history(view, make_view_node(input, view));
  return view;
}

Tensor writable_view(const Tensor& input, Operand elements) {
  return may_repeat(elements) ? Tensor() : strided_view(input, std::move(elements));
}

Tensor gradient_of_base(const Tensor& view_gradient, const ViewGeometry& geometry) {
  const Operand& base = geometry.base;
  Tensor gradient = transfer(view_gradient, geometry.view, base);
  if (!may_repeat(base)) return gradient;
  // Elements that share memory share its gradient equally.
  return gradient / transfer(ones_like(gradient), base, base);
}

}  // namespace trivet
