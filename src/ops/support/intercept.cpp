#include "ops/support/intercept.h"

#include <algorithm>

#include "base/scoped_value.h"

namespace trivet {
namespace {

constinit thread_local std::array<Interceptor, 3> interceptors = {profile_op};
constinit thread_local bool is_entering_body = false;

template <class T>
Boxed box(const T& value) {
  return Boxed(std::in_place_type<T>, value);
}
Boxed box(const Tensor& tensor) { return tensor.defined() ? Boxed(tensor) : Boxed(); }
Boxed box(const Ref<Generator>& generator) { return generator ? Boxed(generator) : Boxed(); }
Boxed box(const TensorOrScalar& value) {
  return value.is_tensor() ? Boxed(value.tensor()) : Boxed(value.scalar());
}
Boxed box(IntList values) { return Shape(values); }
template <class T>
Boxed box(List<T> values) {
  return std::vector<T>(values.begin(), values.end());
}
template <class T>
Boxed box(const std::optional<T>& value) {
  return value ? box(*value) : Boxed();
}

}  // namespace

std::atomic<bool> profiles_ops = false;

Boxed OpCall::proceed() {
  if (next_stage_ == 0 && !profiles_ops) ++next_stage_;
  while (next_stage_ < interceptors.size()) {
    if (const Interceptor interceptor = interceptors[next_stage_++]) return interceptor(*this);
  }
  std::vector<Boxed> consumed = arguments;
  const ScopedValue entering(is_entering_body, is_intercepted());
  return op.call(consumed.data());
}

Interceptor set_interceptor(Stage stage, Interceptor interceptor) {
  const Interceptor before = std::exchange(interceptors[static_cast<size_t>(stage)], interceptor);
  thread_modes.intercepts_ops =
      has_interceptor(Stage::kAutocast) || has_interceptor(Stage::kTracer);
  return before;
}

bool has_interceptor(Stage stage) { return interceptors[static_cast<size_t>(stage)] != nullptr; }

bool enters_interceptors() { return !std::exchange(is_entering_body, false); }

template <class T>
Boxed box_argument(const void* value) {
  return box(*static_cast<const T*>(value));
}

template <class Result>
Result intercept(const Op& op, std::initializer_list<ArgumentView> arguments) {
  std::vector<Boxed> boxes;
  boxes.reserve(arguments.size());
  for (const ArgumentView& argument : arguments) boxes.push_back(argument.box(argument.value));
  [[maybe_unused]] Boxed result = OpCall(op, std::move(boxes)).proceed();
  if constexpr (requires { std::tuple_size<Result>::value; }) {
    Result tuple;
    std::ranges::move(unbox<std::vector<Tensor>>(result), tuple.begin());
    return tuple;
  } else if constexpr (!std::is_void_v<Result>) {
    return std::move(unbox<Result>(result));
  }
}

// The types that signatures can name; see tools/opgen/declarations.py.
#define TRIVET_BOXES(T) template Boxed box_argument<T>(const void*)
#define TRIVET_BOXES_OPTIONAL(T) \
  TRIVET_BOXES(T);               \
  TRIVET_BOXES(std::optional<T>)
TRIVET_BOXES(Tensor);
TRIVET_BOXES(TensorList);
TRIVET_BOXES(Ref<Generator>);
TRIVET_BOXES(TensorOptions);
TRIVET_BOXES_OPTIONAL(TensorOrScalar);
TRIVET_BOXES_OPTIONAL(Scalar);
TRIVET_BOXES_OPTIONAL(bool);
TRIVET_BOXES_OPTIONAL(int64_t);
TRIVET_BOXES_OPTIONAL(double);
TRIVET_BOXES_OPTIONAL(IntList);
TRIVET_BOXES_OPTIONAL(List<double>);
TRIVET_BOXES_OPTIONAL(std::string_view);
TRIVET_BOXES_OPTIONAL(DType);
TRIVET_BOXES_OPTIONAL(DeviceId);
TRIVET_BOXES_OPTIONAL(MemoryFormat);

#define TRIVET_RETURNS(...) \
  template __VA_ARGS__ intercept<__VA_ARGS__>(const Op&, std::initializer_list<ArgumentView>)
TRIVET_RETURNS(void);
TRIVET_RETURNS(Tensor);
TRIVET_RETURNS(std::vector<Tensor>);
TRIVET_RETURNS(std::array<Tensor, 2>);
TRIVET_RETURNS(std::array<Tensor, 3>);
TRIVET_RETURNS(std::array<Tensor, 4>);
TRIVET_RETURNS(Scalar);
TRIVET_RETURNS(bool);
TRIVET_RETURNS(int64_t);
TRIVET_RETURNS(double);
TRIVET_RETURNS(Shape);
TRIVET_RETURNS(DType);

}  // namespace trivet
