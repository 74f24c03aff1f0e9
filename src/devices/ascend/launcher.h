#pragma once

// Queues aclnn operators on a stream, with Trivet's values as their arguments.

#include <memory>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "devices/ascend/cann.h"
#include "kernel/limits.h"

namespace trivet::ascend {

// Thrown when an operator's first phase turns its arguments down, so that nothing was queued.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The two phases of an operator, which are null if this CANN lacks it.
template <class FirstPhase>
struct Operator {
  explicit Operator(const char* full_name)
      : name(full_name),
        prepare(reinterpret_cast<FirstPhase*>(
            find_symbol((std::string(name) + "GetWorkspaceSize").c_str()))),
        queue(reinterpret_cast<decltype(queue)>(find_symbol(name))) {}

  const char* name;
  FirstPhase* prepare;
  decltype(&aclnnNeg) queue;
};

#define TRIVET_OPERATOR(name)                                                                \
  [] {                                                                                       \
    static const Operator<decltype(aclnn##name##GetWorkspaceSize)> kOperator("aclnn" #name); \
    return kOperator;                                                                        \
  }()

// An operand of a convolution or a pool, which must say where its channels are.
struct Image {
  Operand operand;
};

aclDataType acl_dtype(DType dtype);

// Makes aclnn's descriptors for the arguments of one operator, and owns them.
class Descriptors {
 public:
  aclTensor* of(const Operand& operand);  // null if it is undefined
  aclTensor* of(const Image& image);
  aclTensorList* of(const std::vector<Operand>& operands);
  aclScalar* of(const Scalar& scalar);
  aclIntArray* of(const Shape& values);
  aclBoolArray* of(const std::array<bool, 3>& flags);
  template <class Plain>
    requires std::is_scalar_v<Plain>
  Plain of(Plain value) {
    return value;
  }

 private:
  template <class Descriptor>
  Descriptor* own(Descriptor* descriptor, aclError (*destroy)(const Descriptor*));

  std::vector<std::shared_ptr<void>> owned_;
};

// For use while its device's context is current.
class Launcher {
 public:
  Launcher(DeviceId device, aclrtStream stream) : device_(device), stream_(stream) {}

  template <class FirstPhase, class... Arguments>
  void launch(const Operator<FirstPhase>& op, const Arguments&... arguments) const {
    if (op.prepare == nullptr || op.queue == nullptr) {
      throw Refused(std::string("this CANN lacks ") + op.name);
    }
    Descriptors descriptors;
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    check_first_phase(op.name, op.prepare(descriptors.of(arguments)..., &bytes, &executor));
    const Operand workspace = empty({static_cast<int64_t>(bytes)}, DType::kUInt8);
    check(op.name, op.queue(bytes > 0 ? workspace.data() : nullptr, bytes, executor, stream_));
  }

  Operand empty(IntList sizes, DType dtype) const { return Operand::empty(sizes, dtype, device_); }
  // Broadcasts and converts.
  void copy(const Operand& source, const Operand& destination) const;
  void fill(const Scalar& value, const Operand& destination) const;
  Operand contiguous_copy(const Operand& source, DType dtype) const;
  // The operand itself if it has that dtype.
  Operand converted(const Operand& source, DType dtype) const;
  // Where an operator with a result of these sizes and this dtype writes it on the way to
  // `destination`: there, if it can. `store` then finishes the way.
  Operand result_for(const Operand& destination, IntList sizes, DType dtype) const;
  void store(const Operand& result, const Operand& destination) const;

 private:
  static void check_first_phase(const char* name, aclError status);

  DeviceId device_;
  aclrtStream stream_;
};

}  // namespace trivet::ascend
