// Ops that copy elements: to new memory, to another dtype or device, or over an existing tensor.

#include "ops/copy.inc"

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/factory.h"
#include "ops/support/checks.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

Tensor copy_to_new(const char* op, const Tensor& input, DType dtype, DeviceId device,
                   MemoryFormat format) {
  Tensor result = input.similar(dtype, device, format);
  run_copy(input.operand(), result.operand());
  if (Tape tape{op, {input}}) {
    // The engine converts the gradient back.
    tape.record(result, [](const Backward& pass) { return Gradients{pass.grad()}; });
  }
  return result;
}

// The gradient of values that were overwritten.
Tensor no_gradient(const Backward& pass) {
  return pass.needs(0) ? zeros_like(pass.grad()) : Tensor();
}

void check_resizable(const Tensor& input) {
  TRIVET_CHECK(!input.requires_grad(), "cannot resize variables that require grad");
  check_writable(input, /*taped=*/false);
}

}  // namespace

TRIVET_OP(clone, "clone(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", function,
          method) {
  return copy_to_new("Clone", input, input.dtype(), input.device(),
                     memory_format.value_or(MemoryFormat::kPreserve));
}

TRIVET_OP(contiguous,
          "contiguous(Tensor input, *, MemoryFormat memory_format=contiguous_format) -> Tensor",
          method) {
  if (input.is_contiguous(memory_format)) return input;
  TRIVET_CHECK(memory_format != MemoryFormat::kPreserve, "preserve_format names no layout to make");
  return clone(input, memory_format);
}

TRIVET_OP(to,
          "to(Tensor input, Device? device=None, ScalarType? dtype=None, bool non_blocking=False, "
          "bool copy=False, *, MemoryFormat? memory_format=None) -> Tensor",
          method) {
  const DeviceId new_device = device ? resolve(*device) : input.device();
  const DType new_dtype = dtype.value_or(input.dtype());
  const MemoryFormat format = memory_format.value_or(MemoryFormat::kPreserve);
  if (!copy && new_device == input.device() && new_dtype == input.dtype() &&
      (format == MemoryFormat::kPreserve || format == input.operand().suggested_format())) {
    return input;
  }
  return copy_to_new("ToCopy", input, new_dtype, new_device, format);
}

TRIVET_OP(to_dtype,
          "to(Tensor input, ScalarType dtype, bool non_blocking=False, bool copy=False, *, "
          "MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to(input, {}, dtype, non_blocking, copy, memory_format);
}

TRIVET_OP(to_other,
          "to(Tensor input, Tensor other, bool non_blocking=False, bool copy=False, *, "
          "MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to(input, other.device(), other.dtype(), non_blocking, copy, memory_format);
}

TRIVET_OP(type_as, "type_as(Tensor input, Tensor other) -> Tensor", method) {
  return to_other(input, other);
}

TRIVET_OP(to_cpu, "cpu(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to(input, kCpu, {}, false, false, memory_format);
}

TRIVET_OP(to_cuda,
          "cuda(Tensor input, Device? device=None, bool non_blocking=False, *, "
          "MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to(input, device.value_or(DeviceId{DeviceType::kCuda}), {}, non_blocking, false,
            memory_format);
}

TRIVET_OP(to_bool, "bool(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kBool, false, false, memory_format);
}

TRIVET_OP(to_byte, "byte(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kUInt8, false, false, memory_format);
}

TRIVET_OP(to_char, "char(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kInt8, false, false, memory_format);
}

TRIVET_OP(to_short, "short(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kInt16, false, false, memory_format);
}

TRIVET_OP(to_int, "int(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kInt32, false, false, memory_format);
}

TRIVET_OP(to_long, "long(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kInt64, false, false, memory_format);
}

TRIVET_OP(to_half, "half(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kFloat16, false, false, memory_format);
}

TRIVET_OP(to_bfloat16, "bfloat16(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to_dtype(input, DType::kBFloat16, false, false, memory_format);
}

TRIVET_OP(to_float, "float(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor", method) {
  return to_dtype(input, DType::kFloat32, false, false, memory_format);
}

TRIVET_OP(to_double, "double(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to_dtype(input, DType::kFloat64, false, false, memory_format);
}

TRIVET_OP(to_cfloat, "cfloat(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to_dtype(input, DType::kComplex64, false, false, memory_format);
}

TRIVET_OP(to_cdouble, "cdouble(Tensor input, *, MemoryFormat? memory_format=None) -> Tensor",
          method) {
  return to_dtype(input, DType::kComplex128, false, false, memory_format);
}

TRIVET_OP(copy_, "copy_(Tensor input, Tensor src, bool non_blocking=False) -> Tensor", method) {
  TRIVET_CHECK(broadcasts_to(src.sizes(), input.sizes()),
               "the source must broadcast to the destination's sizes {}, got {}", input.sizes(),
               src.sizes());
  check_no_repeats(input);
  InPlaceTape tape("Copy", {input, src});
  run_copy(safe_to_read(src.operand(), input.operand()), input.operand());
  if (tape) {
    tape.record(input,
                [](const Backward& pass) { return Gradients{no_gradient(pass), pass.grad()}; });
  }
  return input;
}

TRIVET_OP(copy_number_, "copy_(Tensor input, Scalar src, bool non_blocking=False) -> Tensor",
          method) {
  return fill_(input, src);
}

TRIVET_OP(fill_, "fill_(Tensor input, Tensor|Scalar value) -> Tensor", function, method) {
  if (value.is_tensor()) {
    check_rank(value.tensor(), "value", 0);
    return copy_(input, value.tensor());
  }
  value.scalar().check_fits(input.dtype());
  InPlaceTape tape("Fill", {input});
  // Filling is well defined where elements repeat: each is written once.
  run_fill(value.scalar(), without_repeats(input.operand()));
  if (tape) tape.record(input, [](const Backward& pass) { return Gradients{no_gradient(pass)}; });
  return input;
}

TRIVET_OP(fill, "fill(Tensor input, Tensor|Scalar value) -> Tensor", function) {
  return fill_(clone(input), value);
}

TRIVET_OP(zero_, "zero_(Tensor input) -> Tensor", function, method) { return fill_(input, 0); }

TRIVET_OP(resize_,
          "resize_(Tensor input, int[] size, *, MemoryFormat? memory_format=None) -> Tensor",
          method) {
  if (size == input.sizes() && !memory_format) return input;
  check_resizable(input);
  const int64_t bytes = Operand::empty(size, input.dtype(), kMeta).storage->bytes();
  const Shape strides = strides_for_format(size, memory_format.value_or(MemoryFormat::kContiguous));
  if (bytes > 0) grow(input.storage(), input.offset() * size_of(input.dtype()) + bytes);
  set_data(input, input.alias(input.operand().restrided(size, strides)));
  bump_version(input);
  return input;
}

TRIVET_OP(resize_as_, "resize_as_(Tensor input, Tensor the_template) -> Tensor", function, method) {
  return resize_(input, the_template.sizes());
}

}  // namespace trivet
