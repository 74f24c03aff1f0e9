#include "kernel/expression.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/scoped_value.h"

namespace trivet {
namespace {

using Term = Expression::Term;

thread_local Expression* traced = nullptr;

bool same_term(const Term& a, const Term& b) {
  const auto identity = [](const Term& term) {
    return std::tuple(term.opcode, term.operands, term.is_integer, term.constant.kind(),
                      term.constant.to_int(), std::bit_cast<uint64_t>(term.constant.to_double()));
  };
  return identity(a) == identity(b);
}

bool yields_integer(Opcode opcode, List<Value> operands) {
  const OpcodeDomain domain = info(opcode).domain;
  if (domain != OpcodeDomain::kAny) return domain == OpcodeDomain::kInteger;
  const auto is_integer = [](Value value) { return traced->terms[value.index()].is_integer; };
  const auto is_whole = [&](Value value) {
    const Term& term = traced->terms[value.index()];
    return term.is_integer || (term.opcode == Opcode::kConstant && !term.constant.is_inexact());
  };
  if (opcode == Opcode::kSelect) operands = operands.drop_first(1);
  return std::ranges::any_of(operands, is_integer) && std::ranges::all_of(operands, is_whole);
}

bool is_rounding(Opcode opcode) {
  return opcode == Opcode::kFloor || opcode == Opcode::kCeil || opcode == Opcode::kTrunc ||
         opcode == Opcode::kRound;
}

class Compiler {
 public:
  Compiler(const Expression& expression, DType compute_type)
      : expression_(expression), compute_type_(compute_type) {}

  Program run() && {
    for (const int output : expression_.outputs) {
      const int term = expression_.computed_by(output);
      program_.outputs.push_back(value_as(term, type_of(expression_.terms[term])));
    }
    return std::move(program_);
  }

 private:
  DType type_of(const Term& term) const {
    if (term.is_integer) return DType::kInt64;
    const bool needs_float = info(term.opcode).domain == OpcodeDomain::kFloating;
    const bool lacks_float = compute_type_ == DType::kInt64;
    return needs_float && lacks_float && !is_rounding(term.opcode) ? DType::kFloat64
                                                                   : compute_type_;
  }

  uint16_t value_as(int term, DType type) {
    const std::pair key(expression_.computed_by(term), type);
    if (!emitted_.contains(key)) emitted_.emplace(key, emit(key.first, type));
    return emitted_.at(key);
  }

  uint16_t emit(int index, DType type) {
    const Term& term = expression_.terms[index];
    if (term.opcode == Opcode::kConstant) {
      program_.constants.push_back(term.constant);
      return append({Opcode::kConstant, type, {narrow(program_.constants.size() - 1)}});
    }
    if (const DType own = type_of(term); own != type) {
      return append({Opcode::kCast, type, {value_as(index, own)}});
    }
    if (term.opcode == Opcode::kLoad) {
      return append({Opcode::kLoad, type, {narrow(term.operands[0])}});
    }
    if (term.opcode == Opcode::kCast || (is_rounding(term.opcode) && type == DType::kInt64)) {
      return value_as(term.operands[0], type);
    }
    Instruction instruction{term.opcode, type, {}};
    for (int i = 0; i < term.operand_count(); ++i) {
      instruction.operands[i] = value_as(term.operands[i], type);
    }
    return append(instruction);
  }

  uint16_t append(const Instruction& instruction) {
    program_.instructions.push_back(instruction);
    return narrow(program_.instructions.size() - 1);
  }

  static uint16_t narrow(size_t index) {
    TRIVET_CHECK(index <= UINT16_MAX, "a scalar program has at most {} instructions", UINT16_MAX);
    return static_cast<uint16_t>(index);
  }

  const Expression& expression_;
  DType compute_type_;
  Program program_;
  std::map<std::pair<int, DType>, uint16_t> emitted_;
};

}  // namespace

Value Value::of_constant(const Scalar& constant) {
  return Expression::add({.opcode = Opcode::kConstant, .constant = constant});
}

Value Value::apply(Opcode opcode, std::initializer_list<Value> operands) {
  Term term{.opcode = opcode, .is_integer = yields_integer(opcode, operands)};
  std::ranges::transform(operands, term.operands.begin(), &Value::index);
  return Expression::add(term);
}

Value integer(Value x) {
  Term term = traced->terms[x.index()];
  if (term.is_integer) return x;
  if (term.opcode != Opcode::kLoad) term = {.opcode = Opcode::kCast, .operands = {x.index()}};
  term.is_integer = true;
  return Expression::add(term);
}

Expression Expression::trace(int input_count, FunctionRef<Values(List<Value> inputs)> build) {
  Expression expression{.input_count = input_count};
  const ScopedValue scope(traced, &expression);
  Values inputs;
  for (int input = 0; input < input_count; ++input) {
    inputs.push_back(add({.opcode = Opcode::kLoad, .operands = {input}}));
  }
  for (const Value output : build(inputs)) expression.outputs.push_back(output.index());
  return expression;
}

Value Expression::add(const Term& term) {
  TRIVET_CHECK(traced != nullptr, "a Value can be made only while a formula is being built");
  std::vector<Term>& terms = traced->terms;
  const auto known = std::ranges::find_if(terms, [&](const Term& t) { return same_term(t, term); });
  const auto index = static_cast<int>(known - terms.begin());
  if (known == terms.end()) terms.push_back(term);
  return Value::at(index);
}

int Expression::computed_by(int term) const {
  while (terms[term].opcode == Opcode::kDetach || terms[term].opcode == Opcode::kAttach) {
    term = terms[term].operands[0];
  }
  return term;
}

std::vector<bool> Expression::live_terms() const {
  std::vector<bool> live(terms.size());
  for (const int output : outputs) live[output] = true;
  for (size_t at = terms.size(); at-- > 0;) {
    if (!live[at]) continue;
    for (int i = 0; i < terms[at].operand_count(); ++i) live[terms[at].operands[i]] = true;
  }
  return live;
}

Program compile(const Expression& expression, DType compute_type) {
  return Compiler(expression, compute_type).run();
}

}  // namespace trivet
