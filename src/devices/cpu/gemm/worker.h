#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/gemm/plan.h"

namespace trivet::cpu::gemm {

struct Place {
  int64_t offset;
  int64_t row;
};

// One thread's memory. A small product touches little of it.
template <class T>
struct alignas(kCacheLine) Workspace {
  template <int64_t kSize>
  using Table = std::array<int64_t, kSize>;

  std::array<T, kPackedBytes / sizeof(T)> packed_b;
  std::array<T, kPackedRows*(kMaxDepth + 8)> packed_a;
  std::array<T, kStagedElements> staged_c;

  Table<kMaxRows> a_rows, c_rows, bias_rows, staged_rows, row_labels;
  Table<kMaxColumns> b_columns, c_columns, bias_columns;
  Table<kMaxDepth> a_depth, b_depth, depth_labels, packed_depth;
  Table<kPackedRows> packed_rows;
  std::array<Range, kMaxDepth> equal_labels, runs, next_runs;
  std::array<Place, kMaxRows> places;
};

// Computes one block of `c` on the calling thread.
template <class T>
void run_task(const Layout& layout, const Operands<T>& operands, const Plan& plan, const Task& task,
              Workspace<T>& workspace);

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
