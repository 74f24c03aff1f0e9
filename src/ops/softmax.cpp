#include "ops/softmax.inc"

#include "autograd/tape.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/math.h"
#include "ops/reduce.h"
#include "ops/support/along_dim.h"
#include "ops/support/checks.h"
#include "ops/support/operators.h"

namespace trivet {
namespace {

Tensor softmax_gradient(const Tensor& grad, const Tensor& output, int64_t dim, bool log) {
  if (Backward::is_differentiable()) {
    if (log) return grad - exp(output) * sum(grad, IntList{dim}, /*keepdim=*/true);
    return output * (grad - sum(grad * output, IntList{dim}, /*keepdim=*/true));
  }
  Tensor result = output.new_empty(output.sizes());
  submit(SoftmaxGradientCall{with_last(grad.operand(), dim), with_last(output.operand(), dim), log,
                             with_last(result.operand(), dim)});
  return result;
}

Tensor softmax_along(const Tensor& given, int64_t dim, std::optional<DType> dtype, bool log) {
  const Tensor input = dtype ? to_dtype(given, *dtype) : given;
  check_floating(input, "input");
  dim = wrap_dim(dim, input.dim());
  Tensor output = input.new_empty(input.sizes());
  submit(SoftmaxCall{with_last(input.operand(), dim), log, with_last(output.operand(), dim)});
  if (Tape tape{log ? "LogSoftmax" : "Softmax", {input}}) {
    tape.record(output, [output = tape.save(output), dim, log](const Backward& pass) {
      return Gradients{softmax_gradient(pass.grad(), pass[output], dim, log)};
    });
  }
  return output;
}

}  // namespace

TRIVET_OP(softmax, "softmax(Tensor input, int dim, ScalarType? dtype=None) -> Tensor", function,
          method, functional, autocast(none, float32)) {
  return softmax_along(input, dim, dtype, /*log=*/false);
}

TRIVET_OP(log_softmax, "log_softmax(Tensor input, int dim, ScalarType? dtype=None) -> Tensor",
          function, method, functional, autocast(none, float32)) {
  return softmax_along(input, dim, dtype, /*log=*/true);
}

TRIVET_OP(softmin, "softmin(Tensor input, int dim, ScalarType? dtype=None) -> Tensor", functional,
          autocast(none, float32)) {
  return softmax(-input, dim, dtype);
}

}  // namespace trivet
