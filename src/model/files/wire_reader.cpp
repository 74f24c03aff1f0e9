#include "model/files/wire_reader.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace trivet::model {
namespace {

static_assert(std::endian::native == std::endian::little, "stored tensors are copied as they are");

// Inside a handler: turns protozero's exception into ours.
[[noreturn]] void fail_malformed() {
  try {
    throw;
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorKind::kRuntime, "the file is cut short or damaged: a field runs past its end");
  } catch (const protozero::exception& error) {
    fail(ErrorKind::kRuntime, "the file is damaged: it is not valid protobuf ({})", error.what());
  }
}

// protozero's own lengths wrap at 4 GiB.
std::string_view take_bytes(std::string_view& rest) {
  const char* start = rest.data();
  const uint64_t length = protozero::decode_varint(&start, rest.data() + rest.size());
  rest.remove_prefix(start - rest.data());
  TRIVET_CHECK(length <= rest.size(),
               "the file is cut short or damaged: a field claims {} bytes, and {} are left", length,
               rest.size());
  rest.remove_prefix(length);
  return {start, length};
}

template <class T>
void append_packed(std::string_view bytes, std::vector<T>& items) {
  TRIVET_CHECK(bytes.size() % sizeof(T) == 0,
               "the file is damaged: {} bytes do not make numbers of {} bytes", bytes.size(),
               sizeof(T));
  if (bytes.empty()) return;
  const size_t old_size = items.size();
  items.resize(old_size + bytes.size() / sizeof(T));
  std::memcpy(items.data() + old_size, bytes.data(), bytes.size());
}

}  // namespace

bool WireReader::next() {
  try {
    protozero::pbf_reader reader(rest_.data(), rest_.size());
    if (!reader.next()) return false;
    number_ = reader.tag();
    type_ = static_cast<Type>(reader.wire_type());
    if (type_ == kVarint) bits_ = reader.get_uint64();
    if (type_ == kFixed32) bits_ = reader.get_fixed32();
    if (type_ == kFixed64) bits_ = reader.get_fixed64();
    rest_.remove_prefix(rest_.size() - reader.length());
    if (type_ == kBytes) bytes_ = take_bytes(rest_);
  } catch (const protozero::exception&) {
    fail_malformed();
  }
  return true;
}

void WireReader::expect(Type type) const {
  TRIVET_CHECK(type_ == type, "the file is damaged: field {} has wire type {}, not {}", number_,
               static_cast<int>(type_), static_cast<int>(type));
}

int64_t WireReader::integer() const {
  expect(kVarint);
  return static_cast<int64_t>(bits_);
}

float WireReader::float32() const {
  expect(kFixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(bits_));
}

double WireReader::float64() const {
  expect(kFixed64);
  return std::bit_cast<double>(bits_);
}

std::string_view WireReader::bytes() const {
  expect(kBytes);
  return bytes_;
}

WireReader WireReader::message() const {
  constexpr int kDeepest = 100;
  TRIVET_CHECK(depth_ < kDeepest, "its messages are nested more than {} deep", kDeepest);
  WireReader inner(bytes());
  inner.depth_ = depth_ + 1;
  return inner;
}

void WireReader::append_to(std::vector<int64_t>& items) const {
  if (!holds_bytes()) return items.push_back(integer());
  try {
    const char* end = bytes_.data() + bytes_.size();
    for (const char* next = bytes_.data(); next != end;) {
      items.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  } catch (const protozero::exception&) {
    fail_malformed();
  }
}

void WireReader::append_to(std::vector<float>& items) const {
  holds_bytes() ? append_packed(bytes_, items) : items.push_back(float32());
}

void WireReader::append_to(std::vector<double>& items) const {
  holds_bytes() ? append_packed(bytes_, items) : items.push_back(float64());
}

}  // namespace trivet::model
