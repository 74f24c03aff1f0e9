#include "model/mindir/schema.h"

#include <algorithm>

namespace trivet::model::mindir {
namespace {

using Numbers = std::array<int64_t, kDTypeCount>;

// In the order of DType. The type ids of the complex dtypes differ between releases.
constexpr int64_t kUnstable = -1;
constexpr Numbers kDataTypes{9, 2, 4, 12, 13, 3, 5, 6, 7, 10, 16, 1, 11, 14, 15};
constexpr Numbers kTypeIds{30, 37, 38, 39, 40, 32,        33,       34,
                           35, 42, 45, 43, 44, kUnstable, kUnstable};

constexpr auto kPromoted = Elementwise::kPromoted;
constexpr auto kTruths = Elementwise::kTruths;
constexpr auto kElementwise = std::to_array<Elementwise>({
    {"Abs", "abs"},
    {"Neg", "neg"},
    {"Sign", "sign"},
    {"Floor", "floor"},
    {"Ceil", "ceil"},
    {"Trunc", "trunc"},
    {"Square", "square"},
    {"Sqrt", "sqrt"},
    {"Rsqrt", "rsqrt"},
    {"Reciprocal", "reciprocal"},
    {"Exp", "exp"},
    {"Expm1", "expm1"},
    {"Log", "log"},
    {"Log1p", "log1p"},
    {"Sin", "sin"},
    {"Cos", "cos"},
    {"Tan", "tan"},
    {"Asin", "asin"},
    {"ACos", "acos"},
    {"Atan", "atan"},
    {"Sinh", "sinh"},
    {"Cosh", "cosh"},
    {"Tanh", "tanh"},
    {"Asinh", "asinh"},
    {"Acosh", "acosh"},
    {"Atanh", "atanh"},
    {"Erf", "erf"},
    {"Erfc", "erfc"},
    {"Erfinv", "erfinv"},
    {"Sigmoid", "sigmoid"},
    {"ReLU", "relu"},
    {"ReLU6", "relu6"},
    {"SiLU", "silu"},
    {"SeLU", "selu"},
    {"Mish", "mish"},
    {"Softsign", "softsign"},
    {"Add", "add"},
    {"Sub", "sub"},
    {"Mul", "mul"},
    {"Div", "div"},
    {"Pow", "pow"},
    {"Maximum", "maximum"},
    {"Minimum", "minimum"},
    {"Atan2", "atan2"},
    {"HSigmoid", "hardsigmoid"},
    {"HSwish", "hardswish"},
    {"FloorDiv", "floor_divide"},
    {"FloorMod", "remainder"},
    {"BitwiseAnd", "bitwise_and"},
    {"BitwiseOr", "bitwise_or"},
    {"BitwiseXor", "bitwise_xor"},
    {"Invert", "bitwise_not"},
    {"LeftShift", "bitwise_left_shift"},
    {"RightShift", "bitwise_right_shift"},
    {"Equal", "eq", kPromoted},
    {"NotEqual", "ne", kPromoted},
    {"Less", "lt", kPromoted},
    {"LessEqual", "le", kPromoted},
    {"Greater", "gt", kPromoted},
    {"GreaterEqual", "ge", kPromoted},
    {"IsNan", "isnan", kPromoted},
    {"IsInf", "isinf", kPromoted},
    {"IsFinite", "isfinite", kPromoted},
    {"LogicalNot", "logical_not", kTruths},
    {"LogicalAnd", "logical_and", kTruths},
    {"LogicalOr", "logical_or", kTruths},
    {"LogicalXor", "logical_xor", kTruths},
});

std::optional<DType> find_dtype(const Numbers& numbers, int64_t number) {
  const auto found = std::ranges::find(numbers, number);
  if (found == numbers.end() || number == kUnstable) return std::nullopt;
  return static_cast<DType>(found - numbers.begin());
}

}  // namespace

List<Elementwise> elementwise_operators() { return kElementwise; }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    text = end == std::string_view::npos ? "" : text.substr(end + 1);
  }
  return pieces;
}

std::optional<DType> from_data_type(int64_t number) {
  constexpr int64_t kOtherFloat64 = 17;
  return number == kOtherFloat64 ? DType::kFloat64 : find_dtype(kDataTypes, number);
}

int64_t to_data_type(DType dtype) { return kDataTypes[static_cast<size_t>(dtype)]; }

std::optional<DType> from_type_id(int64_t number) { return find_dtype(kTypeIds, number); }

int64_t to_type_id(DType dtype) {
  const int64_t number = kTypeIds[static_cast<size_t>(dtype)];
  TRIVET_CHECK_IMPLEMENTED(number != kUnstable, "MindIR cannot hold a cast to {}", dtype);
  return number;
}

}  // namespace trivet::model::mindir
