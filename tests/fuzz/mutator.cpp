// Changes one field of a protobuf message, and keeps the lengths around it right. Few changes of
// bytes alone get past the wire format and reach the code that gives the fields a meaning.

#include <algorithm>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace trivet::fuzz {
namespace {

using Random = std::minstd_rand;
using protozero::pbf_wire_type;

struct Field {
  uint32_t number = 0;
  pbf_wire_type type = pbf_wire_type::varint;
  uint64_t integer = 0;
  std::string bytes;
};
using Message = std::vector<Field>;

// Empty for bytes that are not a message.
Message decode(const std::string& bytes) try {
  Message message;
  for (protozero::pbf_reader reader(bytes); reader.next();) {
    Field& field = message.emplace_back(Field{reader.tag(), reader.wire_type()});
    switch (field.type) {
      case pbf_wire_type::varint: field.integer = reader.get_uint64(); break;
      case pbf_wire_type::fixed32: field.integer = reader.get_fixed32(); break;
      case pbf_wire_type::length_delimited: field.bytes = reader.get_bytes(); break;
      default: field.integer = reader.get_fixed64();
    }
  }
  return message;
} catch (const protozero::exception&) {
  return {};
}

std::string encode(const Message& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message) {
    switch (field.type) {
      case pbf_wire_type::varint: writer.add_uint64(field.number, field.integer); break;
      case pbf_wire_type::fixed32: writer.add_fixed32(field.number, field.integer); break;
      case pbf_wire_type::length_delimited: writer.add_bytes(field.number, field.bytes); break;
      default: writer.add_fixed64(field.number, field.integer);
    }
  }
  return bytes;
}

// Near zero, or near a power of two, of either sign.
uint64_t edge_value(Random& random) {
  const uint64_t base = random() % 2 == 0 ? 0 : uint64_t{1} << (random() % 64);
  const uint64_t value = base + random() % 7 - 2;
  return random() % 4 == 0 ? -value : value;
}

void change_bytes(std::string& bytes, Random& random) {
  constexpr size_t kWord = sizeof(uint64_t);
  // Sizes and axes are often the elements of an int64 tensor.
  if (!bytes.empty() && bytes.size() % kWord == 0 && random() % 2 == 0) {
    const uint64_t value = edge_value(random);
    bytes.replace(random() % (bytes.size() / kWord) * kWord, kWord,
                  reinterpret_cast<const char*>(&value), kWord);
    return;
  }
  const size_t size = bytes.size();
  bytes.resize(2 * size + 32);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

// A field may be replaced by one at the same path in `donor`, such as another operator's name.
void change(Message& message, const Message& donor, Random& random) {
  const auto field = message.begin() + random() % message.size();
  Message peers;
  std::ranges::copy_if(donor, std::back_inserter(peers),
                       [&](const Field& other) { return other.number == field->number; });
  const Field peer = peers.empty() ? *field : peers[random() % peers.size()];
  Message inner = decode(field->bytes);
  if (!inner.empty() && random() % 8 != 0) {
    change(inner, decode(peer.bytes), random);
    field->bytes = encode(inner);
    return;
  }
  switch (random() % 6) {
    case 0: message.erase(field); break;
    case 1: message.insert(field, peer); break;
    case 2: *field = peer; break;
    default:
      field->integer = edge_value(random);
      if (field->type == pbf_wire_type::length_delimited) change_bytes(field->bytes, random);
  }
}

// Returns 0, and leaves `out` alone, if the input is no message or the outcome is too long.
size_t write_changed(const std::string& input, const std::string& donor, char* out, size_t max_size,
                     Random& random) {
  Message message = decode(input);
  if (message.empty()) return 0;
  // Nearly all of a model is in its largest field, the graph.
  const auto largest =
      std::ranges::max_element(message, {}, [](const Field& field) { return field.bytes.size(); });
  if (random() % 2 == 0) {
    Message alone{*largest};
    change(alone, decode(donor), random);
    message.insert(message.erase(largest), alone.begin(), alone.end());
  } else {
    change(message, decode(donor), random);
  }
  const std::string bytes = encode(message);
  return bytes.size() <= max_size ? bytes.copy(out, max_size) : 0;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  const std::string input(data, size);
  const size_t written =
      random() % 8 == 0 ? 0 : write_changed(input, input, data, max_size, random);
  return written > 0 ? written : LLVMFuzzerMutate(data, size, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char* data, size_t size, const char* donor,
                                            size_t donor_size, char* out, size_t max_size,
                                            unsigned seed) {
  Random random(seed);
  return write_changed({data, size}, {donor, donor_size}, out, max_size, random);
}

}  // namespace trivet::fuzz
