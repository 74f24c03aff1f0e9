#include "python/boxes.h"

#include "python/tensor_object.h"
#include "python/values.h"

namespace trivet::python {
namespace {

template <class T>
bool put(std::optional<T> value, Boxed& box) {
  if (value) box.emplace<T>(*value);
  return value.has_value();
}

bool put_tensor(nb::handle object, Boxed& box) {
  if (!is_tensor(object)) return false;
  box.emplace<Tensor>(tensor_of(object));
  return true;
}

template <class Items, class T>
bool append(Items& items, const std::optional<T>& item) {
  if (item) items.push_back(*item);
  return item.has_value();
}

void start_list(BoxType type, Boxed& box) {
  switch (type) {
    case BoxType::kIntList: box.emplace<Shape>(); break;
    case BoxType::kFloatList: box.emplace<std::vector<double>>(); break;
    default: box.emplace<std::vector<Tensor>>();
  }
}

bool append_item(BoxType type, nb::handle item, Numbers numbers, Boxed& box) {
  if (type == BoxType::kIntList) return append(unbox<Shape>(box), to_int(item, numbers));
  if (type == BoxType::kFloatList) {
    return append(unbox<std::vector<double>>(box), to_double(item, numbers));
  }
  const bool is_gap = type == BoxType::kOptionalTensorList && item.is_none();
  if (!is_gap && !is_tensor(item)) return false;
  unbox<std::vector<Tensor>>(box).push_back(is_gap ? Tensor() : tensor_of(item));
  return true;
}

bool put_list(const Parameter& parameter, nb::handle object, Numbers numbers, Boxed& box) {
  start_list(parameter.type, box);
  const auto add = [&](nb::handle item) { return append_item(parameter.type, item, numbers, box); };
  if (is_list_or_tuple(object)) return all_items(object, add);
  for (int i = 0; i < parameter.repeat; ++i) {
    if (!add(object)) return false;
  }
  return parameter.repeat > 0;
}

struct Unboxer {
  PyTypeObject* tensor_type;

  nb::object operator()(std::monostate /*none*/) const { return nb::none(); }
  nb::object operator()(Tensor& tensor) const { return wrap(std::move(tensor), tensor_type); }
  nb::object operator()(bool& value) const { return nb::bool_(value); }
  nb::object operator()(int64_t& value) const { return nb::int_(value); }
  nb::object operator()(double& value) const { return nb::float_(value); }
  nb::object operator()(Shape& items) const { return to_tuple(items); }
  nb::object operator()(std::vector<Tensor>& tensors) const {
    return wrap_all(tensors, tensor_type);
  }
  nb::object operator()(std::string_view& text) const { return nb::str(text.data(), text.size()); }
  nb::object operator()(std::vector<double>& values) const {
    nb::list items;
    for (const double value : values) items.append(value);
    return nb::tuple(items);
  }
  nb::object operator()(TensorOptions& /*options*/) const {
    fail(ErrorKind::kType, "an op cannot return TensorOptions");
  }
  template <class Value>
  nb::object operator()(Value& value) const {
    return to_python(value);
  }
};

}  // namespace

bool box_argument(const Parameter& parameter, nb::handle object, Numbers numbers, Boxed& box) {
  if (object.is_none()) return parameter.accepts_none;
  switch (parameter.type) {
    case BoxType::kTensor: return put_tensor(object, box);
    case BoxType::kTensorOrScalar:
      return put_tensor(object, box) || put(to_scalar(object, numbers), box);
    case BoxType::kScalar: return put(to_scalar(object, numbers), box);
    case BoxType::kBool: return put(to_bool(object), box);
    case BoxType::kInt: return put(to_int(object, numbers), box);
    case BoxType::kFloat: return put(to_double(object, numbers), box);
    case BoxType::kString: return put(to_text(object), box);
    case BoxType::kDType: return put(to_dtype(object), box);
    case BoxType::kDevice: return put(to_device(object), box);
    case BoxType::kMemoryFormat: return put(to_memory_format(object), box);
    case BoxType::kGenerator:
      return static_cast<bool>(box.emplace<Ref<Generator>>(to_generator(object)));
    default: return put_list(parameter, object, numbers, box);
  }
}

PyObject* box_spread(const Parameter& parameter, List<PyObject*> items, Numbers numbers,
                     Boxed& box) {
  start_list(parameter.type, box);
  for (PyObject* item : items) {
    if (!append_item(parameter.type, item, numbers, box)) return item;
  }
  return nullptr;
}

const char* describe_type(const Parameter& parameter) {
  switch (parameter.type) {
    case BoxType::kTensor: return "Tensor";
    case BoxType::kTensorOrScalar: return "Tensor or Number";
    case BoxType::kScalar: return "Number";
    case BoxType::kBool: return "bool";
    case BoxType::kInt: return "int";
    case BoxType::kFloat: return "float";
    case BoxType::kIntList: return parameter.repeat > 0 ? "int or tuple of ints" : "tuple of ints";
    case BoxType::kFloatList:
      return parameter.repeat > 0 ? "float or tuple of floats" : "tuple of floats";
    case BoxType::kString: return "str";
    case BoxType::kDType: return "torch.dtype";
    case BoxType::kDevice: return "torch.device";
    case BoxType::kMemoryFormat: return "torch.memory_format";
    case BoxType::kGenerator: return "torch.Generator";
    case BoxType::kOptions: return "torch.layout";
    default: return "tuple of Tensors";
  }
}

nb::object unbox_result(Boxed&& box, PyTypeObject* tensor_type) {
  return std::visit(Unboxer{tensor_type}, box);
}

}  // namespace trivet::python
