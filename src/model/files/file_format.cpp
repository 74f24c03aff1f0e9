#include "model/files/file_format.h"

#include <algorithm>

namespace trivet::model {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  FileIdentity identity;
};

constexpr const char* kEncrypted = "encrypted by MindSpore, which Trivet cannot undo";
constexpr Signature kSignatures[] = {
    {"PK\x03\x04", {FileFormat::kPyTorch, "a zip archive, such as torch.save writes"}},
    {"\x80\x02\x8a\x0a", {FileFormat::kPyTorch, "a file of torch.save in its old format"}},
    {"\x80\x04\x95", {FileFormat::kPyTorch, "a Python pickle"}},
    {"\x80\x05\x95", {FileFormat::kPyTorch, "a Python pickle"}},
    {"\xd8\x5e\x3a\x7f", {FileFormat::kOther, kEncrypted}},
    {"\xd9\x5e\x3a\x7f", {FileFormat::kOther, kEncrypted}},
    {"\xda\x5e\x3a\x7f", {FileFormat::kOther, kEncrypted}},
    {"\x93NUMPY", {FileFormat::kOther, "a NumPy array"}},
    {"\x89HDF", {FileFormat::kOther, "an HDF5 file"}},
    {"\x1f\x8b\x08", {FileFormat::kOther, "compressed with gzip"}},
    {"GGUF", {FileFormat::kOther, "a GGUF file"}},
    {"\0\0\0\0\0\0\0\0"sv, {FileFormat::kOther, "zeroed at its start, as by a failed copy"}},
    {"version https://git-lfs",
     {FileFormat::kOther, "a Git LFS pointer; `git lfs pull` fetches the real file"}},
};

bool is_text(std::string_view head) {
  return std::ranges::all_of(
      head, [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; });
}

// A JSON object, after its length in eight bytes.
bool is_safetensors(std::string_view head) {
  return head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv;
}

// Protobuf has no signature, but each of these formats writes its field 1 first.
FileFormat protobuf_format(std::string_view head) {
  constexpr char kNumberField = 0x08;
  constexpr char kBytesField = 0x0a;
  if (head[0] == kNumberField) return FileFormat::kOnnx;
  if (head[0] != kBytesField) return FileFormat::kOther;
  size_t length_end = 1;
  while (length_end < head.size() && (head[length_end] & 0x80) != 0) ++length_end;
  const std::string_view value = head.substr(std::min(length_end + 1, head.size()));
  const bool is_version = value.size() > 1 && value[0] >= '0' && value[0] <= '9' && value[1] == '.';
  if (is_version) return FileFormat::kMindIr;
  return value.empty() || value[0] == kBytesField ? FileFormat::kCheckpoint : FileFormat::kOther;
}

}  // namespace

FileIdentity identify(std::string_view contents) {
  const std::string_view head = contents.substr(0, 64);
  if (head.empty()) return {FileFormat::kOther, "empty"};
  if (is_safetensors(head)) return {FileFormat::kSafetensors, describe(FileFormat::kSafetensors)};
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return signature.identity;
  }
  if (head.size() > 2 && is_text(head)) {
    const bool is_markup = head.substr(0, 8).find('<') != std::string_view::npos;
    return {FileFormat::kOther, is_markup ? "a web page" : "text"};
  }
  const FileFormat format = protobuf_format(head);
  return {format, describe(format)};
}

const char* describe(FileFormat format) {
  switch (format) {
    case FileFormat::kCheckpoint: return "a MindSpore checkpoint";
    case FileFormat::kMindIr: return "a MindIR model";
    case FileFormat::kOnnx: return "an ONNX model";
    case FileFormat::kPyTorch: return "a PyTorch file";
    case FileFormat::kSafetensors: return "a safetensors file";
    default: return "in no format that Trivet knows";
  }
}

}  // namespace trivet::model
