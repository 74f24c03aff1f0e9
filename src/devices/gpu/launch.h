#pragma once

// Describes one launch. The same description gives the arguments, the key of the kernel and, if
// that is new, its declarations, so the three cannot disagree.

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "devices/gpu/kernel_cache.h"
#include "devices/gpu/nest.h"
#include "devices/gpu/source.h"
#include "tensor/operand.h"

namespace trivet::gpu {

// What the kernels of one device share.
struct Context {
  Context(Driver& its_driver, DeviceId its_device);

  const Capabilities& capabilities() const { return driver.capabilities(); }
  Operand empty(IntList sizes, DType dtype) const { return Operand::empty(sizes, dtype, device); }
  // A small call is over before a kernel of its own would repay a thousandth of its compilation,
  // so it takes a general one.
  bool is_small(int64_t elements) const { return elements <= most_small_elements; }

  Driver& driver;
  DeviceId device;
  KernelCache kernels;
  int64_t most_small_elements;
};

// From the operand's lowest element to one past its highest.
int64_t span_of(const Operand& operand);
// Whether an Index of 32 bits serves for it.
bool has_narrow_offsets(const Operand& operand);
// As a compute type has it. A float32 is in the low half.
int64_t bits_of(const Scalar& value, DType type);

// Thrown before the launch.
struct TooManyArguments : std::exception {
  int64_t bytes = 0;
  int64_t addresses = 0;
};

// A string literal, and a number to append to it unless that is negative.
struct Name {
  Name(const char* its_stem, int64_t its_number = -1) : stem(its_stem), number(its_number) {}

  const char* stem;
  int64_t number;
};

// The kernel's body sees each thing that is added under its name. It also sees GROUP_SIZE, and the
// signed type Index, which has 32 bits if every offset and position fits in them.
class Launch {
 public:
  Launch(Context& context, const char* kernel_name);

  // A pointer to the operand's first element, of its type.
  void array(Name name, const Operand& operand);
  // The same as a pointer to bytes, for Source::load and Source::store.
  void bytes(Name name, const Operand& operand);
  // An Index. A constant has a kernel for each of its values.
  void index(Name name, int64_t value, bool is_constant = false);
  void constant(Name name, int64_t value) { index(name, value, /*is_constant=*/true); }
  template <class Enum>
  void option(Name name, Enum value, bool is_constant = false) {
    index(name, static_cast<int64_t>(value), is_constant);
  }
  // A struct with an array `at` of Index.
  void indices(Name name, IntList values);
  // Of a compute type.
  void number(Name name, const Scalar& value, DType type);
  // The type of the dtype's elements.
  void type(Name name, DType dtype);
  // LOCATE(name, position, at) then declares the array `at` of each operand's offset.
  void nest(Name name, const Nest& nest);
  // The thread's `member` of a team of `team_size`, whose threads are `member_stride` apart, and
  // that team's `row`, `piece`, `begin` and `end`. The last teams may have no row: see `has_row`.
  void teams(const Teams& teams);

  // For what else decides the body.
  void distinguish(const void* bytes, size_t size);
  // For offsets that no operand in memory accounts for.
  void reach(int64_t offset) { reach_ = std::max(reach_, offset); }

  using Body = FunctionRef<std::string(Source& source)>;
  void run(int64_t groups, Body body);
  // With one thread for each `position` of the nest, which has the offsets `at`.
  void run_over(const Nest& nest, Body body);

 private:
  enum class Kind : uint8_t { kAddress, kIndex, kConstant, kIndices, kNumber, kType, kNest };
  struct Parameter {
    Name name;
    Kind kind;
    int64_t detail;  // a dtype, a constant's value or a nest's rank
    size_t first;    // of its words
    size_t count;
  };

  void add(Name name, Kind kind, int64_t detail, IntList words);
  std::vector<Argument> take_arguments(bool is_wide);
  std::string write(bool is_wide, Body body) const;

  Context& context_;
  const char* kernel_name_;
  std::string key_;
  std::vector<Parameter> parameters_;
  std::vector<int64_t> words_;
  int64_t reach_ = 0;
  const char* opening_ = "";
};

}  // namespace trivet::gpu
