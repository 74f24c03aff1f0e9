#include "model/terms.h"

#include <algorithm>

#include "model/calls.h"
#include "model/probes.h"

namespace trivet::model {
namespace {

constinit thread_local Emitter* current_emitter = nullptr;

const ValueType& type_of(const Term& term) { return Emitter::current().model().type(term.value()); }

bool is_number(const Term& term) { return !term.is_fixed() && type_of(term).is_number; }

bool are_fixed_integers(const Term& a, const Term& b) {
  return a.is_fixed() && b.is_fixed() && !a.scalar().is_inexact() && !b.scalar().is_inexact();
}

bool is_integer_equal_to(const Term& term, int64_t number) {
  return term.equals(static_cast<double>(number)) && !term.scalar().is_inexact();
}

Argument list_of(const Terms& items) {
  if (items.empty()) return Argument(std::in_place_type<Boxed>, std::in_place_type<Shape>);
  if (std::ranges::all_of(items, [](const Term& x) { return x.is_none() || !x.is_fixed(); })) {
    std::vector<ValueId> values;
    for (const Term& item : items) values.push_back(item.is_none() ? kNoValue : item.value());
    return values;
  }
  std::vector<Int> integers;
  for (const Term& item : items) {
    integers.push_back(item.is_fixed() ? Int(item.integer()) : Int(item.value()));
  }
  return integers;
}

}  // namespace

Emitter::Emitter(Model& model, std::vector<Node>& nodes, Probes* probes)
    : model_(model), outer_(std::exchange(current_emitter, this)) {
  append_ = [&model, &nodes, probes](Node node, size_t result_count) {
    if (probes != nullptr) {
      probes->run(node);
    } else {
      const bool is_number = gives_number(model, node);
      while (node.results.size() < result_count) {
        node.results.push_back(model.add_value({.is_number = is_number}));
      }
    }
    return nodes.emplace_back(std::move(node)).results;
  };
}

Emitter::Emitter(Model& model, std::function<std::vector<ValueId>(Node)> append)
    : model_(model), outer_(std::exchange(current_emitter, this)) {
  append_ = [append = std::move(append)](Node node, size_t) { return append(std::move(node)); };
}

Emitter::~Emitter() { current_emitter = outer_; }

Emitter& Emitter::current() { return *current_emitter; }

std::vector<ValueId> Emitter::add(Node node, size_t result_count) {
  node.location = location;
  node.results.clear();
  return append_(std::move(node), result_count);
}

Term::Term() : Term(Argument()) {}
Term::Term(Argument argument) : argument_(std::make_shared<Argument>(std::move(argument))) {}
Term::Term(ValueId value) : Term(value == kNoValue ? Argument() : Argument(value)) {}
Term::Term(const Scalar& number) : Term(Argument(Boxed(number))) {}
Term::Term(DType dtype) : Term(Argument(Boxed(dtype))) {}
Term::Term(const char* text) : Term(Argument(std::string(text))) {}
Term::Term(const Shape& integers)
    : argument_(std::make_shared<Argument>(std::in_place_type<Boxed>, integers)) {}
Term::Term(const Terms& items) : Term(list_of(items)) {}
Term::Term(const Term&) = default;
Term& Term::operator=(const Term&) = default;
Term::~Term() = default;

bool Term::is_none() const { return model::is_none(argument()); }

bool Term::is_fixed() const {
  return std::holds_alternative<Boxed>(argument()) ||
         std::holds_alternative<std::string>(argument());
}

bool Term::equals(double number) const {
  const auto* box = std::get_if<Boxed>(&argument());
  const std::optional<Scalar> own = box != nullptr ? to_number(*box) : std::nullopt;
  return own && own->equals(number);
}

Scalar Term::scalar() const {
  const auto* box = std::get_if<Boxed>(&argument());
  if (box == nullptr) throw NotFixed("an argument is computed by the model");
  const std::optional<Scalar> number = to_number(*box);
  TRIVET_CHECK_TYPE(number, "expected a number");
  return *number;
}

Terms Term::items() const {
  Terms items;
  if (const auto* values = std::get_if<std::vector<ValueId>>(&argument())) {
    items.assign(values->begin(), values->end());
  } else if (const auto* integers = std::get_if<std::vector<Int>>(&argument())) {
    for (const Int& item : *integers) std::visit([&](auto x) { items.emplace_back(x); }, item);
  } else if (!is_fixed()) {
    if (rank() == 0) return {*this};
    for (int64_t i = 0; i < fixed_size(0); ++i) items.push_back(call("select", {*this, 0, i}));
  } else if (const auto* fixed = std::get_if<Shape>(std::get_if<Boxed>(&argument()))) {
    items.assign(fixed->begin(), fixed->end());
  } else if (const auto* reals = std::get_if<std::vector<double>>(&std::get<Boxed>(argument()))) {
    items.assign(reals->begin(), reals->end());
  }
  return items;
}

ValueId Term::value() const {
  const auto* value = std::get_if<ValueId>(&argument());
  TRIVET_CHECK_TYPE(value != nullptr, "expected a tensor");
  return *value;
}

DType Term::dtype() const { return is_fixed() ? scalar().natural_dtype() : type_of(*this).dtype; }

int64_t Term::rank() const { return is_fixed() ? 0 : type_of(*this).rank(); }

Term Term::size(int64_t dim) const {
  const int64_t size = rank() == 0 ? 1 : type_of(*this).sizes[wrap_dim(dim, rank())];
  return size != kDynamic ? size : call("size_as_tensor", {*this, wrap_dim(dim, rank())});
}

Terms Term::sizes() const {
  Terms all;
  for (int64_t dim = 0; dim < rank(); ++dim) all.push_back(size(dim));
  return all;
}

int64_t Term::fixed_size(int64_t dim) const {
  const Term found = size(dim);
  if (!found.is_fixed()) throw NotFixed(fmt::format("the size of dim {} is dynamic", dim));
  return found.integer();
}

Term call(std::string_view op, List<Term> arguments) {
  std::vector<GivenArgument> given;
  for (const Term& argument : arguments) given.push_back({{}, argument.argument()});
  Emitter& emitter = Emitter::current();
  Node node = make_node(emitter.model(), op, given);
  const bool gives_one = node.op->result == BoxType::kTensor;
  std::vector<ValueId> results = emitter.add(std::move(node));
  return gives_one ? Term(results.front()) : Term(Argument(std::move(results)));
}

Term operator+(const Term& a, const Term& b) {
  if (are_fixed_integers(a, b)) return a.integer() + b.integer();
  if (a.is_fixed() && b.is_fixed()) return a.real() + b.real();
  if (is_number(a) && is_integer_equal_to(b, 0)) return a;
  return is_number(b) && is_integer_equal_to(a, 0) ? b : call("add", {a, b});
}

Term operator-(const Term& a, const Term& b) {
  if (b.is_fixed() && (a.is_fixed() || is_number(a))) return a + -b;
  return call("sub", {a, b});
}

Term operator*(const Term& a, const Term& b) {
  if (are_fixed_integers(a, b)) return a.integer() * b.integer();
  if (a.is_fixed() && b.is_fixed()) return a.real() * b.real();
  if (is_number(a) && is_integer_equal_to(b, 1)) return a;
  return is_number(b) && is_integer_equal_to(a, 1) ? b : call("mul", {a, b});
}

Term operator/(const Term& a, const Term& b) {
  return a.is_fixed() && b.is_fixed() ? a.real() / b.real() : call("div", {a, b});
}

Term operator-(const Term& a) { return a.is_fixed() ? a * -1 : call("neg", {a}); }

Term floor_divided(const Term& a, const Term& b) {
  if (is_number(a) && is_integer_equal_to(b, 1)) return a;
  if (!are_fixed_integers(a, b)) return call("floor_divide", {a, b});
  TRIVET_CHECK(b.integer() > 0, "the divisor must be positive, got {}", b.integer());
  return a.integer() / b.integer() - (a.integer() % b.integer() < 0 ? 1 : 0);
}

Term product_of(List<Term> factors) {
  Term fixed = 1;
  Term computed = 1;
  for (const Term& factor : factors) {
    Term& part = factor.is_fixed() ? fixed : computed;
    part = part * factor;
  }
  return computed * fixed;
}

Term converted(const Term& term, DType dtype) {
  if (term.is_fixed()) return call("full", {Shape(), term.scalar().cast(dtype), dtype});
  return term.dtype() == dtype ? term : call("to", {term, {}, dtype});
}

}  // namespace trivet::model
