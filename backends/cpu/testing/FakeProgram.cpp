#include "backends/cpu/testing/FakeProgram.h"

#include "runtime/artifact/Writer.h"

#include <bit>
#include <stdexcept>

namespace tercet::fake {

bool Host::launch(const Kernel &kernel,
                  std::initializer_list<abi::Buffer *> buffers) const {
  auto address = std::bit_cast<int64_t>(&kernel);
  return table.launch(call, 0, std::ssize(buffers), buffers.begin(), 1,
                      &address);
}

abi::Buffer *Host::increment(abi::Buffer *buffer, int64_t length) const {
  Kernel kernel{length, [](const Task &task) {
                  ++static_cast<int32_t *>(task.buffers[0])[task.index];
                  return true;
                }};
  buffer = table.makeWritable(call, buffer);
  return buffer && launch(kernel, {buffer}) ? buffer : nullptr;
}

artifact::Parameter makeVector(std::string name, std::string dimension,
                               std::optional<int64_t> donatedTo) {
  return {std::move(name), "i32", {{{}, std::move(dimension)}}, donatedTo};
}

template <typename T>
static artifact::Blob makeBlobOf(const T &value) {
  return makeBlob({reinterpret_cast<const char *>(&value), sizeof(value)});
}

FakeProgram::FakeProgram(std::vector<artifact::Parameter> inputs,
                         size_t outputCount,
                         std::function<bool(const Host &)> body)
    : main([body = std::move(body)](const abi::HostTable &table,
                                    abi::Call *call, abi::Failure &failure) {
        return body({table, call, failure});
      }) {
  std::string code = readFile("backends/cpu/testing/trampolines.so");
  contents = {.inputs = std::move(inputs),
              .outputs = std::vector(outputCount, makeVector("result")),
              .hostProgram = code,
              .kernelNames = {"kernel"},
              .executables = {{"cpu", {}, code, {0, 1}}},
              .blobs = {makeBlobOf(std::bit_cast<intptr_t>(&main)),
                        makeBlobOf(std::array{7, 8})}};
}

std::string FakeProgram::write() const {
  std::string path = makeTemporaryPath();
  if (absl::Status status = artifact::write(contents, path); !status.ok())
    throw std::runtime_error(status.ToString());
  return path;
}

} // namespace tercet::fake
