#pragma once

// aclnn's two phases. The first reads an operator's descriptors and refuses what the chip cannot
// do. The second queues the work that the first has prepared.

#include "devices/ascend/simulator/arithmetic.h"
#include "devices/ascend/simulator/runtime.h"

namespace trivet::ascend::simulator {

// Reads descriptors for the first phase, and checks what holds for every operator.
class Arguments {
 public:
  // The result is a view of the contents behind the tensor's address, for the CPU's kernels.
  Operand input(const aclTensor* tensor);
  Operand output(const aclTensor* tensor);
  std::vector<Operand> inputs(const aclTensorList* list);
  static aclFormat format(const aclTensor* tensor);
  static Scalar scalar(const aclScalar* scalar);
  static Shape integers(const aclIntArray* array);
  static std::vector<bool> flags(const aclBoolArray* array);
  static DType dtype(aclDataType dtype);

  bool takes_empty_tensors = false;
  bool needs_workspace = false;
  std::vector<Ref<Block>> blocks;  // behind the tensors that were read
};

using Work = std::function<void(const Arithmetic& arithmetic)>;

aclError first_phase(const char* name, uint64_t* workspace_bytes, aclOpExecutor** executor,
                     FunctionRef<Work(Arguments&)> prepare);
aclError second_phase(const char* name, void* workspace, uint64_t workspace_bytes,
                      aclOpExecutor* executor, aclrtStream stream);

}  // namespace trivet::ascend::simulator
