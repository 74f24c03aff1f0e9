#pragma once

// Every op as data, for argument parsers and anything else that treats ops alike.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/generator.h"
#include "tensor/tensor.h"

namespace trivet {

// An argument or a result. None is the monostate.
using Boxed = std::variant<std::monostate, Tensor, Scalar, bool, int64_t, double, Shape,
                           std::vector<double>, std::vector<Tensor>, std::string_view, DType,
                           DeviceId, MemoryFormat, Ref<Generator>, TensorOptions>;

// The comment on each gives its name in signatures, and what its box holds where that is not plain.
enum class BoxType : uint8_t {
  kNone,                // ()
  kTensor,              // Tensor
  kTensorOrScalar,      // Tensor|Scalar: either
  kScalar,              // Scalar
  kBool,                // bool
  kInt,                 // int
  kFloat,               // float
  kIntList,             // int[] or int[N]: a Shape
  kFloatList,           // float[] or float[N]
  kTensorList,          // Tensor[]
  kOptionalTensorList,  // Tensor?[]: None is an undefined tensor
  kString,              // str
  kDType,               // ScalarType
  kDevice,              // Device
  kMemoryFormat,        // MemoryFormat
  kGenerator,           // Generator
  kOptions,  // TensorOptions: dtype=, layout=, device=, requires_grad=, pin_memory=, memory_format=
  kTuple,    // (Tensor, Tensor) or (Tensor values, Tensor indices), as a result: a vector
};

struct Parameter {
  const char* name;
  BoxType type;
  bool accepts_none;
  // An argument that is left out is boxed as the monostate too, and `call` supplies the default.
  bool has_default;
  bool keyword_only;
  uint8_t repeat;  // for int[N] and float[N]: one number stands for N equal ones
};

// Where Python finds an op.
enum OpPlace : uint8_t {
  kFunction = 1,    // trivet.f
  kMethod = 2,      // Tensor.f; `self` is the parameter named "input", or else the first
  kProperty = 4,    // Tensor.f without a call
  kFunctional = 8,  // trivet._C.nn.f, for nn.functional
  kInternal = 16,   // trivet._C.internal.f, for the package's own use
};

// What autocast does to an op's floating-point arguments.
enum class Cast : uint8_t {
  kNone,     // nothing, here or in the ops that it calls
  kInner,    // nothing, but the ops that it calls follow their own rules
  kLower,    // to the region's dtype
  kFloat32,  // to float32
  kWidest,   // to the widest of them
  kRefused,  // the op is unsafe in a lower precision, and raises
};

// One signature. Several with one name are overloads, to be tried in the order registered.
// An in-place form is an Op of its own, named `f_`, which returns its first argument.
struct Op {
  const char* name;
  const char* signature;
  List<Parameter> parameters;
  BoxType result;
  List<const char*> result_names;  // of a named tuple
  uint8_t places;
  List<const char*> aliases;
  Cast cpu_cast;  // PyTorch has one set of rules for CPUs, and one for accelerators
  Cast accelerator_cast;
  Boxed (*call)(Boxed* arguments);  // one for each parameter; it may move from them
};

const std::vector<const Op*>& all_ops();

// `out=`: resizes `out` if need be and writes the result to it, with PyTorch's checks.
void write_out(const Tensor& out, const Tensor& result);

// The rest serves the generated code.

struct OpRegistration {
  explicit OpRegistration(List<Op> ops);
};

inline bool is_absent(const Boxed& box) { return box.index() == 0; }

template <class T>
T& unbox(Boxed& box) {
  return *std::get_if<T>(&box);
}
TensorOrScalar unbox_either(Boxed& box);

template <size_t N>
Boxed box_tuple(const std::array<Tensor, N>& tensors) {
  return std::vector<Tensor>(tensors.begin(), tensors.end());
}

// The in-place form of an op that has no better one: compute, then copy back.
Tensor input_before_overwrite(const Tensor& input);
Tensor overwrite(const Tensor& input, const Tensor& result);
Tensor apply_requires_grad(Tensor result, const TensorOptions& options);

}  // namespace trivet
