#include "graph/segment.h"

#include <bit>

namespace trivet::graph {
namespace {

void add_list(std::vector<int64_t>& key, IntList items) {
  key.push_back(std::ssize(items));
  key.insert(key.end(), items.begin(), items.end());
}

void add_layout(std::vector<int64_t>& key, const Operand& operand) {
  key.push_back(static_cast<int64_t>(operand.dtype));
  key.push_back(operand.offset);
  add_list(key, operand.sizes);
  add_list(key, operand.strides);
}

// Formulas never free their programs, so the address stands for the code.
void add_program(std::vector<int64_t>& key, const Program* program, List<MapInput> inputs) {
  key.push_back(std::bit_cast<intptr_t>(program));
  key.push_back(std::ssize(inputs));
  for (const MapInput& input : inputs) {
    key.push_back(static_cast<int64_t>(input.kind));
    if (input.kind == MapInput::Kind::kCounter) add_layout(key, input.operand);
  }
}

void add_kind(std::vector<int64_t>& key, const Call& call) {
  key.push_back(static_cast<int64_t>(call.index()));
  if (const auto* map = std::get_if<MapCall>(&call)) {
    add_program(key, map->program, map->inputs);
  } else if (const auto* reduce = std::get_if<ReduceCall>(&call)) {
    add_program(key, reduce->program, reduce->inputs);
    add_list(key, reduce->sizes);
  } else if (const auto* convolution = std::get_if<ConvolutionCall>(&call)) {
    key.push_back(static_cast<int64_t>(convolution->target));
  }
}

}  // namespace

void Segment::append(Call& call, const CallOperands& operands) {
  add_kind(key, call);
  const auto enter = [&](List<Operand*> group) {
    Numbers numbers;
    key.push_back(std::ssize(group));
    for (const Operand* operand : group) {
      PendingUse& use = operand->storage->pending;
      if (use.number < 0) {
        use.number = static_cast<int>(storages.size());
        use.references = 1;
        storages.push_back(operand->storage);
      }
      ++use.references;
      numbers.push_back(use.number);
      key.push_back(use.number);
      add_layout(key, *operand);
    }
    return numbers;
  };
  Numbers reads = enter(operands.inputs);
  Numbers writes = enter(operands.outputs);
  for (const Operand* output : operands.outputs) output->storage->pending.is_written = true;
  calls.emplace_back(std::move(call), OpScope::current(), current_origin(), std::move(reads),
                     std::move(writes));
}

void Segment::seal() {
  key.push_back(-1);
  for (const Ref<Storage>& storage : storages) {
    is_live.push_back(storage->outside_references() > 0);
    key.push_back(storage->bytes());
    key.push_back(static_cast<int64_t>(storage->device().type) << 2 |
                  int64_t{storage->is_allocated()} << 1 | int64_t{is_live.back()});
    // From here on references come and go unseen, so all of them count.
    storage->pending.references = 0;
  }
}

void Segment::drop_call(int index) {
  calls[index].call.emplace<ConcatCall>();  // the cheapest empty call
  calls[index].writes.clear();
}

void Segment::drop_storage(int number) {
  const Ref<Storage> storage = std::move(storages[number]);
  storage->pending = {.is_lost = storage->pending.is_lost};
}

void Segment::abandon() {
  for (const Recorded& recorded : calls) {
    for (const int number : recorded.writes) storages[number]->pending.is_lost = true;
  }
  calls.clear();
  for (int number = 0; number < std::ssize(storages); ++number) {
    if (storages[number]) drop_storage(number);
  }
  storages.clear();
  is_live.clear();
  key.clear();
}

}  // namespace trivet::graph
