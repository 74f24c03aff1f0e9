#include "ops/support/autocast.h"

#include <algorithm>
#include <unordered_map>

#include "autograd/tape.h"
#include "autograd/variable.h"
#include "kernel/submit.h"
#include "ops/copy.h"
#include "ops/support/intercept.h"
#include "tensor/no_autocast.h"

namespace trivet {
namespace {

// The lower-precision values of weights, so that a loop casts each of them once. It holds no
// history: every use is taped on its own, so gradients are the same with and without the cache.
class WeightCache {
 public:
  // Recorded and unseen writes are not counted, so a copy of such memory could go stale.
  static bool accepts(const Tensor& tensor) {
    const Storage& storage = *tensor.storage();
    return tensor.requires_grad() && is_leaf(tensor) && !storage.is_exposed() &&
           !storage.pending.is_written;
  }

  Tensor cast(const Tensor& weight, DType dtype) {
    Entry& entry = entries_[weight.storage().get()];
    if (!entry.holds(weight.operand(), dtype)) {
      Operand copy = weight.similar(dtype).operand();
      run_copy(weight.operand(), copy);
      entry = {weight.operand(), weight.storage()->write_count(), std::move(copy)};
    }
    Tensor result(entry.copy);
    if (Tape tape{"ToCopy", {weight}}) {
      tape.record(result, [](const Backward& pass) { return Gradients{pass.grad()}; });
    }
    if (entries_.size() >= next_sweep_) sweep();
    return result;
  }

  void clear() { entries_.clear(); }

 private:
  static constexpr size_t kFirstSweep = 16;

  struct Entry {
    Operand source;
    uint64_t write_count = 0;
    Operand copy;

    bool holds(const Operand& elements, DType dtype) const {
      return copy.storage && copy.dtype == dtype && !copy.storage->pending.is_lost &&
             write_count == elements.storage->write_count() && source.dtype == elements.dtype &&
             source.offset == elements.offset && source.sizes == elements.sizes &&
             source.strides == elements.strides;
    }
  };

  // Inputs that require a gradient look like weights, and a long region sees many come and go.
  void sweep() {
    std::erase_if(entries_, [](const auto& item) {
      const Ref<Storage>& storage = item.second.source.storage;
      return !storage || storage->outside_references() == 1;
    });
    next_sweep_ = std::max(kFirstSweep, 2 * entries_.size());
  }

  std::unordered_map<const Storage*, Entry> entries_;
  size_t next_sweep_ = kFirstSweep;
};

constinit thread_local AutocastState settings;
thread_local WeightCache weight_cache;

AutocastState::OfDevice& settings_of(DeviceType type) {
  return settings.devices[static_cast<size_t>(type)];
}

DType default_lower_dtype(bool is_accelerator) {
  return is_accelerator ? DType::kFloat16 : DType::kBFloat16;
}

// The arguments that autocast may change: float64 is taken to be meant.
template <class Visit>
void for_each_eligible(OpCall& call, Visit visit) {
  const auto offer = [&](Tensor& tensor, bool is_in_list) {
    if (tensor.defined() && is_floating(tensor.dtype()) && tensor.dtype() != DType::kFloat64 &&
        settings_of(tensor.device().type).enabled) {
      visit(tensor, is_in_list);
    }
  };
  for (Boxed& argument : call.arguments) {
    if (auto* tensor = std::get_if<Tensor>(&argument)) offer(*tensor, false);
    if (auto* list = std::get_if<std::vector<Tensor>>(&argument)) {
      for (Tensor& tensor : *list) offer(tensor, true);
    }
  }
}

void cast_arguments(OpCall& call, DType dtype, bool may_cache) {
  // A tensor that is passed twice stays one tensor, which self-attention looks for.
  Tensor last;
  Tensor last_cast;
  for_each_eligible(call, [&](Tensor& tensor, bool is_in_list) {
    if (tensor.dtype() == dtype) return;
    if (!tensor.is(last)) {
      // einsum can return a view of an operand in its list, through which the copy could change.
      const bool caches = may_cache && !is_in_list && WeightCache::accepts(tensor);
      last_cast = caches ? weight_cache.cast(tensor, dtype) : to_dtype(tensor, dtype);
      last = tensor;
    }
    tensor = last_cast;
  });
}

Boxed autocast(OpCall& call) {
  if (NoAutocast::is_in_effect) return call.proceed();
  const AutocastState::OfDevice* device = nullptr;
  DType widest = DType::kFloat32;
  for_each_eligible(call, [&](const Tensor& tensor, bool /*is_in_list*/) {
    widest = device == nullptr || tensor.dtype() == widest ? tensor.dtype() : DType::kFloat32;
    if (device == nullptr) device = &settings_of(tensor.device().type);
  });
  Cast cast = Cast::kNone;
  if (device != nullptr) {
    cast = device->has_accelerator_rules ? call.op.accelerator_cast : call.op.cpu_cast;
  }
  if (cast == Cast::kInner) return call.proceed();
  TRIVET_CHECK(
      cast != Cast::kRefused,
      "this op is unsafe to autocast, as its gradient overflows float16; use its form that "
      "takes logits, or call it under autocast(enabled=False)");

  // How a composite happens to be written must not show in its precision.
  const NoAutocast inside;
  if (cast == Cast::kLower) {
    // A trace must hold each cast.
    const bool may_cache = settings.caches_weights && !has_interceptor(Stage::kTracer);
    const DType lower = device->dtype.value_or(default_lower_dtype(device->has_accelerator_rules));
    cast_arguments(call, lower, may_cache);
  } else if (cast != Cast::kNone) {
    cast_arguments(call, cast == Cast::kWidest ? widest : DType::kFloat32, /*may_cache=*/false);
  }
  return call.proceed();
}

// Returns whether autocast is on for any device.
bool update_interceptor() {
  const bool is_on = std::ranges::any_of(settings.devices, &AutocastState::OfDevice::enabled);
  set_interceptor(Stage::kAutocast, is_on ? autocast : nullptr);
  return is_on;
}

}  // namespace

bool is_autocast_enabled(DeviceId device) { return settings_of(resolve(device).type).enabled; }

void set_autocast_enabled(DeviceId device, bool enabled) {
  AutocastState::OfDevice& own = settings_of(resolve(device).type);
  own.enabled = enabled;
  own.has_accelerator_rules = device.is_accelerator();
  update_interceptor();
}

DType autocast_dtype(DeviceId device) {
  return settings_of(resolve(device).type)
      .dtype.value_or(default_lower_dtype(device.is_accelerator()));
}

void set_autocast_dtype(DeviceId device, DType dtype) {
  settings_of(resolve(device).type).dtype = dtype;
}

void set_autocast_caches_weights(bool caches) { settings.caches_weights = caches; }

void clear_autocast_cache() { weight_cache.clear(); }

AutocastState autocast_state() {
  AutocastState state = settings;
  state.is_paused = NoAutocast::is_in_effect;
  return state;
}

void restore_autocast(const AutocastState& state) {
  settings = state;
  NoAutocast::is_in_effect = state.is_paused;
  if (!update_interceptor()) clear_autocast_cache();
}

}  // namespace trivet
