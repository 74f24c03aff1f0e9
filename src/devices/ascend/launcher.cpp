#include "devices/ascend/launcher.h"

#include "tensor/operand_views.h"

namespace trivet::ascend {
namespace {

aclTensor* create_tensor(const Operand& operand, aclFormat format) {
  const int64_t capacity = operand.storage->bytes() / size_of(operand.dtype);
  return TRIVET_CANN(aclCreateTensor)(
      operand.sizes.data(), operand.rank(), acl_dtype(operand.dtype), operand.strides.data(),
      operand.offset, format, &capacity, 1, operand.storage->data());
}

}  // namespace

aclDataType acl_dtype(DType dtype) {
  switch (dtype) {
    case DType::kBool: return ACL_BOOL;
    case DType::kUInt8: return ACL_UINT8;
    case DType::kInt8: return ACL_INT8;
    case DType::kInt16: return ACL_INT16;
    case DType::kInt32: return ACL_INT32;
    case DType::kInt64: return ACL_INT64;
    case DType::kFloat16: return ACL_FLOAT16;
    case DType::kBFloat16: return ACL_BF16;
    case DType::kFloat32: return ACL_FLOAT;
    case DType::kFloat64: return ACL_DOUBLE;
    default: throw Refused(fmt::format("{} is not supported", dtype));
  }
}

template <class Descriptor>
Descriptor* Descriptors::own(Descriptor* descriptor, aclError (*destroy)(const Descriptor*)) {
  TRIVET_CHECK(descriptor != nullptr, "CANN could not describe an operator's argument");
  owned_.emplace_back(descriptor, destroy);
  return descriptor;
}

aclTensor* Descriptors::of(const Operand& operand) {
  if (!operand.defined()) return nullptr;
  return own(create_tensor(operand, ACL_FORMAT_ND), TRIVET_CANN(aclDestroyTensor));
}

aclTensor* Descriptors::of(const Image& image) {
  static constexpr std::array kFormats{ACL_FORMAT_NCL, ACL_FORMAT_NCHW, ACL_FORMAT_NCDHW};
  return own(create_tensor(image.operand, kFormats.at(image.operand.rank() - 3)),
             TRIVET_CANN(aclDestroyTensor));
}

aclTensorList* Descriptors::of(const std::vector<Operand>& operands) {
  // Nothing may fail between the first tensor and the list, which is going to own them.
  for (const Operand& operand : operands) operand.storage->data();
  std::vector<const aclTensor*> tensors;
  tensors.reserve(operands.size());
  for (const Operand& operand : operands) tensors.push_back(create_tensor(operand, ACL_FORMAT_ND));
  return own(TRIVET_CANN(aclCreateTensorList)(tensors.data(), tensors.size()),
             TRIVET_CANN(aclDestroyTensorList));
}

aclScalar* Descriptors::of(const Scalar& scalar) {
  const DType dtype = scalar.is_inexact()                 ? DType::kFloat64
                      : scalar.kind() == DTypeKind::kBool ? DType::kBool
                                                          : DType::kInt64;
  int64_t bits = 0;
  scalar.store(&bits, dtype);
  return own(TRIVET_CANN(aclCreateScalar)(&bits, acl_dtype(dtype)), TRIVET_CANN(aclDestroyScalar));
}

aclIntArray* Descriptors::of(const Shape& values) {
  return own(TRIVET_CANN(aclCreateIntArray)(values.data(), values.size()),
             TRIVET_CANN(aclDestroyIntArray));
}

aclBoolArray* Descriptors::of(const std::array<bool, 3>& flags) {
  return own(TRIVET_CANN(aclCreateBoolArray)(flags.data(), flags.size()),
             TRIVET_CANN(aclDestroyBoolArray));
}

void Launcher::check_first_phase(const char* name, aclError status) {
  const bool is_internal = status >= ACLNN_ERR_INNER && status < ACLNN_ERR_INNER + 1000;
  if (status == ACLNN_ERR_PARAM_INVALID || is_internal) {
    throw Refused(describe_failure(name, status));
  }
  check(name, status);
}

void Launcher::copy(const Operand& source, const Operand& destination) const {
  launch(TRIVET_OPERATOR(InplaceCopy), destination, source);
}

void Launcher::fill(const Scalar& value, const Operand& destination) const {
  // aclnn refuses a value that does not fit, where a store wraps or rounds it.
  launch(TRIVET_OPERATOR(InplaceFillScalar), destination, value.cast(destination.dtype));
}

Operand Launcher::contiguous_copy(const Operand& source, DType dtype) const {
  Operand result = empty(source.sizes, dtype);
  copy(source, result);
  return result;
}

Operand Launcher::converted(const Operand& source, DType dtype) const {
  if (source.dtype == dtype) return source;
  return contiguous_copy(without_repeats(source), dtype).expand(source.sizes);
}

Operand Launcher::result_for(const Operand& destination, IntList sizes, DType dtype) const {
  const bool fits =
      destination.defined() && destination.dtype == dtype && sizes == destination.sizes;
  return fits ? destination : empty(sizes, dtype);
}

void Launcher::store(const Operand& result, const Operand& destination) const {
  if (!result.same_elements(destination)) copy(result, destination);
}

}  // namespace trivet::ascend
