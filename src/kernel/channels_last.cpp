#include "kernel/channels_last.h"

#include <algorithm>
#include <array>

#include "kernel/formula.h"
#include "kernel/layout_lock.h"
#include "kernel/pending_work.h"

namespace trivet {
namespace {

// A logical offset or stride, written as (image, channel, pixel).
using Digits = std::array<int64_t, 3>;

Digits digits_of(int64_t logical, const ChannelsLastTag& tag) {
  const int64_t plane = logical / tag.pixels;
  return {plane / tag.channels, plane % tag.channels, logical % tag.pixels};
}

int64_t physical_of(const Digits& digits, const ChannelsLastTag& tag) {
  return (digits[0] * tag.pixels + digits[2]) * tag.channels + digits[1];
}

bool is_new_and_whole(const Operand& operand) {
  return operand.storage->is_new() && operand.covers_storage();
}

void tag_image(const Operand& image) {
  if (!is_new_and_whole(image) || !image.is_contiguous()) return;
  const int64_t pixels = product(IntList(image.sizes).drop_first(2));
  if (image.sizes[1] > 1 && pixels > 1) {
    image.storage->set_tag({{image.sizes[0], image.sizes[1], pixels, size_of(image.dtype)}});
  }
}

void inherit_tag(const Operand& output, const Operand& input) {
  ChannelsLastTag tag = *input.storage->tag();
  if (output.numel() != tag.batch * tag.channels * tag.pixels) return;
  if (!is_new_and_whole(output) || !output.same_layout(input)) return;
  tag.element_size = size_of(output.dtype);
  if (physical_view(output, tag)) output.storage->set_tag(tag);
}

// The images [first, first + count) of a tagged storage, copied in logical order.
Ref<Storage> logical_copy(const Ref<Storage>& storage, int64_t first, int64_t count) {
  const ChannelsLastTag& tag = *storage->tag();
  const auto* unit = std::ranges::find(kDTypeInfo, tag.element_size, &DTypeInfo::size);
  const auto dtype = static_cast<DType>(unit - kDTypeInfo.begin());
  const int64_t image = tag.channels * tag.pixels;
  const Operand copy = Operand::empty({count, tag.channels, tag.pixels}, dtype, storage->device());
  const Operand source{storage, dtype, first * image, copy.sizes, {image, 1, tag.channels}};
  const Program& identity = formula_of([](Value x) { return x; }).program(dtype);
  Call call = MapCall{&identity, {source}, {copy}};
  const CallOperands operands(call);
  dispatch(std::move(call), operands);
  return copy.storage;
}

Operand read_through_copy(Operand operand) {
  const ChannelsLastTag& tag = *operand.storage->tag();
  // Only the images that are read, or a loop over the rows of a flattened batch would be quadratic.
  int64_t first = 0;
  int64_t count = tag.batch;
  if (size_of(operand.dtype) == tag.element_size) {
    const int64_t image = tag.channels * tag.pixels;
    const auto [lowest, end] = operand.extent();
    first = lowest / image;
    count = ceil_div(end, image) - first;
    operand.offset -= first * image;
  }
  operand.storage = logical_copy(operand.storage, first, count);
  return operand;
}

bool needs_translation(const Operand* operand) {
  return operand->storage->tag() && operand->numel() > 0;
}

}  // namespace

void choose_tags(const Call& call, const CallOperands& operands) {
  if (const auto* convolution = std::get_if<ConvolutionCall>(&call)) {
    if (convolution->target != ConvolutionCall::Target::kWeight) tag_image(*operands.outputs[0]);
    return;
  }
  if (std::holds_alternative<BatchNormCall>(call) ||
      std::holds_alternative<BatchNormGradientCall>(call)) {
    return tag_image(*operands.outputs[0]);
  }
  for (const Operand* input : operands.inputs) {
    if (!input->storage->tag()) continue;
    for (const Operand* output : operands.outputs) {
      if (output->storage->tag()) continue;
      if (std::holds_alternative<MapCall>(call)) inherit_tag(*output, *input);
      if (std::holds_alternative<PoolCall>(call)) tag_image(*output);
    }
  }
}

void dispatch_translated(Call&& call, const CallOperands& operands) {
  // Tags go first, since the same storage may be behind other operands of this call.
  for (const Operand* output : operands.outputs) {
    if (needs_translation(output) && !physical_view(*output, *output->storage->tag())) {
      remove_tag(output->storage);
    }
  }
  LayoutLock::Storages tagged;
  const auto note = [&](const Operand* operand) {
    if (needs_translation(operand)) tagged.push_back(operand->storage.get());
  };
  std::ranges::for_each(operands.inputs, note);
  std::ranges::for_each(operands.outputs, note);
  if (tagged.empty()) return dispatch(std::move(call), operands);

  const LayoutLock lock(std::move(tagged), LayoutLock::Purpose::kUse);
  const auto translate = [](Operand* operand) {
    if (!needs_translation(operand)) return;
    std::optional<Operand> view = physical_view(*operand, *operand->storage->tag());
    *operand = view ? std::move(*view) : read_through_copy(*operand);
  };
  std::ranges::for_each(operands.inputs, translate);
  std::ranges::for_each(operands.outputs, translate);
  dispatch(std::move(call), operands);
}

std::optional<Operand> physical_view(const Operand& operand, const ChannelsLastTag& tag) {
  if (size_of(operand.dtype) != tag.element_size) return std::nullopt;
  // The permutation is linear as long as stepping through the view never carries between digits.
  Digits lowest = digits_of(operand.offset, tag);
  Digits highest = lowest;
  Operand view = operand;
  view.offset = physical_of(lowest, tag);
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    const Digits step = digits_of(operand.strides[dim], tag);
    view.strides[dim] = physical_of(step, tag);
    for (size_t i = 0; i < step.size(); ++i) {
      (step[i] < 0 ? lowest : highest)[i] += (operand.sizes[dim] - 1) * step[i];
    }
  }
  const bool carries =
      lowest[1] < 0 || lowest[2] < 0 || highest[1] >= tag.channels || highest[2] >= tag.pixels;
  return carries ? std::nullopt : std::optional(std::move(view));
}

void remove_tag(const Ref<Storage>& storage) {
  if (!storage->tag() || is_replacing_refused_call()) return;
  const LayoutLock lock({storage.get()}, LayoutLock::Purpose::kChange);
  if (!storage->tag()) return;  // another thread was quicker
  const Ref<Storage> copy = logical_copy(storage, 0, storage->tag()->batch);
  wait_to_write(*storage);
  storage->swap_memory(*copy);
}

}  // namespace trivet
