#pragma once

// Channels-last is the fast order for images, but the strides that a program sees must stay
// PyTorch's. So a storage may be tagged as permuted, and calls are translated on their way to the
// device. Ops above and kernels below never see the tag.

#include <optional>

#include "kernel/call_operands.h"

namespace trivet {

// Tags the new storages that a convolution or a batch norm call writes whole, and those that a map
// or a pool writes whole from a tagged input.
void choose_tags(const Call& call, const CallOperands& operands);

// Points each operand at where its elements physically are, and dispatches the call. A read that
// strides cannot express takes a copy, and such a write removes the storage's tag.
void dispatch_translated(Call&& call, const CallOperands& operands);

// The same elements in the storage's physical order, if strides can express them.
std::optional<Operand> physical_view(const Operand& operand, const ChannelsLastTag& tag);

// Moves a storage's elements into the order that its tensors' strides say, once other threads'
// calls on it are over. It leaves alone the operands of a refused call, which are physical.
void remove_tag(const Ref<Storage>& storage);

}  // namespace trivet
