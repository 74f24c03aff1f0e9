#pragma once

// How a chip's arithmetic differs from that of the CPU, whose kernels do the computing.

#include <atomic>

#include "kernel/call.h"
#include "kernel/formula.h"

namespace trivet::ascend::simulator {

// What the matrix unit rounds its float32 inputs to. It accumulates in float32.
enum class CubeInput : uint8_t { kUnchanged, kHf32, kFloat16 };

// Where a chip saturates, finite inputs always give a finite result, and a result that had to be
// changed sets the overflow status. An infinity or a NaN that was there already passes as it does
// on the CPU: Huawei's manuals do not say what becomes of one, and attention masks hold them.
class Arithmetic {
 public:
  Arithmetic(bool saturates, std::atomic<bool>& has_overflowed)
      : saturates_(saturates), has_overflowed_(has_overflowed) {}

  void map(Formula formula, DType dtype, const MapInputs& inputs, const Operand& output) const;
  void convert(const Operand& source, const Operand& destination) const;
  // For a kernel in which any element of the inputs may reach any element of the output.
  void accumulate(List<Operand> inputs, const Operand& output, FunctionRef<void()> kernel) const;
  Operand rounded(const Operand& input, CubeInput precision) const;

 private:
  bool may_saturate(const Operand& output) const { return saturates_ && is_floating(output.dtype); }
  void saturate(const Operand& result, const MapInput& has_finite_inputs) const;

  bool saturates_;
  std::atomic<bool>& has_overflowed_;
};

}  // namespace trivet::ascend::simulator
