// DLPack in both directions. nanobind speaks both its versioned and its legacy capsules.

#include <nanobind/ndarray.h>

#include <algorithm>

#include "python/module.h"
#include "python/storage.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

using ForeignArray = nb::ndarray<nb::ro, nb::device::cpu>;

struct ArrayOwner final : RefCounted {
  explicit ArrayOwner(ForeignArray given) : array(std::move(given)) {}
  ForeignArray array;
};

nb::dlpack::dtype_code code_of(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  switch (kind_of(dtype)) {
    case DTypeKind::kBool: return Code::Bool;
    case DTypeKind::kInteger: return info(dtype).is_signed ? Code::Int : Code::UInt;
    case DTypeKind::kFloating: return dtype == DType::kBFloat16 ? Code::Bfloat : Code::Float;
    default: return Code::Complex;
  }
}

nb::dlpack::dtype describe(DType dtype) {
  return {static_cast<uint8_t>(code_of(dtype)), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_of(nb::dlpack::dtype foreign) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (describe(static_cast<DType>(i)) == foreign) return static_cast<DType>(i);
  }
  fail(ErrorKind::kRuntime, "no dtype has DLPack's code {} with {} bits", foreign.code,
       foreign.bits);
}

// Returns an object with `__dlpack__`.
nb::ndarray<nb::array_api> export_tensor(const Tensor& tensor) {
  const nb::object memory = expose(tensor.storage());
  const std::vector<size_t> sizes(tensor.sizes().begin(), tensor.sizes().end());
  return {tensor.operand().data(),
          sizes.size(),
          sizes.data(),
          memory,
          tensor.strides().data(),
          describe(tensor.dtype()),
          nb::device::cpu::value};
}

Tensor import_tensor(nb::handle source) {
  const OpScope scope("from_dlpack");
  ForeignArray array;
  TRIVET_CHECK(!source.is_none() && nb::try_cast(source, array, /*convert=*/false),
               "expected a CPU array with __dlpack__ or an unused capsule, got {}",
               class_of(source));
  const IntList sizes(array.shape_ptr(), array.ndim());
  const IntList strides(array.stride_ptr(), array.ndim());
  TRIVET_CHECK_VALUE(std::ranges::none_of(strides, [](int64_t stride) { return stride < 0; }),
                     "strides must not be negative, got {}", strides);
  return Tensor(borrow_elements(const_cast<void*>(array.data()), dtype_of(array.dtype()), sizes,
                                strides, Ref<ArrayOwner>::make(array)));
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("dlpack_exporter", export_tensor);
  module.def("from_dlpack", import_tensor, nb::arg("ext_tensor").none());
}

}  // namespace trivet::python
