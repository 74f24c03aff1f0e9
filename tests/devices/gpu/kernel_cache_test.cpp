#include "devices/gpu/kernel_cache.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <thread>
#include <vector>

#include "devices/gpu/kernel_folder.h"

namespace trivet::gpu {
namespace {

namespace fs = std::filesystem;

// It counts its work. A binary is its source.
struct CountingDriver final : Driver {
  struct LoadedKernel final : Kernel {
    explicit LoadedKernel(size_t& count) : loaded(count) { ++loaded; }
    ~LoadedKernel() override { --loaded; }
    void launch(int64_t /*groups*/, std::span<const Argument> /*arguments*/) override {}

    size_t& loaded;
  };

  const Capabilities& capabilities() const override { return its_capabilities; }
  std::unique_ptr<Kernel> compile(const std::string& source, std::string& binary) override {
    ++compilations;
    if (gives_binaries) binary = source;
    return std::make_unique<LoadedKernel>(loaded);
  }
  std::unique_ptr<Kernel> load(const std::string& /*binary*/) override {
    return takes_binaries ? std::make_unique<LoadedKernel>(loaded) : nullptr;
  }
  bool has_gemm(DType /*dtype*/) override { return false; }
  void gemm(const Gemm& /*product*/) override {}

  Capabilities its_capabilities{Dialect::kOpenCl, "version 1"};
  bool gives_binaries = true;
  bool takes_binaries = true;
  size_t compilations = 0;
  size_t loaded = 0;
};

void use(KernelCache& cache, const std::string& body) {
  cache.find(body, [&] { return body; });
}

class KernelCacheTest : public testing::Test {
 protected:
  KernelCacheTest() {
    std::string root = testing::TempDir() + "kernels.XXXXXX";
    setenv("TRIVET_CACHE_DIR", mkdtemp(root.data()), 1);
    fs::create_directory(folder = fs::path(root) / "kernels");
  }
  ~KernelCacheTest() override {
    unsetenv("TRIVET_CACHE_DIR");
    fs::remove_all(folder.parent_path());
  }

  // It is sparse, and so takes no room.
  void add_file(const std::string& name, int64_t bytes, int hours_old) const {
    std::ofstream(folder / name).close();
    fs::resize_file(folder / name, bytes);
    age(folder / name, hours_old);
  }
  static void age(const fs::path& path, int hours) {
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(hours));
  }

  fs::path folder;
  CountingDriver driver;
};

TEST_F(KernelCacheTest, MemoryIsBoundedAndKeepsWhatIsInUse) {
  driver.gives_binaries = false;
  KernelCache cache(driver);
  const size_t count = 3 * KernelCache::kMostKernels;
  for (size_t i = 0; i < count; ++i) {
    use(cache, "in every step");
    use(cache, std::to_string(i));
    ASSERT_LE(driver.loaded, KernelCache::kMostKernels);
  }
  EXPECT_EQ(driver.compilations, count + 1);
  use(cache, "0");
  EXPECT_EQ(driver.compilations, count + 2);
}

TEST_F(KernelCacheTest, ABinaryServesOnlyTheCompilerThatMadeItAndStillTakesIt) {
  const auto compilations_of_a_new_process = [&] {
    driver.compilations = 0;
    KernelCache cache(driver);
    use(cache, "kernel");
    return driver.compilations;
  };
  EXPECT_EQ(compilations_of_a_new_process(), 1U);
  EXPECT_EQ(compilations_of_a_new_process(), 0U);
  driver.its_capabilities.compiler = "version 2";
  EXPECT_EQ(compilations_of_a_new_process(), 1U);
  driver.takes_binaries = false;
  EXPECT_EQ(compilations_of_a_new_process(), 1U);
}

TEST_F(KernelCacheTest, TheFolderLosesItsLeastRecentlyUsedFilesAndNoneOfAnyoneElse) {
  KernelFolder().write("oldest", "but in use");
  age(fs::directory_iterator(folder)->path(), 9);
  add_file("000000000000000a", KernelFolder::kMostBytes / 2, 1);
  add_file("000000000000000b", KernelFolder::kMostBytes / 2, 2);
  add_file("000000000000000c.Draft1", 10, 3);
  add_file("notes.txt", KernelFolder::kMostBytes, 4);

  KernelFolder kernels;
  EXPECT_EQ(kernels.read("oldest"), "but in use");
  kernels.write("newest", "binary");
  EXPECT_EQ(kernels.read("oldest"), "but in use");
  EXPECT_EQ(kernels.read("newest"), "binary");
  EXPECT_TRUE(fs::exists(folder / "000000000000000a"));
  EXPECT_FALSE(fs::exists(folder / "000000000000000b"));
  EXPECT_FALSE(fs::exists(folder / "000000000000000c.Draft1"));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(KernelCacheTest, ABinaryIsWholeOrAbsentWhileOthersWriteAndTrim) {
  // It seems newer than any other, so every trim removes all the rest.
  add_file("000000000000000a", KernelFolder::kMostBytes, -1);
  const std::string binary(10'000, 'x');
  std::vector<std::jthread> users;
  users.reserve(4);
  for (int user = 0; user < 4; ++user) {
    users.emplace_back([&] {
      for (int i = 0; i < 50; ++i) {
        KernelFolder kernels;
        kernels.write(std::to_string(i % 3), binary);
        const std::string found = kernels.read(std::to_string((i + 1) % 3));
        EXPECT_TRUE(found.empty() || found == binary);
      }
    });
  }
  users.clear();
  KernelFolder().write("last", binary);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

}  // namespace
}  // namespace trivet::gpu
