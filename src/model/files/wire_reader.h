#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace trivet::model {

// Walks the fields of one protobuf message, which it borrows. Anything malformed is an Error.
//
//   for (WireReader field = parent.message(); field.next();) {
//     if (field.number() == kName) name = field.bytes();      // the others are skipped
//   }
class WireReader {
 public:
  WireReader() = default;
  explicit WireReader(std::string_view message) : rest_(message) {}

  bool next();
  uint32_t number() const { return number_; }
  bool holds_bytes() const { return type_ == kBytes; }

  // Each throws if the field is of another wire type.
  int64_t integer() const;  // any of int32, int64, uint64, bool and enum
  float float32() const;
  double float64() const;
  std::string_view bytes() const;
  // Throws beyond 100 levels, so a parser may recurse. A copy of it can be kept and read later.
  WireReader message() const;

  // One occurrence of a repeated field, packed or not.
  void append_to(std::vector<int64_t>& items) const;
  void append_to(std::vector<float>& items) const;
  void append_to(std::vector<double>& items) const;

 private:
  enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  void expect(Type type) const;

  std::string_view rest_;
  std::string_view bytes_;
  uint64_t bits_ = 0;
  uint32_t number_ = 0;
  Type type_ = kVarint;
  uint8_t depth_ = 0;
};

}  // namespace trivet::model
