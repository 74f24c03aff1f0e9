// The layout: the magic, two bytes of version, the header's length (two bytes in version 1, and
// four later), the header, and the elements. The header is a Python literal such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "infer/npy.h"

#include <algorithm>
#include <charconv>

#include "kernel/host.h"
#include "model/files/atomic_file.h"
#include "model/files/file_error.h"
#include "model/files/input_file.h"
#include "ops/copy.h"
#include "ops/view.h"

namespace trivet::infer {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;
constexpr size_t kMostDims = 64;  // NumPy's own limit

std::string code_of(DType dtype) {
  constexpr std::string_view kKinds = "bifc";
  const bool is_unsigned = is_integer(dtype) && !info(dtype).is_signed;
  return fmt::format("{}{}{}", size_of(dtype) == 1 ? '|' : '<',
                     is_unsigned ? 'u' : kKinds[static_cast<size_t>(kind_of(dtype))],
                     size_of(dtype));
}

DType dtype_of(std::string_view code) {
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (code_of(dtype) == code) return dtype;  // float16 comes before bfloat16
  }
  fail(ErrorKind::kValue, "the elements must be bools or little-endian numbers, got {}",
       model::quote(code));
}

std::string_view take(std::string_view& bytes, size_t count) {
  TRIVET_CHECK_VALUE(count <= bytes.size(), "the header is cut short");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

// What follows the key, up to one of the characters in `ends`, without blanks or an opening mark.
std::string_view field(std::string_view header, std::string_view key, std::string_view ends) {
  const std::string label = fmt::format("'{}':", key);
  const size_t found = header.find(label);
  TRIVET_CHECK_VALUE(found != std::string_view::npos, "the header has no '{}'", key);
  header.remove_prefix(
      std::min(header.find_first_not_of(" '(", found + label.size()), header.size()));
  return header.substr(0, header.find_first_of(ends));
}

Shape sizes_in(std::string_view text) {
  Shape sizes;
  for (size_t at = 0; (at = text.find_first_not_of(", ", at)) != std::string_view::npos;) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), size);
    TRIVET_CHECK_VALUE(error == std::errc() && sizes.size() < kMostDims,
                       "the shape must be a short list of integers, got {}", model::quote(text));
    sizes.push_back(size);
    at = end - text.data();
  }
  return sizes;
}

Tensor parse(const model::InputFile& file) {
  std::string_view bytes = file.contents();
  TRIVET_CHECK_VALUE(bytes.starts_with(kMagic),
                     "expected an array that numpy.save wrote, but it is {}",
                     model::identify(bytes).description);
  const char version = take(bytes, kMagic.size() + 2)[kMagic.size()];
  uint32_t length = 0;
  std::ranges::copy(take(bytes, version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  const std::string_view header = take(bytes, length);
  const DType dtype = dtype_of(field(header, "descr", "'"));
  Shape sizes = sizes_in(field(header, "shape", ")"));
  if (field(header, "fortran_order", ",}") != "True") return file.tensor({bytes}, sizes, dtype);
  Shape order = all_dims(std::ssize(sizes));
  std::ranges::reverse(sizes);
  std::ranges::reverse(order);
  return contiguous(permute(file.tensor({bytes}, sizes, dtype), order));
}

}  // namespace

Tensor load_npy(const std::string& path) {
  const model::InputFile file(path);
  return model::while_reading([&] { return path; }, [&] { return parse(file); });
}

void save_npy(const Tensor& tensor, const std::string& path) {
  if (tensor.dtype() == DType::kBFloat16) return save_npy(to_dtype(tensor, DType::kFloat32), path);
  std::string sizes;
  for (const int64_t size : tensor.sizes()) sizes += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}",
                                   code_of(tensor.dtype()), sizes);
  const size_t before = kMagic.size() + 4;
  header.resize(round_up(before + header.size() + 1, kAlignment) - before, ' ');
  header.back() = '\n';

  std::string elements(tensor.numel() * size_of(tensor.dtype()), '\0');
  read_elements(tensor.operand(), elements.data());
  model::AtomicFile file(path);
  file.write(kMagic);
  file.write(
      std::string{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)});
  file.write(header);
  file.write(elements);
  file.commit();
}

}  // namespace trivet::infer
