#ifndef TERCET_BACKENDS_CPU_TESTING_FAKEPROGRAM_H
#define TERCET_BACKENDS_CPU_TESTING_FAKEPROGRAM_H

#include "backends/cpu/testing/Trampolines.h"
#include "runtime/testing/Files.h"

#include <initializer_list>
#include <string>

namespace tercet::fake {

/// The host table of one call, with less to type.
struct Host {
  const abi::HostTable &table;
  abi::Call *call;
  abi::Failure &failure;

  abi::Buffer *input(int64_t index) const { return table.input(call, index); }
  int64_t getLength(int64_t index) const {
    return table.inputSize(call, index, 0);
  }
  /// Of 32-bit elements.
  abi::Buffer *allocate(std::initializer_list<int64_t> sizes) const {
    return table.allocate(call, "node 'n'", 32, std::ssize(sizes),
                          sizes.begin());
  }
  bool launch(const Kernel &kernel,
              std::initializer_list<abi::Buffer *> buffers) const;
  bool output(int64_t index, abi::Buffer *buffer, int64_t length) const {
    return table.output(call, index, buffer, &length);
  }
  /// Adds 1 to each i32 of `buffer`, in place if that is allowed.
  abi::Buffer *increment(abi::Buffer *buffer, int64_t length) const;
};

/// An `i32[dimension]`.
artifact::Parameter makeVector(std::string name, std::string dimension = "",
                               std::optional<int64_t> donatedTo = {});

/// An artifact that runs `body`, and works only while this object lives.
class FakeProgram {
public:
  FakeProgram(std::vector<artifact::Parameter> inputs, size_t outputCount,
              std::function<bool(const Host &)> body);
  FakeProgram(const FakeProgram &) = delete;

  /// Returns the path of a new file.
  std::string write() const;

  /// Its outputs are vectors, and constant slot 1 holds the i32s 7 and 8.
  artifact::Contents contents;

private:
  Main main;
};

} // namespace tercet::fake

#endif // TERCET_BACKENDS_CPU_TESTING_FAKEPROGRAM_H
