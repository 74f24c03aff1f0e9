#include "tensor/tensor.h"

#include "tensor/modes.h"

namespace trivet {

constinit thread_local Modes thread_modes;

TensorImpl::TensorImpl(Operand elements)
    : operand(std::move(elements)), is_inference(thread_modes.inference) {}

const Ref<VersionCounter>& TensorImpl::version() {
  if (!version_counter) version_counter = Ref<VersionCounter>::make();
  return version_counter;
}

Tensor Tensor::empty(IntList sizes, DType dtype, DeviceId device, MemoryFormat format) {
  Tensor result(Operand::empty(sizes, dtype, device));
  if (format != MemoryFormat::kContiguous) {
    result.impl_->operand.strides = strides_for_format(sizes, format);
  }
  return result;
}

Tensor Tensor::new_empty(IntList sizes, std::optional<DType> dtype) const {
  return empty(sizes, dtype.value_or(this->dtype()), device());
}

Tensor Tensor::similar(std::optional<DType> dtype, std::optional<DeviceId> device,
                       MemoryFormat format) const {
  Tensor result = empty(sizes(), dtype.value_or(this->dtype()), device.value_or(this->device()));
  Shape& new_strides = result.impl_->operand.strides;
  if (format != MemoryFormat::kPreserve) {
    new_strides = strides_for_format(sizes(), format);
  } else {
    new_strides = operand().is_dense() ? strides() : strides_like(sizes(), {strides()});
  }
  return result;
}

Tensor Tensor::alias(Operand elements) const {
  Tensor result(std::move(elements));
  result.impl_->version_counter = impl_->version();
  result.impl_->is_inference = is_inference();
  return result;
}

int64_t Tensor::existing_dim(int64_t dim) const {
  TRIVET_CHECK_INDEX(this->dim() > 0, "Dimension specified as {} but tensor has no dimensions",
                     dim);
  return wrap_dim(dim, this->dim());
}

void TensorOrScalar::add_to(Promotion& promotion) const {
  if (is_tensor()) {
    promotion.add(dtype(), tensor_.dim() > 0 ? Promotion::kDimensioned : Promotion::kZeroDim);
  } else {
    promotion.add(dtype(), Promotion::kNumber);
  }
}

DType promoted_dtype(List<TensorOrScalar> arguments) {
  Promotion promotion;
  for (const TensorOrScalar& argument : arguments) argument.add_to(promotion);
  return promotion.result();
}

}  // namespace trivet
