#include "python/signature.h"

#include <algorithm>

#include "python/boxes.h"
#include "python/numbers.h"
#include "python/tensor_object.h"
#include "python/values.h"

namespace trivet::python {
namespace {

PyObject* numpy_name_of(std::string_view name) {
  if (name == "dim" || name == "dims") return interned("axis");
  return name == "keepdim" ? interned("keepdims") : nullptr;
}

// NumPy has several names for an operand.
bool is_numpy_operand(PyObject* keyword, std::string_view parameter) {
  const std::string_view name = to_text(keyword).value_or("");
  if (parameter == "other") return name == "x2";
  return parameter == "input" && (name == "x" || name == "a" || name == "x1");
}

// Keywords are almost always interned, so that comparing addresses is enough.
PyObject* canonical(PyObject* name) {
  if (PyUnicode_CHECK_INTERNED(name) != 0) return name;
  Py_INCREF(name);
  PyUnicode_InternInPlace(&name);
  Py_DECREF(name);  // the caller holds it, or else whoever interned the equal one
  return name;
}

template <class T>
bool assign(const std::optional<T>& value, std::optional<T>& into) {
  into = value;
  return value.has_value();
}

struct Option {
  Parameter parameter;
  bool (*read)(nb::handle value, TensorOptions& options);
};

constexpr std::array<Option, 6> kOptions{{
    {{"dtype", BoxType::kDType},
     [](nb::handle value, TensorOptions& into) { return assign(to_dtype(value), into.dtype); }},
    {{"device", BoxType::kDevice},
     [](nb::handle value, TensorOptions& into) { return assign(to_device(value), into.device); }},
    {{"requires_grad", BoxType::kBool},
     [](nb::handle value, TensorOptions& into) {
       const std::optional<bool> wanted = to_bool(value);
       into.requires_grad = wanted.value_or(false);
       return wanted.has_value();
     }},
    {{"memory_format", BoxType::kMemoryFormat},
     [](nb::handle value, TensorOptions& into) {
       return assign(to_memory_format(value), into.memory_format);
     }},
    // There is one layout, and one kind of host memory.
    {{"layout", BoxType::kOptions},
     [](nb::handle value, TensorOptions& /*into*/) { return is_strided_layout(value); }},
    {{"pin_memory", BoxType::kBool},
     [](nb::handle value, TensorOptions& /*into*/) { return to_bool(value).has_value(); }},
}};

const Option* find_option(PyObject* name) {
  static const auto kNames = [] {
    std::array<PyObject*, kOptions.size()> names{};
    for (size_t i = 0; i < names.size(); ++i) names[i] = interned(kOptions[i].parameter.name);
    return names;
  }();
  const auto* found = std::ranges::find(kNames, name);
  return found != kNames.end() ? &kOptions[found - kNames.begin()] : nullptr;
}

constexpr Parameter kOneOut{"out", BoxType::kTensor};
constexpr Parameter kSeveralOuts{"out", BoxType::kTensorList};

bool takes_as_numbers(const Parameter& parameter, nb::handle value) {
  switch (parameter.type) {
    case BoxType::kTensorOrScalar: return !is_tensor(value);
    case BoxType::kScalar:
    case BoxType::kInt:
    case BoxType::kFloat:
    case BoxType::kIntList:
    case BoxType::kFloatList: return true;
    default: return false;
  }
}

std::string describe_value(nb::handle value) {
  if (!is_list_or_tuple(value) || nb::len(value) == 0) return class_of(value);
  std::vector<std::string_view> kinds;
  std::string text = fmt::format("{} of ", class_of(value));
  all_items(value, [&](nb::handle item) {
    if (std::ranges::find(kinds, class_of(item)) == kinds.end()) {
      text += fmt::format("{}{}", kinds.empty() ? "" : " and ", class_of(item));
      kinds.emplace_back(class_of(item));
    }
    return true;
  });
  return text;
}

}  // namespace

Signature::Signature(const Op& op, OpPlace place) : op_(&op) {
  for (size_t box = 0; box < op.parameters.size(); ++box) {
    const Parameter& parameter = op.parameters[box];
    if (parameter.type == BoxType::kOptions) {
      options_box_ = box;
      continue;
    }
    slots_.push_back({&parameter, box, interned(parameter.name), numpy_name_of(parameter.name)});
    if (!parameter.keyword_only) ++positional_count_;
  }
  const bool has_self = place == kMethod || place == kProperty;
  if (has_self) {
    const auto self = std::ranges::find(slots_, interned("input"), &Slot::name);
    if (self != slots_.end()) std::rotate(slots_.begin(), self, self + 1);
  }
  if (positional_count_ > 0) {
    const Parameter& last = *slots_[positional_count_ - 1].parameter;
    const bool is_sole = positional_count_ == (has_self ? 2 : 1);
    last_may_spread_ =
        last.type == BoxType::kTensorList || (last.type == BoxType::kIntList && is_sole);
  }
  takes_out_ = !has_self && (op.result == BoxType::kTensor || op.result == BoxType::kTuple);
}

// As in `x.view(2, 3)` and `meshgrid(a, b)`.
bool Signature::spreads_last(const Arguments& arguments) const {
  const size_t count = arguments.positional.size();
  if (!last_may_spread_ || count < positional_count_) return false;
  if (count > positional_count_) return true;
  PyObject* last = arguments.positional.back();
  return last != Py_None && !is_list_or_tuple(last) && slots_[count - 1].parameter->repeat == 0;
}

std::optional<Mismatch> Signature::bind(const Arguments& arguments, Numbers numbers,
                                        BoundCall& call) const {
  const bool spreads = spreads_last(arguments);
  if (!spreads && arguments.positional.size() > positional_count_)
    return Mismatch{Mismatch::kTooMany};
  const size_t taken = std::min(arguments.positional.size(), positional_count_);
  Given given(arguments.positional.begin(), arguments.positional.begin() + taken);
  given.resize(slots_.size(), nullptr);
  call.boxes.resize(op_->parameters.size());
  if (options_box_) call.boxes[*options_box_] = TensorOptions();
  if (arguments.keyword_names != nullptr) {
    if (auto mismatch = bind_keywords(arguments, given, call)) return mismatch;
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    const auto& [parameter, box, name, numpy_name] = slots_[i];
    PyObject* value = given[i];
    if (value == nullptr) {
      if (!parameter->has_default) return Mismatch{Mismatch::kMissing, name};
    } else if (spreads && i + 1 == taken) {
      value = box_spread(*parameter, arguments.positional.drop_first(i), numbers, call.boxes[box]);
      if (value != nullptr) return Mismatch{Mismatch::kWrongType, name, value, parameter};
    } else if (!box_argument(*parameter, value, numbers, call.boxes[box])) {
      return Mismatch{Mismatch::kWrongType, name, value, parameter};
    }
  }
  return std::nullopt;
}

std::vector<ComingCalls::Argument> Signature::numbers_in(const Arguments& arguments) const {
  const size_t taken = std::min(arguments.positional.size(), positional_count_);
  Given given(arguments.positional.begin(), arguments.positional.begin() + taken);
  given.resize(slots_.size(), nullptr);
  BoundCall unused;
  unused.boxes.resize(op_->parameters.size(), TensorOptions());
  bind_keywords(arguments, given, unused);
  std::vector<ComingCalls::Argument> numbers;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Parameter& parameter = *slots_[i].parameter;
    if (given[i] == nullptr || !takes_as_numbers(parameter, given[i])) continue;
    numbers.push_back({parameter.name, nb::borrow(given[i])});
    if (i + 1 == taken && spreads_last(arguments)) {
      nb::list items;
      for (PyObject* item : arguments.positional.drop_first(i)) items.append(nb::handle(item));
      numbers.back().value = items;
    }
  }
  return numbers;
}

std::optional<Mismatch> Signature::bind_keywords(const Arguments& arguments, Given& given,
                                                 BoundCall& call) const {
  for (size_t k = 0; k < arguments.keyword_count(); ++k) {
    PyObject* name = canonical(arguments.keyword_name(k));
    auto slot = std::ranges::find_if(
        slots_, [&](const Slot& one) { return one.name == name || one.numpy_name == name; });
    if (slot == slots_.end() && PyUnicode_GET_LENGTH(name) <= 2) {
      slot = std::ranges::find_if(
          slots_, [&](const Slot& one) { return is_numpy_operand(name, one.parameter->name); });
    }
    if (slot == slots_.end()) {
      if (auto mismatch = bind_extra_keyword(name, arguments.keyword_value(k), call))
        return mismatch;
    } else if (std::exchange(given[slot - slots_.begin()], arguments.keyword_value(k)) != nullptr) {
      return Mismatch{Mismatch::kRepeated, name};
    }
  }
  if (options_box_ && call.out != nullptr && is_tensor(call.out)) {
    auto& options = unbox<TensorOptions>(call.boxes[*options_box_]);
    options.dtype = options.dtype.value_or(tensor_of(call.out).dtype());
  }
  return std::nullopt;
}

std::optional<Mismatch> Signature::bind_extra_keyword(PyObject* name, PyObject* value,
                                                      BoundCall& call) const {
  static PyObject* const kOut = interned("out");
  if (takes_out_ && name == kOut) {
    if (value == Py_None) return std::nullopt;
    const Parameter& out = op_->result == BoxType::kTensor ? kOneOut : kSeveralOuts;
    call.out = value;
    if (Boxed unused; box_argument(out, value, Numbers::kOnly, unused)) return std::nullopt;
    return Mismatch{Mismatch::kWrongType, name, value, &out};
  }
  const Option* option = options_box_ ? find_option(name) : nullptr;
  if (option == nullptr) return Mismatch{Mismatch::kUnknownKeyword, name};
  if (value == Py_None || option->read(value, unbox<TensorOptions>(call.boxes[*options_box_]))) {
    return std::nullopt;
  }
  return Mismatch{Mismatch::kWrongType, name, value, &option->parameter};
}

std::string Signature::describe(const Mismatch& mismatch, const Arguments& arguments) const {
  const std::string_view name = mismatch.name != nullptr ? *to_text(mismatch.name) : "";
  switch (mismatch.kind) {
    case Mismatch::kTooMany:
      return fmt::format("takes at most {} positional arguments, got {}", positional_count_,
                         arguments.positional.size());
    case Mismatch::kUnknownKeyword:
      return fmt::format("got an unexpected keyword argument '{}'", name);
    case Mismatch::kRepeated: return fmt::format("got multiple values for argument '{}'", name);
    case Mismatch::kMissing: return fmt::format("missing the required argument '{}'", name);
    default:
      return fmt::format("argument '{}' must be {}, not {}", name,
                         describe_type(*mismatch.parameter), describe_value(mismatch.value));
  }
}

}  // namespace trivet::python
