#pragma once

// A portable model: a straight list of calls to registered ops, none of which writes to its
// arguments (an op such as `normal_` stands for its effect on a copy). The tracer and the readers
// of files make one; the runner and the writers take one.
//
// A size is a value like any other: `size_as_tensor(x, 0)` gives a 0-dim int64 tensor, `add` or
// `floor_divide` compute on it, and a node may take the outcome wherever its op takes a number.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/function_ref.h"
#include "ops/support/registry.h"

namespace trivet::model {

// An index into Model::values.
enum class ValueId : uint32_t {};
// An item of a Tensor?[] that is None, or a result that the op did not produce.
inline constexpr ValueId kNoValue{UINT32_MAX};
inline constexpr int64_t kDynamic = -1;

struct ValueType {
  DType dtype = DType::kFloat32;
  Shape sizes;  // kDynamic for those that depend on a dynamic dim or on data
  // A 0-dim value that was a Python number, and so promotes weakly as a Tensor|Scalar.
  bool is_number = false;

  int64_t rank() const { return std::ssize(sizes); }
  bool is_static() const;
};

// An integer, fixed or computed by the model as a value with one element.
using Int = std::variant<int64_t, ValueId>;

using Argument =
    std::variant<Boxed,        // fixed, as the op takes it, but never a tensor or a string; or None
                 std::string,  // for a str
                 ValueId,  // for a Tensor; or computed, for a number, or as a vector for an int[]
                 std::vector<ValueId>,  // for a Tensor[]
                 std::vector<Int>>;     // for an int[] of which some items are computed

struct Node {
  const Op* op = nullptr;
  std::vector<Argument> arguments;  // one for each of the op's parameters
  std::vector<ValueId> results;
  std::string location;  // the Python line, as "net.py:12", or the node's name in its file

  // Overloads share a name; `takes` tells them apart.
  std::string_view name() const { return op->name; }
  ValueId result() const { return results.front(); }

  // The rest take a parameter's name, as in the op's signature.
  bool takes(std::string_view parameter) const;
  const Argument& operator[](std::string_view parameter) const;
  bool has(std::string_view parameter) const;       // the op takes it, and it is not None
  bool is_fixed(std::string_view parameter) const;  // it involves no value

  ValueId value(std::string_view parameter) const;
  const std::vector<ValueId>& values(std::string_view parameter) const;
  Int computed_integer(std::string_view parameter) const;
  // Throws NotFixed for an int[] given as one vector.
  std::vector<Int> computed_integers(std::string_view parameter) const;

  // These throw NotFixed for an argument that the model computes.
  bool flag(std::string_view parameter) const;
  int64_t integer(std::string_view parameter) const;
  Shape integers(std::string_view parameter) const;
  Scalar scalar(std::string_view parameter) const;  // of a bool, int, float or Scalar
  double real(std::string_view parameter) const { return scalar(parameter).to_double(); }
  const std::string& text(std::string_view parameter) const;
  const Boxed& boxed(std::string_view parameter) const;

  // Every value that the arguments mention.
  std::vector<ValueId> operands() const;
  void replace_operands(FunctionRef<ValueId(ValueId)> replacement);
};

class NotFixed : public Error {
 public:
  explicit NotFixed(const std::string& message) : Error(ErrorKind::kNotImplemented, message) {}
};

struct Input {
  std::string name;
  ValueId value;
  // A name for each dynamic dim, and "" for the others. Dims of one name have one size.
  std::vector<std::string> dim_names;
  Shape example;  // sizes that the model is known to take; empty if there are none
};

struct Weight {
  enum class Kind : uint8_t { kParameter, kBuffer, kConstant };

  std::string name;  // unique in the model, and made up for a constant
  ValueId value;
  Tensor tensor;
  Kind kind = Kind::kParameter;
};

struct Output {
  std::string name;
  ValueId value;  // perhaps an input's, a weight's or another output's
};

// What a traced program wrote to an input or a weight. Only the runner honours it.
struct Update {
  ValueId target;
  ValueId value;
};

struct Model {
  std::vector<ValueType> values;
  std::vector<Input> inputs;
  std::vector<Weight> weights;  // in the order of their values
  std::vector<Node> nodes;      // each after those whose results it takes
  std::vector<Output> outputs;
  std::vector<Update> updates;
  // Text that a file keeps as it is, such as how Python nests the outputs.
  std::map<std::string, std::string> metadata;

  const ValueType& type(ValueId value) const { return values[static_cast<size_t>(value)]; }
  ValueType& type(ValueId value) { return values[static_cast<size_t>(value)]; }
  ValueId add_value(ValueType type);
  ValueId add_weight(std::string name, Tensor tensor, Weight::Kind kind);
  ValueId add_constant(Tensor tensor);
  // Null for a value that is not a weight.
  const Weight* find_weight(ValueId value) const;
};

inline size_t index_of(ValueId value) { return static_cast<size_t>(value); }

// Drops the nodes that no `needed` value comes from, and adds the others' operands to those.
void remove_unused(std::vector<Node>& nodes, std::set<ValueId>& needed);
// Drops the nodes and the constants that no output or update needs.
void remove_unused(Model& model);

// Gives the input dims of this name the size that they had in the example.
void make_static(Model& model, const std::string& name);
// One for each weight. Inputs follow the weights to another floating-point dtype.
void replace_weights(Model& model, TensorList tensors);

// One line for each input, weight, node and output.
std::string to_string(const Model& model);
std::string to_string(const ValueType& type);
// " (net.py:12)", or nothing for an unknown location.
std::string where_in_program(const std::string& location);

}  // namespace trivet::model
