#include "kernel/host.h"

#include <array>

#include "kernel/accelerators.h"
#include "kernel/channels_last.h"
#include "kernel/legalizer/legalizer.h"
#include "kernel/pending_work.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

bool is_one_block(const Operand& operand) {
  return operand.is_contiguous() && !operand.storage->tag();
}

// Allocated at once, so that it cannot inherit a tag.
Operand staging_for(const Operand& operand) {
  Operand staging = Operand::empty(operand.sizes, operand.dtype, operand.device());
  allocate_now(*staging.storage);
  return staging;
}

}  // namespace

void allocate_now(Storage& storage) {
  wait_to_write(storage);
  storage.data();
}

Scalar read_scalar(const Operand& source) {
  std::array<std::byte, 16> element{};
  read_elements(source.restrided({}, {}), element.data());
  return Scalar::load(element.data(), source.dtype);
}

void read_elements(const Operand& source, void* destination) {
  if (is_one_block(source)) {
    wait_to_read(*source.storage);
    const int64_t size = size_of(source.dtype);
    download(*source.storage, source.offset * size, source.numel() * size, destination);
    if (source.device().is_accelerator()) raise_index_errors(source.device());
  } else {
    const Operand staging = staging_for(source);
    run_copy(source, staging);
    read_elements(staging, destination);
  }
}

void write_elements(const void* source, const Operand& destination) {
  if (is_one_block(destination)) {
    allocate_now(*destination.storage);
    const int64_t size = size_of(destination.dtype);
    upload(source, *destination.storage, destination.offset * size, destination.numel() * size);
    destination.storage->note_write();
  } else {
    const Operand staging = staging_for(destination);
    write_elements(source, staging);
    run_copy(staging, destination);
  }
}

Exposure::Exposure(Ref<Storage> storage) : storage_(std::move(storage)) {
  TRIVET_CHECK_TYPE(storage_->device().is_cpu(),
                    "only CPU memory can be shared, got a tensor on {}. Call .cpu() first",
                    storage_->device());
  remove_tag(storage_);
  allocate_now(*storage_);
  storage_->add_exposure();
}

Exposure::~Exposure() { storage_->remove_exposure(); }

std::byte* escape(const Ref<Storage>& storage) {
  if (storage->device().is_meta()) return nullptr;
  remove_tag(storage);
  allocate_now(*storage);
  storage->note_escape();
  return storage->data();
}

void grow(const Ref<Storage>& storage, int64_t bytes) {
  if (bytes <= storage->bytes()) return;
  TRIVET_CHECK(!storage->is_lent_or_borrowed(),
               "Trying to resize storage that is not resizable: its memory is shared with NumPy or "
               "another library");
  remove_tag(storage);
  const Operand larger = Operand::empty({bytes}, DType::kUInt8, storage->device());
  allocate_now(*larger.storage);
  const Operand before{storage, DType::kUInt8, 0, {storage->bytes()}, {1}};
  run_copy(before, larger.narrow(0, 0, storage->bytes()));
  wait_to_write(*storage);
  storage->swap_memory(*larger.storage);
  storage->note_write();
}

}  // namespace trivet
