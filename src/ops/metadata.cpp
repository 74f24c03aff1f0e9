// Questions about a tensor, and its switches. The C++ names have a prefix, because C++ callers ask
// the tensor itself.

#include "ops/metadata.inc"

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "kernel/host.h"
#include "ops/support/checks.h"

namespace trivet {
namespace {

// It is the program that reads here and not an op, which is what `fullgraph` objects to.
Scalar value_for_program(const Tensor& input) {
  const OpScope program(nullptr);
  return read_scalar(input.operand());
}

}  // namespace
namespace {

bool is_on(const Tensor& tensor, DeviceType type) { return tensor.device().type == type; }

}  // namespace

TRIVET_OP(tensor_dim, "dim(Tensor input) -> int", method, alias(ndimension)) { return input.dim(); }

TRIVET_OP(tensor_numel, "numel(Tensor input) -> int", function, method, alias(nelement)) {
  return input.numel();
}

TRIVET_OP(tensor_strides, "stride(Tensor input) -> int[]", method) { return input.strides(); }

TRIVET_OP(tensor_stride, "stride(Tensor input, int dim) -> int", method) {
  return input.stride(dim);
}

TRIVET_OP(tensor_offset, "storage_offset(Tensor input) -> int", method) { return input.offset(); }

TRIVET_OP(tensor_element_size, "element_size(Tensor input) -> int", method) {
  return size_of(input.dtype());
}

TRIVET_OP(tensor_itemsize, "itemsize(Tensor input) -> int", property) {
  return size_of(input.dtype());
}

TRIVET_OP(tensor_nbytes, "nbytes(Tensor input) -> int", property) {
  return checked_product({input.numel(), size_of(input.dtype())});
}

TRIVET_OP(tensor_is_contiguous,
          "is_contiguous(Tensor input, *, MemoryFormat memory_format=contiguous_format) -> bool",
          method) {
  return input.is_contiguous(memory_format);
}

TRIVET_OP(tensor_is_same_size, "is_same_size(Tensor input, Tensor other) -> bool", function,
          method) {
  return IntList(input.sizes()) == IntList(other.sizes());
}

TRIVET_OP(tensor_is_set_to, "is_set_to(Tensor input, Tensor tensor) -> bool", method) {
  return input.operand().same_elements(tensor.operand());
}

TRIVET_OP(tensor_is_floating, "is_floating_point(Tensor input) -> bool", function, method) {
  return is_floating(input.dtype());
}

TRIVET_OP(tensor_is_complex, "is_complex(Tensor input) -> bool", function, method) {
  return is_complex(input.dtype());
}

TRIVET_OP(tensor_is_signed, "is_signed(Tensor input) -> bool", function, method) {
  return info(input.dtype()).is_signed;
}

TRIVET_OP(tensor_is_cpu, "is_cpu(Tensor input) -> bool", property) {
  return is_on(input, DeviceType::kCpu);
}

TRIVET_OP(tensor_is_meta, "is_meta(Tensor input) -> bool", property) {
  return is_on(input, DeviceType::kMeta);
}

TRIVET_OP(tensor_is_cuda, "is_cuda(Tensor input) -> bool", property) {
  return is_on(input, DeviceType::kCuda);
}

TRIVET_OP(tensor_is_mps, "is_mps(Tensor input) -> bool", property) {
  return is_on(input, DeviceType::kMps);
}

TRIVET_OP(tensor_is_xpu, "is_xpu(Tensor input) -> bool", property) {
  return is_on(input, DeviceType::kXpu);
}

TRIVET_OP(tensor_device_index, "get_device(Tensor input) -> int", function, method) {
  return input.device().index;
}

TRIVET_OP(tensor_item, "item(Tensor input) -> Scalar", method) {
  TRIVET_CHECK(input.numel() == 1, "a Tensor with {} elements cannot be converted to Scalar",
               input.numel());
  return value_for_program(input);
}

TRIVET_OP(tensor_is_nonzero, "is_nonzero(Tensor input) -> bool", function, method) {
  TRIVET_CHECK(input.numel() == 1, "Boolean value of Tensor with {} is ambiguous, got shape {}",
               input.numel() == 0 ? "no values" : "more than one value", input.sizes());
  return value_for_program(input).to_bool();
}

TRIVET_OP(tensor_is_leaf, "is_leaf(Tensor input) -> bool", property) { return is_leaf(input); }

TRIVET_OP(tensor_is_inference, "is_inference(Tensor input) -> bool", function, method) {
  return input.is_inference();
}

TRIVET_OP(tensor_version, "_version(Tensor input) -> int", property) { return input.version(); }

TRIVET_OP(tensor_base, "_base(Tensor input) -> Tensor", property) {
  const AutogradMeta* meta = find_meta(input);
  return meta != nullptr ? meta->base : Tensor();
}

TRIVET_OP(tensor_retains_grad, "retains_grad(Tensor input) -> bool", property) {
  const AutogradMeta* meta = find_meta(input);
  return meta != nullptr && meta->retains_grad;
}

TRIVET_OP(tensor_retain_grad, "retain_grad(Tensor input) -> ()", method) { retain_grad(input); }

TRIVET_OP(tensor_requires_grad, "requires_grad_(Tensor input, bool requires_grad=True) -> Tensor",
          method) {
  if (requires_grad != input.requires_grad()) set_requires_grad(input, requires_grad);
  return input;
}

TRIVET_OP(tensor_detach, "detach_(Tensor input) -> Tensor", function, method) {
  forget_history(input);
  return input;
}

TRIVET_OP(tensor_data, "data(Tensor input) -> Tensor", internal) { return data_of(input); }

TRIVET_OP(tensor_set_data, "set_data(Tensor input, Tensor data) -> ()", internal) {
  set_data(input, data);
}

TRIVET_OP(tensor_set, "set_(Tensor input, Tensor source) -> Tensor", method) {
  check_same_dtype(input, "input", source, "source");
  const bool taped = GradMode::is_taping() && (input.requires_grad() || source.requires_grad());
  TRIVET_CHECK(!taped, "replacing a tensor's storage has no gradient: do it under no_grad");
  check_writable(input, taped);
  set_data(input, source);
  bump_version(input);
  return input;
}

// Another tensor with the same elements, through which the gradient passes.
TRIVET_OP(alias_of, "alias(Tensor input) -> Tensor", internal) {
  Tensor result = make_view(input, input.operand());
  if (Tape tape{"Alias", {input}}) {
    tape.record(result, [](const Backward& pass) { return Gradients{pass.grad()}; });
  }
  return result;
}

TRIVET_OP(result_dtype, "result_type(Tensor|Scalar tensor, Tensor|Scalar other) -> ScalarType",
          function) {
  return promoted_dtype({tensor, other});
}

TRIVET_OP(promote_dtypes, "promote_types(ScalarType type1, ScalarType type2) -> ScalarType",
          function) {
  return promote_types(type1, type2);
}

TRIVET_OP(can_cast_dtype, "can_cast(ScalarType from_, ScalarType to) -> bool", function) {
  return can_cast(from_, to);
}

}  // namespace trivet
