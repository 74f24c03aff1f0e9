#pragma once

// Writes nodes in the notation of ops: `call("exp", {x - largest})` appends two.

#include <concepts>
#include <functional>
#include <memory>

#include "model/model.h"

namespace trivet::model {

class Probes;

// While one lives, it takes the nodes that this thread's terms make.
class Emitter {
 public:
  // Without probes, the results have no type until somebody gives them one.
  Emitter(Model& model, std::vector<Node>& nodes, Probes* probes = nullptr);
  // `append` types a node and keeps it, and returns its results.
  Emitter(Model& model, std::function<std::vector<ValueId>(Node)> append);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();

  static Emitter& current();
  Model& model() const { return model_; }
  // Returns the node's new results.
  std::vector<ValueId> add(Node node, size_t result_count = 1);

  std::string location;

 private:
  Model& model_;
  std::function<std::vector<ValueId>(Node, size_t)> append_;
  Emitter* outer_;
};

class Term;
using Terms = std::vector<Term>;

// Any argument of an op, fixed or computed.
class Term {
 public:
  Term();  // None
  explicit Term(Argument argument);
  Term(ValueId value);
  Term(const Scalar& number);
  template <class Number>
    requires std::integral<Number> || std::floating_point<Number>
  Term(Number number) : Term(Scalar(number)) {}
  Term(DType dtype);
  Term(const char* text);
  Term(const Shape& integers);
  Term(const Terms& items);
  Term(const Term&);
  Term& operator=(const Term&);
  ~Term();

  const Argument& argument() const { return *argument_; }
  bool is_none() const;
  bool is_fixed() const;
  bool equals(double number) const;

  // These throw NotFixed for a term that the model computes.
  Scalar scalar() const;
  int64_t integer() const { return scalar().to_int(); }
  double real() const { return scalar().to_double(); }
  bool flag() const { return scalar().to_bool(); }
  // Of a list, or of a vector of static size.
  Terms items() const;

  // The rest is for values.
  ValueId value() const;
  DType dtype() const;
  int64_t rank() const;
  Term size(int64_t dim) const;
  Terms sizes() const;
  int64_t fixed_size(int64_t dim) const;  // throws NotFixed for a dynamic one

 private:
  std::shared_ptr<const Argument> argument_;
};

// Takes the arguments in the order of the op's parameters. Several results come as a list.
Term call(std::string_view op, List<Term> arguments);

// Arithmetic on fixed numbers makes no node.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator-(const Term& a);
Term floor_divided(const Term& a, const Term& b);
Term product_of(List<Term> factors);

// The term as a tensor of this dtype.
Term converted(const Term& term, DType dtype);

}  // namespace trivet::model
