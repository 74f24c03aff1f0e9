// The file is a stream of records, each {name, {sizes, type, bytes}}, and then perhaps a trailer:
// "crc_num" and the CRC-32 of all that came before it, as ten big-endian bytes.

#include "model/checkpoint/checkpoint.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "model/files/atomic_file.h"
#include "model/files/file_error.h"
#include "model/files/wire_reader.h"
#include "model/files/wire_writer.h"
#include "ops/copy.h"
#include "ops/view.h"

namespace trivet::model {
namespace {

constexpr uint32_t kRecordField = 1;
enum RecordField : uint32_t { kName = 1, kTensor = 2, kHashTable = 3 };
enum TensorField : uint32_t { kSizes = 1, kType = 2, kContent = 3 };

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kTypeNames{
    "Bool",  "UInt8",   "UInt16",   "UInt32",  "UInt64",  "Int8",      "Int16",     "Int32",
    "Int64", "Float16", "BFloat16", "Float32", "Float64", "Complex64", "Complex128"};
constexpr std::string_view kTextType = "str";

constexpr std::string_view kTrailerMark = "crc_num";
constexpr size_t kTrailerSize = kTrailerMark.size() + 10;

uint32_t continue_crc(uint32_t crc, std::string_view bytes) {
  if (bytes.empty()) return crc;  // zlib restarts at a null pointer
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string trailer_for(uint32_t crc) {
  std::string trailer(kTrailerMark);
  trailer.resize(kTrailerSize);
  for (size_t i = 0; i < sizeof(crc); ++i) {
    trailer[kTrailerSize - 1 - i] = static_cast<char>(crc >> (8 * i));
  }
  return trailer;
}

// Leaves only the records in `contents`.
Checksum take_trailer(std::string_view& contents) {
  if (contents.size() < kTrailerSize) return Checksum::kAbsent;
  const std::string_view trailer = contents.substr(contents.size() - kTrailerSize);
  if (!trailer.starts_with(kTrailerMark)) return Checksum::kAbsent;
  contents.remove_suffix(kTrailerSize);
  return trailer == trailer_for(continue_crc(0, contents)) ? Checksum::kRight : Checksum::kWrong;
}

// One record, or the adjacent records of one name, which all repeat the sizes and the type.
struct Record {
  std::string_view name;
  std::string_view type;
  std::vector<int64_t> sizes;
  std::vector<std::string_view> slices;
  int64_t bytes = 0;
};

Record parse_record(WireReader field) {
  Record record;
  WireReader tensor;
  while (field.next()) {
    if (field.number() == kName) record.name = field.bytes();
    if (field.number() == kTensor) tensor = field.message();
    TRIVET_CHECK_IMPLEMENTED(field.number() != kHashTable,
                             "{} is a hash table (a MapParameter), which Trivet does not read",
                             quote(record.name));
  }
  std::string_view content;
  while (tensor.next()) {
    if (tensor.number() == kSizes) tensor.append_to(record.sizes);
    if (tensor.number() == kType && tensor.holds_bytes()) record.type = tensor.bytes();
    if (tensor.number() == kContent) content = tensor.bytes();
  }
  TRIVET_CHECK(!record.type.empty(),
               "{} holds no tensor: the file is damaged, or it is a parallel strategy",
               quote(record.name));
  record.slices = {content};
  record.bytes = std::ssize(content);
  return record;
}

// NumPy's fixed-width text: UTF-32, padded with zeros.
std::u32string read_text(const Record& record) {
  std::string bytes;
  for (const std::string_view slice : record.slices) bytes += slice;
  std::u32string text(bytes.size() / sizeof(char32_t), 0);
  std::memcpy(text.data(), bytes.data(), text.size() * sizeof(char32_t));
  TRIVET_CHECK(bytes.size() % sizeof(char32_t) == 0 && std::ranges::all_of(text, is_character),
               "its text is damaged");
  text.erase(text.find_last_not_of(char32_t{0}) + 1);
  return text;
}

Tensor read_tensor(const InputFile& file, const Record& record, DeviceId device) {
  const auto type = std::ranges::find(kTypeNames, record.type);
  TRIVET_CHECK_IMPLEMENTED(type != kTypeNames.end(), "Trivet has no dtype {}", quote(record.type));
  const auto dtype = static_cast<DType>(type - kTypeNames.begin());
  // Up to MindSpore 2.2, a scalar had the sizes [0], and bfloat16 was stored as float32.
  const bool is_old_scalar = record.sizes == std::vector<int64_t>{0} && record.bytes > 0;
  const IntList sizes = is_old_scalar ? IntList() : IntList(record.sizes);
  const int64_t bytes = checked_byte_count(sizes, dtype);
  const bool is_widened = dtype == DType::kBFloat16 && record.bytes - bytes == bytes;
  if (device.is_meta() && (record.bytes == bytes || is_widened)) {
    return Tensor::empty(sizes, dtype, kMeta);
  }
  return to(file.tensor(record.slices, sizes, is_widened ? DType::kFloat32 : dtype), device, dtype);
}

CheckpointEntry read_entry(const InputFile& file, const Record& record, DeviceId device) {
  const std::string name(record.name);
  const auto read = [&]() -> CheckpointEntry {
    if (record.type == kTextType) return {name, read_text(record)};
    return {name, read_tensor(file, record, device)};
  };
  return while_reading([&] { return quote(name); }, read);
}

WireWriter record_of(std::string_view name, const WireWriter& tensor) {
  return WireWriter().message(kRecordField,
                              WireWriter().bytes(kName, name).message(kTensor, tensor));
}

void write_text(std::string_view name, std::u32string text, ByteSink sink) {
  if (text.empty()) text.push_back(0);
  const std::string_view bytes(reinterpret_cast<const char*>(text.data()),
                               text.size() * sizeof(char32_t));
  record_of(name, WireWriter().integer(kSizes, 0).bytes(kType, kTextType).bytes(kContent, bytes))
      .write_to(sink);
}

void write_slices(std::string_view name, const Tensor& tensor, int64_t slice_bytes, ByteSink sink) {
  TRIVET_CHECK(!tensor.device().is_meta(), "{} is on the meta device, and has no values to save",
               quote(name));
  const auto write = [&](const Tensor& slice) {
    WireWriter fields;
    fields.integers(kSizes, tensor.sizes())
        .bytes(kType, kTypeNames[static_cast<size_t>(tensor.dtype())])
        .elements(kContent, slice);
    record_of(name, fields).write_to(sink);
  };
  const int64_t step = std::max<int64_t>(slice_bytes / size_of(tensor.dtype()), 1);
  if (tensor.numel() <= step) return write(tensor);
  const Tensor flat = reshape(detach(tensor), {tensor.numel()});
  for (int64_t start = 0; start < flat.numel(); start += step) {
    write(narrow(flat, 0, start, std::min(step, flat.numel() - start)));
  }
}

}  // namespace

Checkpoint read_checkpoint(const InputFile& file, FunctionRef<bool(std::string_view)> wanted,
                           DeviceId device) {
  Checkpoint checkpoint;
  file.parse_as(FileFormat::kCheckpoint, [&] {
    std::string_view contents = file.contents();
    checkpoint.checksum = take_trailer(contents);
    // The whole file is checked before any tensor is read.
    std::vector<Record> records;
    std::set<std::string_view> names;
    for (WireReader field(contents); field.next();) {
      TRIVET_CHECK(field.number() == kRecordField,
                   "the file is damaged, or it is a parallel strategy: it has a field {}",
                   field.number());
      Record record = parse_record(field.message());
      if (names.insert(record.name).second) {
        records.push_back(std::move(record));
        continue;
      }
      Record& last = records.back();
      TRIVET_CHECK(
          last.name == record.name && last.sizes == record.sizes && last.type == record.type,
          "it holds {} twice", quote(record.name));
      last.slices.push_back(record.slices.front());
      last.bytes += record.bytes;
    }
    for (const Record& record : records) {
      if (wanted(checked_text(record.name))) {
        checkpoint.entries.push_back(read_entry(file, record, device));
      }
    }
  });
  return checkpoint;
}

void write_checkpoint(List<CheckpointEntry> entries, const std::string& path,
                      CheckpointOptions options) {
  TRIVET_CHECK_VALUE(!entries.empty(), "a checkpoint must hold at least one value");
  AtomicFile file(path);
  uint32_t crc = 0;
  const auto sink = [&](std::string_view bytes) {
    if (options.checksum) crc = continue_crc(crc, bytes);
    file.write(bytes);
  };
  std::set<std::string_view> names;
  for (const auto& [name, value] : entries) {
    TRIVET_CHECK_VALUE(names.insert(name).second, "a checkpoint cannot hold {} twice", quote(name));
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      write_slices(name, *tensor, options.slice_bytes, sink);
    } else {
      write_text(name, std::get<std::u32string>(value), sink);
    }
  }
  if (options.checksum) file.write(trailer_for(crc));
  file.commit();
}

}  // namespace trivet::model
