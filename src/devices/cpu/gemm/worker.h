#pragma once

#include <utility>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/gemm/plan.h"

namespace trivet::cpu::gemm {

// Computes one block of `c` on the calling thread.
template <class T>
void run_task(const Layout& layout, const Operands<T>& operands, const Plan& plan,
              const Task& task);

template <class T>
Machine machine_for() {
  const Kernels<T>& chosen = kernels<T>();
  return {sizeof(T), chosen.lanes, chosen.panel_width};
}

// Chooses the kernel, and turns the product the way that suits it.
template <class T>
Method orient(Layout& layout, Operands<T>& operands, const Machine& machine) {
  const Approach approach = choose_approach(layout, machine, operands.bias != nullptr);
  if (approach.transposes) {
    transpose(layout);
    std::swap(operands.a, operands.b);
  }
  return approach.method;
}

}  // namespace trivet::cpu::gemm
