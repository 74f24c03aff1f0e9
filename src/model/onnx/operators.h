#pragma once

// What the reader and the writer both know about operators.

#include <array>
#include <cstdint>
#include <string_view>

namespace trivet::model::onnx {

// Starts the name of an initializer that is no weight of the user's.
inline constexpr std::string_view kConstantPrefix = "_constant_";

// The dtype that an operator wants its operands in.
enum class Operands : uint8_t {
  kFloating,  // the result's, which must be floating
  kNumeric,   // the result's
  kCompared,  // the one that they promote to
  kBool,
};

// An operator that is an op under another name.
struct DirectOperator {
  std::string_view type;
  std::string_view op;
  Operands operands;
  int64_t since = 1;             // opset
  std::string_view second = {};  // the op's parameter for a second operand
  std::string_view alpha = {};   // the op's parameter for the attribute `alpha`
  double default_alpha = 0;
};

inline constexpr auto kDirectOperators = std::to_array<DirectOperator>({
    {"Abs", "abs", Operands::kNumeric},
    {"Neg", "neg", Operands::kNumeric},
    {"Sign", "sign", Operands::kNumeric},
    {"Floor", "floor", Operands::kFloating},
    {"Ceil", "ceil", Operands::kFloating},
    {"Round", "round", Operands::kFloating},
    {"Reciprocal", "reciprocal", Operands::kFloating},
    {"Sqrt", "sqrt", Operands::kFloating},
    {"Exp", "exp", Operands::kFloating},
    {"Log", "log", Operands::kFloating},
    {"Expm1", "expm1", Operands::kFloating, 29},
    {"Log1p", "log1p", Operands::kFloating, 29},
    {"Erf", "erf", Operands::kFloating},
    {"Sin", "sin", Operands::kFloating},
    {"Cos", "cos", Operands::kFloating},
    {"Tan", "tan", Operands::kFloating},
    {"Asin", "asin", Operands::kFloating},
    {"Acos", "acos", Operands::kFloating},
    {"Atan", "atan", Operands::kFloating},
    {"Sinh", "sinh", Operands::kFloating},
    {"Cosh", "cosh", Operands::kFloating},
    {"Tanh", "tanh", Operands::kFloating},
    {"Asinh", "asinh", Operands::kFloating},
    {"Acosh", "acosh", Operands::kFloating},
    {"Atanh", "atanh", Operands::kFloating},

    {"Relu", "relu", Operands::kFloating},
    {"Sigmoid", "sigmoid", Operands::kFloating},
    {"Selu", "selu", Operands::kFloating},
    {"Softsign", "softsign", Operands::kFloating},
    {"Softplus", "softplus", Operands::kFloating},
    {"HardSwish", "hardswish", Operands::kFloating, 14},
    {"Mish", "mish", Operands::kFloating, 18},
    {"LeakyRelu", "leaky_relu", Operands::kFloating, 1, {}, "negative_slope", 0.01},
    {"Elu", "elu", Operands::kFloating, 1, {}, "alpha", 1},
    {"Celu", "celu", Operands::kFloating, 12, {}, "alpha", 1},

    {"Add", "add", Operands::kNumeric, 1, "other"},
    {"Sub", "sub", Operands::kNumeric, 1, "other"},
    {"Mul", "mul", Operands::kNumeric, 1, "other"},
    {"Div", "div", Operands::kFloating, 1, "other"},
    {"Pow", "pow", Operands::kNumeric, 1, "exponent"},
    {"Max", "maximum", Operands::kNumeric, 1, "other"},
    {"Min", "minimum", Operands::kNumeric, 1, "other"},
    {"MatMul", "matmul", Operands::kNumeric, 1, "other"},

    {"Equal", "eq", Operands::kCompared, 1, "other"},
    {"Less", "lt", Operands::kCompared, 1, "other"},
    {"Greater", "gt", Operands::kCompared, 1, "other"},
    {"LessOrEqual", "le", Operands::kCompared, 12, "other"},
    {"GreaterOrEqual", "ge", Operands::kCompared, 12, "other"},

    {"Not", "logical_not", Operands::kBool},
    {"And", "logical_and", Operands::kBool, 1, "other"},
    {"Or", "logical_or", Operands::kBool, 1, "other"},
    {"Xor", "logical_xor", Operands::kBool, 1, "other"},
    {"BitwiseNot", "bitwise_not", Operands::kNumeric, 18},
    {"BitwiseAnd", "bitwise_and", Operands::kNumeric, 18, "other"},
    {"BitwiseOr", "bitwise_or", Operands::kNumeric, 18, "other"},
    {"BitwiseXor", "bitwise_xor", Operands::kNumeric, 18, "other"},
});

// A recurrent layer stacks the weights of its gates, which ONNX and Trivet order differently.
struct RecurrentKind {
  std::string_view type;
  std::string_view op;
  std::string_view activation;  // of a plain RNN
  int64_t gates;
  std::array<int64_t, 4> own_gate;  // Trivet's position of each of ONNX's gates
};

inline constexpr std::array<RecurrentKind, 4> kRecurrentKinds{{
    {"LSTM", "lstm", "", 4, {0, 3, 1, 2}},
    {"GRU", "gru", "", 3, {1, 0, 2}},
    {"RNN", "rnn_tanh", "Tanh", 1, {0}},
    {"RNN", "rnn_relu", "Relu", 1, {0}},
}};

}  // namespace trivet::model::onnx
