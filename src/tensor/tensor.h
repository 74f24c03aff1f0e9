#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/list.h"
#include "base/scalar.h"
#include "tensor/operand.h"

namespace trivet {

// Counts in-place writes to a tensor and its views, so that autograd notices a clobbered input.
struct VersionCounter final : RefCounted {
  int64_t value = 0;
};

// What autograd attaches to a tensor; autograd/variable.h fills it in.
class AutogradInterface {
 public:
  virtual ~AutogradInterface() = default;
  virtual bool requires_grad() const = 0;
};

struct TensorImpl final : RefCounted {
  explicit TensorImpl(Operand elements);

  // Made at first use: most tensors are never viewed, saved or written.
  const Ref<VersionCounter>& version();

  Operand operand;
  Ref<VersionCounter> version_counter;
  std::unique_ptr<AutogradInterface> autograd;
  bool is_inference;
};

// A shared handle, undefined by default: that is how an optional tensor is left out.
// Ops are free functions, declared in ops/, so that adding one does not touch this header.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(Ref<TensorImpl> impl) : impl_(std::move(impl)) {}
  explicit Tensor(Operand operand) : impl_(Ref<TensorImpl>::make(std::move(operand))) {}

  static Tensor empty(IntList sizes, DType dtype, DeviceId device,
                      MemoryFormat format = MemoryFormat::kContiguous);
  // A contiguous result with this tensor's device and, by default, its dtype.
  Tensor new_empty(IntList sizes, std::optional<DType> dtype = {}) const;
  // A result of the same sizes and, by default, with its dims in the same order in memory.
  Tensor similar(std::optional<DType> dtype = {}, std::optional<DeviceId> device = {},
                 MemoryFormat format = MemoryFormat::kPreserve) const;
  // Other elements of the same storage, with the same version counter and no history.
  Tensor alias(Operand elements) const;

  bool defined() const { return static_cast<bool>(impl_); }
  bool is(const Tensor& other) const { return impl_ == other.impl_; }
  TensorImpl* impl() const { return impl_.get(); }
  const Operand& operand() const { return impl_->operand; }
  // An undefined operand for an undefined tensor.
  Operand optional_operand() const { return defined() ? operand() : Operand(); }

  const Ref<Storage>& storage() const { return operand().storage; }
  DType dtype() const { return operand().dtype; }
  DeviceId device() const { return operand().device(); }
  const Shape& sizes() const { return operand().sizes; }
  const Shape& strides() const { return operand().strides; }
  int64_t offset() const { return operand().offset; }
  int64_t dim() const { return operand().rank(); }
  int64_t numel() const { return operand().numel(); }
  // These take negative dims, and throw IndexError.
  int64_t size(int64_t dim) const { return sizes()[existing_dim(dim)]; }
  int64_t stride(int64_t dim) const { return strides()[existing_dim(dim)]; }
  bool is_contiguous(MemoryFormat format = MemoryFormat::kContiguous) const {
    return operand().is_contiguous(format);
  }

  bool requires_grad() const { return impl_->autograd && impl_->autograd->requires_grad(); }
  bool is_inference() const { return impl_->is_inference; }
  int64_t version() const { return impl_->version_counter ? impl_->version_counter->value : 0; }

 private:
  int64_t existing_dim(int64_t dim) const;

  Ref<TensorImpl> impl_;
};

using TensorList = List<Tensor>;

// An argument that may be either; a number costs no allocation and promotes weakly.
class TensorOrScalar {
 public:
  TensorOrScalar() = default;
  TensorOrScalar(Tensor tensor) : tensor_(std::move(tensor)) {}
  template <std::convertible_to<Scalar> Number>
  TensorOrScalar(Number number) : scalar_(number) {}

  bool is_tensor() const { return tensor_.defined(); }
  // Undefined for a number.
  const Tensor& tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }
  DType dtype() const { return is_tensor() ? tensor_.dtype() : scalar_.natural_dtype(); }

  void add_to(Promotion& promotion) const;

 private:
  Tensor tensor_;
  Scalar scalar_;
};

DType promoted_dtype(List<TensorOrScalar> arguments);

// The keyword arguments that all factories share.
struct TensorOptions {
  std::optional<DType> dtype;
  std::optional<DeviceId> device;
  std::optional<MemoryFormat> memory_format;
  bool requires_grad = false;

  static TensorOptions like(const Tensor& tensor) { return {tensor.dtype(), tensor.device()}; }
  DeviceId resolved_device() const { return resolve(device ? *device : default_device()); }
};

}  // namespace trivet
