#include "model/probes.h"

#include <algorithm>

#include "model/calls.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/view.h"

namespace trivet::model {
namespace {

constexpr int64_t kMostKnownElements = 4096;
constexpr int64_t kMostMadeUpElements = 1 << 22;
constexpr size_t kMostDynamicDims = 256;
// Trying every pair of dims is for models that have few.
constexpr size_t kMostDimsToPair = 12;

Tensor without_elements(const Tensor& tensor) {
  return Tensor::empty(tensor.sizes(), tensor.dtype(), kMeta);
}

bool is_small(const Tensor& tensor) {
  return !tensor.defined() || tensor.numel() <= kMostKnownElements;
}

bool is_random(const Node& node) {
  return node.takes("generator") || node.takes("training") || node.takes("train") ||
         node.takes("dropout_p") || node.name() == "gumbel_softmax";
}

// Only the generated code knows an op's defaults, and it shows them to an interceptor.
thread_local Node* node_to_fill = nullptr;

Boxed fill_defaults(OpCall& call) {
  if (&call.op != node_to_fill->op) return call.proceed();
  set_interceptor(Stage::kTracer, nullptr);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    Argument& argument = node_to_fill->arguments[i];
    if (!is_none(argument)) continue;
    const auto* text = std::get_if<std::string_view>(&call.arguments[i]);
    argument = text != nullptr ? Argument(std::string(*text)) : Argument(call.arguments[i]);
  }
  return call.proceed();
}

}  // namespace

Unobserved::Unobserved() : was_recording_(std::exchange(thread_modes.recording, false)) {}

Unobserved::~Unobserved() { thread_modes.recording = was_recording_; }

Probes::Probes(Model& model) : model_(model) {
  const Unobserved unobserved;
  find_first_probe();
  Dims dims;
  for (const auto& [dim, size] : probes_.front().dims) dims.push_back(dim);

  for (const std::string& dim : dims) {
    if (probes_.front().dims[dim] > 1) continue;
    for (const Dims& company : companies_of(dim)) {
      if (!try_sizes(company, {3, 2, 4})) continue;
      probes_.front().is_degenerate = true;
      std::swap(probes_.front(), probes_.back());
      break;
    }
  }
  std::set<std::string> varied;
  for (const std::string& dim : dims) vary(dim, varied);
  if (made_up_data_) add_other_data();
  for (const Node& node : model_.nodes) settle_results(node);
}

void Probes::find_first_probe() {
  Probe probe;
  Dims unknown;
  for (const Input& input : model_.inputs) {
    for (size_t dim = 0; dim < input.dim_names.size(); ++dim) {
      const std::string& name = input.dim_names[dim];
      if (name.empty()) continue;
      if (input.example.empty()) unknown.push_back(name);
      const int64_t size = input.example.empty() ? 0 : input.example[dim];
      TRIVET_CHECK_VALUE(probe.dims.emplace(name, size).first->second == size,
                         "the dims named '{}' must have one size, got {} and {}", name,
                         probe.dims[name], size);
    }
  }
  TRIVET_CHECK_IMPLEMENTED(probe.dims.size() <= kMostDynamicDims,
                           "a model may have {} dynamic dims, got {}", kMostDynamicDims,
                           probe.dims.size());
  std::optional<Error> first_error;
  for (const int64_t size : {8, 3, 2, 4, 6, 12, 16, 32, 64, 128, 224, 256, 28, 10, 512, 5, 7, 1}) {
    for (const std::string& dim : unknown) probe.dims[dim] = size;
    if (works(probe)) return probes_.push_back(std::move(probe));
    if (!first_error) first_error = last_error_;
    if (unknown.empty()) break;
  }
  throw Error(*first_error);
}

// Dims may be tied without sharing a name, as the lengths of a sequence and of its mask are.
std::vector<Probes::Dims> Probes::companies_of(const std::string& dim) const {
  const std::map<std::string, int64_t>& sizes = probes_.front().dims;
  std::map<std::string, size_t> places;
  for (const Input& input : model_.inputs) {
    for (size_t i = 0; i < input.dim_names.size(); ++i) places.emplace(input.dim_names[i], i);
  }
  std::vector<Dims> companies{{dim}, {dim}, {dim}};
  for (const auto& [other, size] : sizes) {
    if (other == dim) continue;
    if (size == sizes.at(dim) && places[other] == places[dim]) companies[1].push_back(other);
    if (size == sizes.at(dim)) companies[2].push_back(other);
    if (sizes.size() <= kMostDimsToPair) companies.push_back({dim, other});
  }
  companies.erase(std::unique(companies.begin(), companies.end()), companies.end());
  return companies;
}

// Far-off sizes show what near ones hide: that `x[:8]` has a dynamic size, or a strided result.
void Probes::vary(const std::string& dim, std::set<std::string>& varied) {
  if (varied.contains(dim)) return;
  const int64_t size = probes_.front().dims[dim];
  const int64_t far = std::min(32 * size, std::max<int64_t>(2 * size, 1024));
  std::string reason;
  for (const Dims& company : companies_of(dim)) {
    const bool grows = try_sizes(company, {far + 1, far, 2 * size, size + 2, size + 1});
    if (!grows && reason.empty() && last_error_) reason = last_error_->what();
    const bool shrinks = try_sizes(company, {2, size / 2, size - 1, size - 2});
    if (!grows && !shrinks) continue;
    if (!grows || !shrinks) try_sizes(company, {3 * size, size + 3, 3, size - 1, size / 4});
    try_sizes(company, {1});
    varied.insert(company.begin(), company.end());
    for (const std::string& freed : company) stuck_dims_.erase(freed);
    return;
  }
  stuck_dims_[dim] = reason;
}

bool Probes::try_sizes(const Dims& dims, IntList sizes) {
  const int64_t least = sizes.size() == 1 ? 1 : 2;
  for (const int64_t size : sizes) {
    Probe probe{probes_.front().dims, size == 1};
    const int64_t shift = size - probe.dims[dims.front()];
    bool is_possible = shift != 0;
    for (const std::string& dim : dims) is_possible &= (probe.dims[dim] += shift) >= least;
    if (is_possible && works(probe)) {
      probes_.push_back(std::move(probe));
      return true;
    }
  }
  return false;
}

void Probes::add_other_data() {
  if (std::ranges::any_of(probes_, &Probe::has_other_data)) return;
  Probe probe{.dims = probes_.front().dims, .has_other_data = true};
  if (!works(probe)) throw Error(*last_error_);
  probes_.push_back(std::move(probe));
}

bool Probes::works(Probe& probe) {
  probe.values.clear();
  try {
    for (Node& node : model_.nodes) run_in(probe, node);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    last_error_ = error;
    return false;
  }
}

void Probes::run(Node& node) {
  const Unobserved unobserved;
  for (Probe& probe : probes_) run_in(probe, node);
  if (made_up_data_ && std::ranges::none_of(probes_, &Probe::has_other_data)) {
    Probe probe = probes_.front();
    probe.has_other_data = true;
    run_in(probe, node);
    probes_.push_back(std::move(probe));
  }
  settle_results(node);
}

void Probes::run_in(Probe& probe, Node& node) {
  try {
    std::vector<Tensor> results = results_in(probe, node);
    if (node.results.empty()) {
      const bool is_number = gives_number(model_, node);
      for (const Tensor& result : results) {
        node.results.push_back(result.defined() ? model_.add_value({.is_number = is_number})
                                                : kNoValue);
      }
    }
    check_result_count(node, results.size());
    probe.values.resize(model_.values.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.results[i] == kNoValue) continue;
      const size_t index = index_of(node.results[i]);
      if (!probes_.empty() && &probe != &probes_.front()) {
        const int64_t rank = probes_.front().values[index].dim();
        TRIVET_CHECK(results[i].dim() == rank, "{}: the result has {} dims, and had {} before",
                     node.name(), results[i].dim(), rank);
      }
      probe.values[index] = std::move(results[i]);
    }
  } catch (const Error& error) {
    throw located(error, node);
  }
}

std::vector<Tensor> Probes::results_in(Probe& probe, Node& node) {
  const auto on_meta = [&](ValueId value) { return without_elements(tensor(probe, value)); };
  const auto on_cpu = [&](ValueId value) { return elements(probe, value); };
  const bool is_known =
      !is_random(node) && std::ranges::all_of(node.operands(), [&](ValueId value) {
        return tensor(probe, value).device().is_cpu();
      });
  std::vector<Tensor> results;
  try {
    node_to_fill = &node;
    const InterceptorScope filling(Stage::kTracer, fill_defaults);
    results = evaluate(model_, node, {on_meta, on_cpu, kMeta});
    if (!is_known || !std::ranges::all_of(results, is_small)) return results;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotImplemented) throw;  // else the op needs elements
  }
  results = evaluate(model_, node, {on_cpu, on_cpu, kCpu});
  for (Tensor& result : results) {
    if (result.defined() && !(is_known && is_small(result))) result = without_elements(result);
  }
  return results;
}

Tensor Probes::tensor(Probe& probe, ValueId value) const {
  probe.values.resize(model_.values.size());
  Tensor& slot = probe.values[index_of(value)];
  if (slot.defined()) return slot;
  if (const Weight* weight = model_.find_weight(value)) {
    const Tensor& whole = weight->tensor;
    const Unobserved unobserved;
    const bool is_known = is_small(whole) && !whole.device().is_meta();
    return slot = is_known ? to_cpu(detach(whole)) : without_elements(whole);
  }
  const auto input = std::ranges::find(model_.inputs, value, &Input::value);
  TRIVET_CHECK(input != model_.inputs.end(), "a value is used before it is computed");
  Shape sizes = model_.type(value).sizes;
  for (size_t dim = 0; dim < input->dim_names.size(); ++dim) {
    if (!input->dim_names[dim].empty()) sizes[dim] = probe.dims.at(input->dim_names[dim]);
  }
  return slot = Tensor::empty(sizes, model_.type(value).dtype, kMeta);
}

Tensor Probes::elements(Probe& probe, ValueId value) {
  Tensor known = tensor(probe, value);
  if (known.device().is_cpu()) return known;
  if (const Weight* weight = model_.find_weight(value)) return to_cpu(weight->tensor);
  TRIVET_CHECK(known.numel() <= kMostMadeUpElements,
               "a size depends on the elements of a tensor of sizes {}, which is too large to try",
               known.sizes());
  made_up_data_ = true;
  Tensor made_up = ones(known.sizes(), {known.dtype(), kCpu});
  if (probe.has_other_data && made_up.numel() > 0) {
    const bool is_count = made_up.numel() == 1 && is_integer(made_up.dtype());
    fill_(select(view(made_up, {-1}), 0, 0), is_count ? 2 : 0);
  }
  return made_up;
}

Probes::Origin Probes::origin(ValueId value) const {
  if (const Weight* weight = model_.find_weight(value)) {
    return weight->kind == Weight::Kind::kConstant ? Origin::kConstants : Origin::kWeights;
  }
  const auto found = origins_.find(value);
  return found != origins_.end() ? found->second : Origin::kInputs;
}

Probes::Origin Probes::origin_of_results(const Node& node) const {
  if (reads_sizes(node)) {
    const ValueType& type = model_.type(node.value("input"));
    const bool is_static = node.takes("dim") && node.is_fixed("dim")
                               ? type.sizes[wrap_dim(node.integer("dim"), type.rank())] != kDynamic
                               : type.is_static() && !node.takes("dim");
    return is_static ? Origin::kConstants : Origin::kInputs;
  }
  Origin widest = Origin::kConstants;
  for (const ValueId operand : node.operands()) widest = std::max(widest, origin(operand));
  return widest;
}

void Probes::settle_results(const Node& node) {
  const Origin from = origin_of_results(node);
  for (const ValueId result : node.results) {
    if (result == kNoValue) continue;
    origins_[result] = from;
    const Tensor& first = probes_.front().values[index_of(result)];
    ValueType& type = model_.type(result);
    type.dtype = first.dtype();
    type.sizes = first.sizes();
    for (const Probe& probe : probes_) {
      const Shape& sizes = probe.values[index_of(result)].sizes();
      for (size_t dim = 0; dim < sizes.size(); ++dim) {
        if (sizes[dim] != type.sizes[dim]) type.sizes[dim] = kDynamic;
      }
    }
  }
}

Tensor Probes::constant(ValueId value) {
  if (depends_on_inputs(value)) return {};
  const Tensor known = tensor(probes_.front(), value);
  return known.device().is_cpu() ? known : Tensor();
}

}  // namespace trivet::model
