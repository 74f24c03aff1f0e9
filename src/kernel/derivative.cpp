// Differentiates a formula in forward mode, seeded with the result's gradient. For a function from
// numbers to a number that equals reverse mode, and a select then picks between two finished
// derivatives, so the branch not taken cannot leak 0 * inf.

#include <numbers>
#include <optional>

#include "kernel/expression.h"

namespace trivet {
namespace {

using Tangent = std::optional<Value>;  // none stands for zero

constexpr double kErfSlopeAtZero = 2 * std::numbers::inv_sqrtpi;

// A rule reads the result `y` only where PyTorch's does, since programs overwrite the others.
Tangent unary_rule(Opcode opcode, Value x, Value y, Value dx) {
  switch (opcode) {
    case Opcode::kNeg: return -dx;
    case Opcode::kAbs: return dx * fn::sign(x);
    case Opcode::kRelu: return fn::select(y <= 0, 0, dx);
    case Opcode::kSqrt: return dx / (2 * y);
    case Opcode::kRsqrt: return -0.5 * dx * (y * y * y);
    case Opcode::kReciprocal: return -dx * (y * y);
    case Opcode::kExp: return dx * y;
    case Opcode::kExpm1: return dx * (y + 1);
    case Opcode::kLog: return dx / x;
    case Opcode::kLog2: return dx / (x * std::numbers::ln2);
    case Opcode::kLog10: return dx / (x * std::numbers::ln10);
    case Opcode::kLog1p: return dx / (x + 1);
    case Opcode::kSin: return dx * fn::cos(x);
    case Opcode::kCos: return -dx * fn::sin(x);
    case Opcode::kTan: return dx * (1 + y * y);
    case Opcode::kAsin: return dx * fn::rsqrt(1 - x * x);
    case Opcode::kAcos: return -dx * fn::rsqrt(1 - x * x);
    case Opcode::kAtan: return dx / (1 + x * x);
    case Opcode::kSinh: return dx * fn::cosh(x);
    case Opcode::kCosh: return dx * fn::sinh(x);
    case Opcode::kTanh: return dx * (1 - y * y);
    case Opcode::kAsinh: return dx * fn::rsqrt(x * x + 1);
    case Opcode::kAcosh: return dx * fn::rsqrt(x * x - 1);
    case Opcode::kAtanh: return dx / (1 - x * x);
    case Opcode::kSigmoid: return dx * (1 - y) * y;
    case Opcode::kErf: return dx * kErfSlopeAtZero * fn::exp(-(x * x));
    case Opcode::kErfc: return dx * -kErfSlopeAtZero * fn::exp(-(x * x));
    case Opcode::kErfinv: return dx * (1 / kErfSlopeAtZero) * fn::exp(y * y);
    default: return {};
  }
}

// A tie shares the gradient equally.
Value share_of_extreme(Value loses, Value ties, Value d) {
  return fn::select(ties, d * 0.5, fn::select(loses, 0, d));
}

Tangent first_operand_rule(Opcode opcode, Value a, Value b, Value y, Value da) {
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kSub:
    case Opcode::kRemainder:
    case Opcode::kFmod: return da;
    case Opcode::kMul:
    case Opcode::kMulAdd: return da * b;
    case Opcode::kDiv: return da / b;
    case Opcode::kPow: return fn::select(b == 0, 0, da * (b * fn::pow(a, b - 1)));
    case Opcode::kMax: return share_of_extreme(a < b, a == b, da);
    case Opcode::kMin: return share_of_extreme(a > b, a == b, da);
    case Opcode::kAtan2: return da * b / (a * a + b * b);
    case Opcode::kHypot: return da * (a / y);
    case Opcode::kCopySign: return fn::select(a == 0, 0, da * (y / a));
    default: return {};
  }
}

Tangent second_operand_rule(Opcode opcode, Value a, Value b, Value y, Value db) {
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kMul:
    case Opcode::kMulAdd:
    case Opcode::kMax:
    case Opcode::kMin:
    case Opcode::kHypot: return first_operand_rule(opcode, b, a, y, db);
    case Opcode::kSub: return -db;
    case Opcode::kRemainder: return -db * fn::floor_div(a, b);
    case Opcode::kFmod: return -db * fn::trunc_div(a, b);
    case Opcode::kDiv: return -db * (a / b / b);
    case Opcode::kPow: return fn::select(a == 0 && b >= 0, 0, db * (y * fn::log(a)));
    case Opcode::kAtan2: return -db * a / (a * a + b * b);
    default: return {};
  }
}

Tangent sum(Tangent a, Tangent b) {
  if (a && b) return *a + *b;
  return a ? a : b;
}

Tangent tangent_of(Opcode opcode, List<Value> x, Value y, const std::array<Tangent, 3>& dx) {
  if (x.size() == 1) return dx[0] ? unary_rule(opcode, x[0], y, *dx[0]) : Tangent();
  if (opcode == Opcode::kSelect) {
    if (!dx[1] && !dx[2]) return {};
    return fn::select(x[0], dx[1].value_or(0), dx[2].value_or(0));
  }
  if (opcode == Opcode::kAttach) return sum(dx[0], dx[1] ? *dx[1] * x[2] : Tangent());
  const Tangent first = dx[0] ? first_operand_rule(opcode, x[0], x[1], y, *dx[0]) : Tangent();
  const Tangent second = dx[1] ? second_operand_rule(opcode, x[0], x[1], y, *dx[1]) : Tangent();
  return sum(sum(first, second), dx[2]);
}

}  // namespace

Expression differentiate(const Expression& expression, int input) {
  const int output = expression.outputs.front();
  const int result_term = expression.computed_by(output);
  const std::vector<bool> live = expression.live_terms();

  return Expression::trace(expression.input_count + 2, [&](List<Value> inputs) {
    const Value result = inputs[expression.input_count];
    const Value seed = inputs.back();
    std::vector<Value> values(expression.terms.size(), seed);
    std::vector<Tangent> tangents(expression.terms.size());

    for (int at = 0; at < std::ssize(expression.terms); ++at) {
      if (!live[at]) continue;
      Expression::Term term = expression.terms[at];
      Values operands;
      std::array<Tangent, 3> operand_tangents;
      for (int i = 0; i < term.operand_count(); ++i) {
        operands.push_back(values[term.operands[i]]);
        operand_tangents[i] = tangents[term.operands[i]];
        term.operands[i] = operands[i].index();
      }
      // The result is read back rather than computed again.
      values[at] = at == result_term && !operands.empty() ? result : Expression::add(term);
      if (term.is_integer) continue;
      if (term.opcode == Opcode::kLoad && term.operands[0] == input) {
        tangents[at] = seed;
      } else if (!operands.empty()) {
        tangents[at] = tangent_of(term.opcode, operands, values[at], operand_tangents);
      }
    }
    return Values{tangents[output].value_or(0)};
  });
}

}  // namespace trivet
