#include "crash/symbols.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <optional>

namespace trivet::crash {
namespace {

// Reads a file in order, through a buffer of its own.
class Reader {
 public:
  explicit Reader(const char* path) : descriptor_(open(path, O_RDONLY | O_CLOEXEC)) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { close(descriptor_); }

  Reader& at(uint64_t offset) {
    lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET);
    next_ = end_ = 0;
    return *this;
  }

  template <class Record>
  bool read(Record& record) {
    auto* bytes = reinterpret_cast<char*>(&record);
    for (size_t i = 0; i < sizeof record; ++i) {
      if (next_ >= end_) {
        next_ = 0;
        end_ = ::read(descriptor_, buffer_.data(), buffer_.size());
        if (end_ <= 0) return false;
      }
      bytes[i] = buffer_[next_++];
    }
    return true;
  }

  // Up to `stop`, cut to the size of `text`. Empty at the end of the file.
  template <size_t kSize>
  std::string_view read_until(char stop, std::array<char, kSize>& text) {
    size_t size = 0;
    for (char letter = 0; read(letter) && letter != stop;) {
      if (size < kSize) text[size++] = letter;
    }
    return {text.data(), size};
  }

  // The first of the `count` records at `offset` that `is_wanted` takes.
  template <class Record, class Test>
  std::optional<Record> find(uint64_t offset, uint64_t count, const Test& is_wanted) {
    at(offset);
    for (Record record{}; count > 0 && read(record); --count) {
      if (is_wanted(record)) return record;
    }
    return std::nullopt;
  }

 private:
  int descriptor_;
  std::array<char, 8192> buffer_{};
  ssize_t next_ = 0;
  ssize_t end_ = 0;
};

// Removes the number that `text` starts with.
uint64_t take_number(std::string_view& text, int base) {
  uint64_t number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number, base).ptr;
  text.remove_prefix(end - text.data());
  return number;
}

void skip_past(std::string_view& text, char separator) {
  text.remove_prefix(std::min(text.find(separator), text.size() - 1) + 1);
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// A C++ function's scopes and name, as far as its first template arguments. The full demangler
// allocates, and the rest is seldom needed to tell where a frame is.
void print_name(Writer& out, const std::string_view symbol) {
  std::string_view rest = symbol;
  int parts = 0;
  if (take_prefix(rest, "_Z")) {
    rest.remove_prefix(std::min(rest.find_first_not_of('Z'), rest.size()));  // of a lambda
    const bool is_nested = take_prefix(rest, "N");
    take_prefix(rest, "K");
    if (take_prefix(rest, "St")) out << "std::";
    while (parts == 0 || is_nested) {
      take_prefix(rest, "L");
      const size_t size = std::min<size_t>(take_number(rest, 10), rest.size());
      if (size == 0) break;
      const std::string_view part(rest.begin(), rest.begin() + size);
      rest.remove_prefix(size);
      if (!part.starts_with("_GLOBAL__N")) out << (parts++ > 0 ? "::" : "") << part;
    }
  }
  if (parts == 0) out << symbol;
}

std::optional<Elf64_Sym> find_function(Reader& file, const Elf64_Shdr& table, uint64_t address) {
  const uint64_t count = table.sh_size / sizeof(Elf64_Sym);
  return file.find<Elf64_Sym>(table.sh_offset, count, [&](const Elf64_Sym& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
           address - symbol.st_value < symbol.st_size;
  });
}

void print_function(Writer& out, Reader& file, const Elf64_Ehdr& header, uint64_t address) {
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {  // a stripped file has only the second
    const auto table = file.find<Elf64_Shdr>(
        header.e_shoff, header.e_shnum, [&](const Elf64_Shdr& one) { return one.sh_type == type; });
    const auto function = table ? find_function(file, *table, address) : std::nullopt;
    Elf64_Shdr names{};
    if (function && file.at(header.e_shoff + table->sh_link * sizeof names).read(names)) {
      std::array<char, 256> name{};
      print_name(out << " ", file.at(names.sh_offset + function->st_name).read_until('\0', name));
      return;
    }
  }
}

}  // namespace

CodeLocation::CodeLocation(uintptr_t address) : address_(address) {
  Reader maps("/proc/self/maps");
  std::array<char, sizeof path_> buffer{};
  // Each line is "start-end permissions offset device inode path".
  for (std::string_view line; !(line = maps.read_until('\n', buffer)).empty();) {
    const uint64_t start = take_number(line, 16);
    skip_past(line, '-');
    if (address < start || address >= take_number(line, 16)) continue;
    skip_past(line, ' ');
    skip_past(line, ' ');
    offset_in_file_ = address - start + take_number(line, 16);
    line.remove_prefix(std::min(line.find('/'), line.size()));
    std::ranges::copy(line, path_.begin());
    return;
  }
}

void CodeLocation::print(Writer& out) const {
  std::string_view name = path();
  if (name.empty()) {
    out << Hex{address_};
    return;
  }
  name.remove_prefix(name.rfind('/') + 1);

  Reader file(path_.data());
  Elf64_Ehdr header{};
  const bool is_elf = file.read(header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
                      std::equal(header.e_ident, header.e_ident + SELFMAG, ELFMAG);
  const auto segment = file.find<Elf64_Phdr>(
      header.e_phoff, is_elf ? header.e_phnum : 0, [&](const Elf64_Phdr& one) {
        return one.p_type == PT_LOAD && offset_in_file_ - one.p_offset < one.p_filesz;
      });
  const uint64_t address = offset_in_file_ + (segment ? segment->p_vaddr - segment->p_offset : 0);
  out << name << "+" << Hex{address};
  if (segment) print_function(out, file, header, address);
}

}  // namespace trivet::crash
