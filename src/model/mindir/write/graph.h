#pragma once

// A MindIR graph while it is being written. Only what the outputs need reaches the file, so a rule
// may give up half-way.

#include <concepts>
#include <map>
#include <optional>

#include "model/files/wire_writer.h"
#include "model/model.h"

namespace trivet::model::mindir {

// An input, a weight, a constant or the result of an operator.
enum class Name : uint32_t {};

// An operator's input or attribute: a name, or a value that is written in its place.
class Setting {
 public:
  Setting();  // None
  Setting(Name name) : name_(name) {}
  template <class Number>
    requires std::integral<Number> || std::floating_point<Number>
  Setting(Number number) : Setting(Scalar(number)) {}
  explicit Setting(const Scalar& number);
  Setting(const char* text);
  Setting(const Shape& integers);
  Setting(const std::vector<double>& reals);

 private:
  friend class Graph;

  std::optional<Name> name_;
  WireWriter fields_;  // of an attribute
};

struct Attribute {
  const char* name;
  Setting value;
};

class Graph {
 public:
  explicit Graph(Model& model);

  // A copy, since lowering adds to the model's types.
  ValueType type(ValueId value) const { return model_.type(value); }

  Name add(std::string_view operation, List<Setting> inputs, List<Attribute> attributes = {});
  Name item(Name tuple, int64_t index) { return add("TupleGetItem", {tuple, index}); }
  Name cast(Name tensor, DType dtype);
  // Goes on the operators that follow.
  void set_location(std::string_view location);

  // MindSpore takes sizes as scalars and computes on tensors, so a value is converted when needed.
  void set(ValueId value, Name tensor) { tensors_[value] = tensor; }
  void set_scalar(ValueId value, Name scalar) { scalars_[value] = scalar; }
  Name tensor(ValueId value);
  Name tensor(ValueId value, DType dtype);
  // Of a value or of a fixed number.
  Name tensor(const Argument& argument, DType dtype);
  Name filled(IntList sizes, const Scalar& value, DType dtype);
  Setting scalar(const Int& integer);
  Setting size(ValueId value, int64_t dim);
  Setting tuple(List<Int> integers);
  Name tuple(List<Setting> items) { return add("MakeTuple", items); }

  // Gives the fields that say where a weight's elements are.
  using Store = FunctionRef<WireWriter(const Tensor&)>;
  WireWriter finish(Store store);

 private:
  struct Entry {
    std::string name;
    std::string operation;  // empty for an input or a weight
    std::vector<Name> inputs;
    WireWriter value;  // of a constant
    std::string location;
  };

  Name append(Entry entry);
  Name constant(const WireWriter& fields);
  Name monad();
  std::optional<Name> nested_outputs(std::string_view& nesting, size_t& next, int depth);
  Name result();
  WireWriter encode_node(const Entry& entry) const;
  const std::string& text_of(Name name) const { return entries_[static_cast<size_t>(name)].name; }

  Model& model_;
  std::vector<Entry> entries_;
  std::map<ValueId, Name> tensors_;
  std::map<ValueId, Name> scalars_;
  std::map<ValueId, Name> shapes_;
  std::map<std::pair<ValueId, DType>, Name> casts_;
  std::vector<Setting> loads_;
  std::map<std::string, Name> small_constants_;        // by their bytes
  std::map<std::string, std::string> primitive_keys_;  // by the bytes of all but the key
  std::map<std::string, WireWriter> primitives_;       // by how nodes refer to them
  std::string location_;
};

struct WriteRule {
  std::string_view ops;  // with spaces between
  // Gives the node's result, or a tuple of them; nothing to decline.
  std::optional<Name> (*write)(Graph&, const Node&);
};

List<WriteRule> layer_write_rules();
List<WriteRule> tensor_write_rules();

}  // namespace trivet::model::mindir
