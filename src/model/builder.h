#pragma once

// Makes a model op by op, for the readers of files.
//
//   const ValueId y = builder.call("softmax", {{"input", x}, {"dim", -1}});
//
// Each call is checked at once, on tensors without memory, so its result has a type and a bad
// file fails with the op's own message. Small results that depend on no input become constants.
// While a builder lives, it also takes the nodes that this thread's terms (terms.h) make.

#include <concepts>
#include <memory>

#include "model/model.h"

namespace trivet::model {

// Numbers are converted to the type that the parameter has. The members are not inline because a
// reader makes hundreds of these, and each variant's construction is slow to compile.
struct NamedArgument {
  NamedArgument(std::string_view name, const Argument& value);
  NamedArgument(std::string_view name, ValueId value);
  NamedArgument(std::string_view name, const Scalar& number);
  template <class Number>
    requires std::integral<Number> || std::floating_point<Number>
  NamedArgument(std::string_view name, Number number) : NamedArgument(name, Scalar(number)) {}
  NamedArgument(std::string_view name, const char* text);
  NamedArgument(std::string_view name, const std::string& text);
  NamedArgument(std::string_view name, const Shape& integers);
  NamedArgument(std::string_view name, const std::vector<Int>& integers);
  NamedArgument(std::string_view name, const std::vector<ValueId>& values);
  NamedArgument(const NamedArgument&);
  ~NamedArgument();

  std::string_view name;
  Argument value;  // also from a DType or TensorOptions
};

Argument to_argument(const Int& integer);

class Builder {
 public:
  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // `dim_names` may name the kDynamic sizes: see Input. An example that does not fit is ignored.
  ValueId add_input(std::string name, DType dtype, Shape sizes,
                    std::vector<std::string> dim_names = {}, Shape example = {});
  ValueId add_weight(std::string name, Tensor tensor, Weight::Kind kind = Weight::Kind::kParameter);
  ValueId add_constant(Tensor tensor);
  void add_output(std::string name, ValueId value);
  void set_metadata(std::string key, std::string text);

  // Goes on the nodes that follow, and in their errors.
  void set_location(std::string location);
  // Calls the first overload of the op that takes these arguments; the others have their defaults.
  ValueId call(std::string_view op, List<NamedArgument> arguments);
  std::vector<ValueId> call_for_all(std::string_view op, List<NamedArgument> arguments);
  // Fixed unless the dim is dynamic.
  Int size(ValueId value, int64_t dim);

  ValueType type(ValueId value) const;
  // The elements of a weight, or of a small value that depends on no input; otherwise undefined.
  Tensor constant(ValueId value) const;

  Model finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace trivet::model
