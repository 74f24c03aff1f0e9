#pragma once

#include "autograd/node.h"

namespace trivet {

// Where a view lies in its base. It holds no storage, so a tape keeps no memory through it.
struct ViewGeometry {
  Operand base;
  Operand view;

  static ViewGeometry of(const Operand& base, const Operand& view);
};

// The few ops that autograd itself needs, all differentiable. ops/ fills them in.
struct EngineOps {
  Tensor (*full)(const TensorSpec& spec, const Scalar& value);
  // Sums over broadcast dims, and converts dtype and device.
  Tensor (*conform)(const Tensor& gradient, const TensorSpec& spec);
  Tensor (*add)(const Tensor& a, const Tensor& b);
  void (*add_in_place)(const Tensor& total, const Tensor& term);
  void (*copy)(const Tensor& destination, const Tensor& source);
  bool (*has_nan)(const Tensor& gradient);
  // The base's gradient, given the view's.
  Tensor (*gradient_of_base)(const Tensor& view_gradient, const ViewGeometry& geometry);
  // The base's gradient, or a copy if it cannot be overwritten, and the view of that.
  std::pair<Tensor, Tensor> (*whole_and_view)(const Tensor& base_gradient,
                                              const ViewGeometry& geometry);
  // A view of these elements of the tensor's storage; undefined if some of them may coincide.
  Tensor (*writable_view)(const Tensor& tensor, Operand elements);
};

extern const EngineOps kEngineOps;

}  // namespace trivet
