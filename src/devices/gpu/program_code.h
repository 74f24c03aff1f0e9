#pragma once

// A scalar program as the statements of a kernel, in which a thread computes `LANES` neighbouring
// elements, of which the first `lane_count` exist.

#include "devices/gpu/launch.h"
#include "kernel/call.h"

namespace trivet::gpu {

// The inputs that vary, and the outputs of a map, are *streams*. They are the first operands of the
// kernel's nests, and their offsets are in its array `at`.
class ProgramCode {
 public:
  ProgramCode(const Program& program, List<MapInput> inputs, List<Operand> outputs = {});

  // Each stream's, broadcast to `rank` dims.
  SmallVector<Shape, 4> strides(int64_t rank) const;
  // The stream of an input.
  size_t stream_of(size_t input) const { return input_streams_[input]; }
  size_t first_output() const { return streams_.size() - output_count_; }
  // The stream with the most bytes in memory.
  size_t largest_stream() const;

  // Given each stream's stride from one lane to the next.
  int best_lanes(IntList lane_strides) const;
  // The nests are packed already.
  void add_arguments(Launch& launch, int lanes, IntList lane_strides, List<const Nest*> nests);

  // Loads the inputs and, for each `lane`, computes `v0`, `v1` and so on and runs `consume`. Then
  // it stores the outputs.
  std::string statements(Source& source, std::string_view consume = {}) const;

 private:
  bool is_packed(size_t stream) const;
  std::string expression(Source& source, size_t instruction) const;
  std::string transfers(Source& source, size_t first, size_t end, bool stores) const;

  const Program& program_;
  List<MapInput> inputs_;
  size_t output_count_;
  SmallVector<const Operand*, 8> streams_;  // a counter has no storage
  SmallVector<size_t, 8> input_streams_;
  int lanes_ = 1;
  Shape lane_strides_;
};

}  // namespace trivet::gpu
