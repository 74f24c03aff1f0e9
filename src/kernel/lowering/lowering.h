#pragma once

// Each optional call rewritten into the eight required ones. A lowering is both the fallback for a
// device that declines the call and the oracle that the device's own kernel is tested against.

#include "kernel/call.h"

namespace trivet {

void lower(const ConcatCall& call);
void lower(const ConvolutionCall& call);
void lower(const PoolCall& call);
void lower(const NormCall& call);
void lower(const NormGradientCall& call);
void lower(const SoftmaxCall& call);
void lower(const SoftmaxGradientCall& call);
void lower(const AttentionCall& call);
void lower(const AttentionGradientCall& call);
void lower(const BatchNormCall& call);
void lower(const BatchNormGradientCall& call);

// For a weight or a bias that may be absent.
inline MapInput or_constant(const Operand& optional, double absent) {
  return optional.defined() ? MapInput(optional) : MapInput(absent);
}

// Returns false for the eight required calls.
inline bool try_lowering(const Call& call) {
  return std::visit(
      [](const auto& optional) {
        if constexpr (requires { lower(optional); }) {
          lower(optional);
          return true;
        }
        return false;
      },
      call);
}

}  // namespace trivet
