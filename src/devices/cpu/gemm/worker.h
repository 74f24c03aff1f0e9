#pragma once

#include <utility>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/gemm/plan.h"

namespace trivet::cpu::gemm {

// Runs the plan's tasks on its workers. Each slice of the depth writes its own `c`, `slice_stride`
// after the one before. `whole_b` is optional, and is all of `b`, packed.
template <class T>
void run_plan(const Layout& layout, const Operands<T>& operands, const Plan& plan,
              int64_t slice_stride = 0, const T* whole_b = nullptr);

template <class T>
Machine machine_for() {
  const Kernels<T>& chosen = kernels<T>();
  return {sizeof(T), chosen.lanes, chosen.panel_width, block_bytes()};
}

// Chooses the kernel, and turns the product the way that suits it.
template <class T>
Method orient(Layout& layout, Operands<T>& operands, const Machine& machine) {
  const Approach approach = choose_approach(layout, machine, operands.bias != nullptr);
  if (approach.transposes) {
    transpose(layout);
    std::swap(operands.a, operands.b);
    operands.b_storage = nullptr;
  }
  return approach.method;
}

}  // namespace trivet::cpu::gemm
