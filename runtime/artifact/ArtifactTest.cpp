#include "runtime/artifact/Layout.h"
#include "runtime/artifact/Metadata_generated.h"
#include "runtime/artifact/Reader.h"
#include "runtime/artifact/Writer.h"
#include "runtime/testing/Expect.h"
#include "runtime/testing/Files.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sys/resource.h>
#include <sys/stat.h>
#include <xxhash.h>

namespace tercet::artifact {
namespace {

namespace fs = std::filesystem;
using fake::makeBlob;
using fake::makeTemporaryPath;
using fake::readFile;

Contents makeContents() {
  return {.inputs = {{"x", "f32", {{{}, "batch"}, {0, ""}}, 0}},
          .outputs = {{"y", "bool", {}}},
          .hostProgram = std::string("ho\0st", 5),
          .kernelNames = {"first", "second"},
          .executables =
              {{"cpu", {"avx2", "fma"}, "code", {2, 0}, {"tiled", "general"}}},
          .blobs = {makeBlob("abc"), makeBlob(""), makeBlob("defg")},
          .sites = {{1, {"a", "b"}}, {0, {}}, {1, {"c"}}},
          .work = {{1, 2, 0.5, {0, 3}}}};
}

std::string encode(const Contents &contents) {
  std::string path = makeTemporaryPath();
  EXPECT_OK(write(contents, path));
  return readFile(path);
}

absl::StatusOr<MappedArtifact> decode(const std::string &bytes) {
  std::string path = makeTemporaryPath();
  std::ofstream(path) << bytes;
  return read(path);
}

TEST(Artifact, ReadsWhatWasWritten) {
  auto artifact = decode(encode(makeContents()));
  ASSERT_OK(artifact);
  Contents again = artifact->contents;
  EXPECT_EQ(again.inputs[0].shape[0].size, std::nullopt);
  EXPECT_EQ(again.inputs[0].shape[1].size, 0);
  EXPECT_EQ(again.inputs[0].donatedTo, 0);
  EXPECT_EQ(again.outputs[0].donatedTo, std::nullopt);
  for (std::span<const char> weight : artifact->weights) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(weight.data()) % 64, 0U);
    again.blobs.push_back(makeBlob({weight.begin(), weight.end()}));
  }
  EXPECT_EQ(encode(again), encode(makeContents()));
}

TEST(Artifact, RefusesASiteWithoutAKernel) {
  Contents contents = makeContents();
  contents.sites[2].kernel = 2;
  EXPECT_ERROR(decode(encode(contents)), "a kernel that it lacks");
}

TEST(Artifact, NoticesAChangeToAnyByte) {
  std::string bytes = encode(makeContents());
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 0x10;
    bool isVersion = i / 8 == offsetof(Header, version) / 8;
    EXPECT_ERROR(decode(changed), isVersion ? "newer format" : "corrupt") << i;
  }
}

TEST(Artifact, NoticesAnyOtherLength) {
  std::string bytes = encode(makeContents());
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_ERROR(decode(bytes.substr(0, size)), "truncated") << size;
  EXPECT_ERROR(decode(bytes + '\0'), "corrupt");
}

TEST(Artifact, RefusesIndicesOutOfRange) {
  Contents contents = makeContents();
  contents.executables[0].constants = {3};
  EXPECT_ERROR(decode(encode(contents)), "that it lacks");
  contents = makeContents();
  contents.inputs[0].donatedTo = -1;
  EXPECT_ERROR(decode(encode(contents)), "that it lacks");
}

TEST(Artifact, RefusesAMisalignedListOfWeights) {
  std::string bytes = encode(makeContents());
  auto *metadata =
      flatbuffers::GetMutableRoot<flatbuffers::Table>(&bytes[sizeof(Header)]);
  // The first weight's size, 3, becomes the length of the list.
  *metadata->GetAddressOf(schema::Metadata::VT_BLOBS) += 12;
  size_t end = bytes.size() - sizeof(Checksum);
  Checksum sum = XXH3_64bits(bytes.data(), end);
  std::memcpy(&bytes[end], &sum, sizeof(sum));
  EXPECT_ERROR(decode(bytes), "its metadata is not valid");
}

TEST(Artifact, RefusesWhatIsNotARegularFile) {
  std::string pipe = makeTemporaryPath();
  EXPECT_ERROR(read(pipe), "No such file");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_ERROR(read(pipe), "not a regular file");
  EXPECT_ERROR(write(makeContents(), pipe), "not a regular file");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST(Artifact, WritesThroughASymbolicLink) {
  std::string target = makeTemporaryPath(), link = makeTemporaryPath();
  std::ofstream(target) << "old";
  fs::create_symlink(target, link);
  ASSERT_OK(write(makeContents(), link));
  EXPECT_OK(read(target));
}

TEST(Artifact, FailedWriteLeavesOnlyTheOldFile) {
  fs::path directory = makeTemporaryPath();
  fs::create_directory(directory);
  std::ofstream(directory / "a.tct") << "old";

  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  rlimit small{100, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  absl::Status status = write(makeContents(), directory / "a.tct");
  setrlimit(RLIMIT_FSIZE, &usual);

  EXPECT_ERROR(status, "File too large");
  EXPECT_EQ(readFile(directory / "a.tct"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory), {}), 1);
}

int64_t getResidentBytes() {
  int64_t total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * 4096;
}

TEST(Artifact, IsUnaffectedByWritesToItsFile) {
  Contents contents = makeContents();
  contents.blobs.push_back(makeBlob("last"));
  std::string path = makeTemporaryPath();
  ASSERT_OK(write(contents, path));
  auto artifact = read(path);
  ASSERT_OK(artifact);
  for (size_t size : {artifact->file.getBytes().size(), size_t{0}}) {
    std::ofstream(path) << std::string(size, 'x');
    EXPECT_EQ(std::string_view(artifact->weights.back().data(), 4), "last");
  }
}

TEST(Artifact, MapsMoreThanTwoGibibytesWithoutLoadingThem) {
  Contents contents = makeContents();
  contents.blobs.resize(contents.blobs.size() + 33,
                        {uint64_t{64} << 20, [](std::span<char>) {}});
  contents.blobs.push_back(makeBlob("last"));
  std::string path = makeTemporaryPath();
  ASSERT_OK(write(contents, path));
  int64_t before = getResidentBytes();
  auto artifact = read(path, Loading::Map);
  fs::remove(path);
  ASSERT_OK(artifact);
  EXPECT_LT(getResidentBytes() - before, 32 << 20);
  EXPECT_GT(artifact->file.getBytes().size(), size_t{1} << 31);
  EXPECT_EQ(std::string_view(artifact->weights.back().data(), 4), "last");
}

} // namespace
} // namespace tercet::artifact
