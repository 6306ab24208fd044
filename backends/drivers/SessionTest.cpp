#include "runtime/Session.h"

#include "backends/cpu/testing/FakeProgram.h"
#include "backends/drivers/Drivers.h"
#include "runtime/testing/Expect.h"

#include "absl/status/status_macros.h"

#include <bit>
#include <set>
#include <thread>

namespace tercet {
namespace {

using fake::FakeProgram;
using fake::Host;
using fake::makeVector;
using testing::ElementsAre;
using Values = std::vector<int32_t>;

absl::StatusOr<std::unique_ptr<Session>> open(const FakeProgram &fake,
                                              const char *list = "cpu") {
  ABSL_ASSIGN_OR_RETURN(auto program, Program::load(fake.write()));
  ABSL_ASSIGN_OR_RETURN(auto devices, findDevices(list, getDrivers()));
  return Session::create(program, devices, {.threads = 3});
}

absl::Status call(const FakeProgram &fake, std::vector<Tensor *> inputs,
                  std::vector<Tensor *> outputs) {
  ABSL_ASSIGN_OR_RETURN(auto session, open(fake));
  return session->call(inputs, outputs);
}

Tensor borrow(void *data, std::vector<int64_t> shape,
              std::string_view typeName = "i32") {
  const ElementType &type = *findElementType(typeName);
  return *Tensor::borrow(type, shape, data, *countBytes(type.bits, shape));
}

Tensor borrow(Values &values) {
  return borrow(values.data(), {std::ssize(values)});
}

Values read(const Tensor &tensor) {
  Values values(tensor.getContents().size / sizeof(int32_t));
  EXPECT_OK(tensor.copyToHost(values.data()));
  return values;
}

bool incrementFirst(const Host &host) {
  abi::Buffer *result = host.increment(host.input(0), host.getLength(0));
  return result && host.output(0, result, host.getLength(0));
}

TEST(Session, LeavesInputsAsTheyAre) {
  Values values{1, 2, 3};
  Tensor x = borrow(values), y;
  ASSERT_OK(call({{makeVector("x")}, 1, incrementFirst}, {&x}, {&y}));
  EXPECT_THAT(read(y), ElementsAre(2, 3, 4));
  EXPECT_THAT(read(x), ElementsAre(1, 2, 3));
}

TEST(Session, TakesEmptyTensors) {
  Tensor x = borrow(nullptr, {0}), y;
  ASSERT_OK(call({{makeVector("x")}, 1, incrementFirst}, {&x}, {&y}));
  EXPECT_THAT(y.getShape(), ElementsAre(0));
}

TEST(Session, AlignsACallersBuffer) {
  alignas(4) char bytes[9] = {0, 5, 0, 0, 0, 6};
  FakeProgram fake({makeVector("x")}, 1, [](const Host &host) {
    fake::Kernel check{1, [](const fake::Task &task) {
                         return std::bit_cast<intptr_t>(task.buffers[0]) % 4 ==
                                0;
                       }};
    return host.launch(check, {host.input(0)}) &&
           host.output(0, host.input(0), 2);
  });
  Tensor x = borrow(bytes + 1, {2}), y;
  ASSERT_OK(call(fake, {&x}, {&y}));
  EXPECT_THAT(read(y), ElementsAre(5, 6));
}

TEST(Session, GivesEachOutputItsOwnMemory) {
  FakeProgram fake({makeVector("x")}, 4, [](const Host &host) {
    abi::Buffer *twice = host.increment(host.table.constant(host.call, 1), 2);
    host.table.retain(host.call, twice);
    return host.output(0, host.input(0), 1) &&
           host.output(1, host.table.constant(host.call, 1), 2) &&
           host.output(2, twice, 2) && host.output(3, twice, 2);
  });
  Values values{1};
  Tensor x = borrow(values), a, b, c, d;
  // The session and its file are gone by the time that the outputs are read.
  ASSERT_OK(call(fake, {&x}, {&a, &b, &c, &d}));
  values[0] = 0;
  EXPECT_THAT(read(a), ElementsAre(1));
  EXPECT_THAT(read(b), ElementsAre(7, 8));
  EXPECT_THAT(read(c), ElementsAre(8, 9));
  EXPECT_THAT(read(d), ElementsAre(8, 9));
  EXPECT_NE(c.getContents().address, d.getContents().address);
}

TEST(Session, CopiesBeforeWritingToASharedBuffer) {
  FakeProgram fake({makeVector("x", "", 0)}, 2, [](const Host &host) {
    abi::Buffer *old = host.input(0);
    host.table.retain(host.call, old);
    return host.output(0, host.increment(old, 1), 1) && host.output(1, old, 1);
  });
  Values values{1};
  Tensor x = borrow(values), updated, old;
  ASSERT_OK(call(fake, {&x}, {&updated, &old}));
  values[0] = 0;
  EXPECT_THAT(read(updated), ElementsAre(2));
  EXPECT_THAT(read(old), ElementsAre(1));
}

TEST(Donation, UpdatesBorrowedMemoryInPlace) {
  Values values{1, 2};
  Tensor x = borrow(values), y;
  ASSERT_OK(call({{makeVector("x", "", 0)}, 1, incrementFirst}, {&x}, {&y}));
  EXPECT_EQ(y.getContents().address, values.data());
  EXPECT_THAT(values, ElementsAre(2, 3));
  EXPECT_FALSE(x.hasValue());
}

TEST(Donation, KeepsOneBufferAcrossCalls) {
  FakeProgram fake({makeVector("x", "", 0)}, 1, incrementFirst);
  auto session = *open(fake);
  Values values{1, 2};
  Tensor state = *borrow(values).copyTo(session->getInputDevice(0));
  void *address = state.getContents().address;
  for (int i = 0; i < 5; ++i)
    ASSERT_OK(session->call(std::array{&state}, std::array{&state}));
  EXPECT_EQ(state.getContents().address, address);
  EXPECT_THAT(read(state), ElementsAre(6, 7));
}

TEST(Donation, WorksOnAMisalignedBuffer) {
  alignas(4) char bytes[5] = {0, 5};
  Tensor x = borrow(bytes + 1, {1}), y;
  ASSERT_OK(call({{makeVector("x", "", 0)}, 1, incrementFirst}, {&x}, {&y}));
  EXPECT_THAT(read(y), ElementsAre(6));
}

TEST(Donation, SparesMemoryThatAnotherInputSees) {
  Values values{1, 2, 3};
  Tensor x = borrow(values), tail = borrow(&values[2], {1}), y;
  ASSERT_OK(
      call({{makeVector("x", "", 0), makeVector("tail")}, 1, incrementFirst},
           {&x, &tail}, {&y}));
  EXPECT_THAT(read(y), ElementsAre(2, 3, 4));
  EXPECT_THAT(read(tail), ElementsAre(3));
}

TEST(Donation, FailureKeepsTheInput) {
  FakeProgram fake({makeVector("x", "", 0)}, 1, [](const Host &host) {
    host.table.makeWritable(host.call, host.input(0));
    host.failure = {"node 'n'", "index {} is past {}", {9, 2}};
    return false;
  });
  Values values{1, 2};
  Tensor x = borrow(values);
  EXPECT_ERROR(call(fake, {&x}, {&x}), "node 'n': index 9 is past 2");
  EXPECT_THAT(read(x), ElementsAre(1, 2));
}

TEST(Signature, SaysWhatWasExpectedAndWhatCame) {
  FakeProgram fake({{"a", "i32", {{{}, "n"}, {2, ""}}}, makeVector("b", "n")},
                   0, [](const Host &) { return true; });
  int32_t data[6] = {};
  Tensor good = borrow(data, {3, 2}), b = borrow(data, {3}), empty;
  auto callWith = [&](Tensor a) { return call(fake, {&a, &b}, {}); };
  EXPECT_OK(call(fake, {&good, &b}, {}));
  EXPECT_ERROR(call(fake, {&empty}, {}),
               "missing input 'a' (i32[n, 2]), input 'b' (i32[n])");
  EXPECT_ERROR(call(fake, {&good, &b, &b}, {}), "expected 2 inputs, got 3");
  EXPECT_ERROR(call(fake, {&good, &b}, {&empty}), "for 0 outputs, got 1");
  EXPECT_ERROR(callWith(borrow(data, {3, 2}, "f32")),
               "element type: expected i32[n, 2], got f32[3, 2]");
  EXPECT_ERROR(callWith(borrow(data, {6})), "rank (1, not 2)");
  EXPECT_ERROR(callWith(borrow(data, {2, 3})), "size in dimension 1");
  EXPECT_ERROR(callWith(borrow(data, {1, 2})),
               "'n': expected 1 as in dimension 0 of input 'a', got 3 in "
               "dimension 0 of input 'b'");
}

TEST(Signature, AShapeCannotWrapToZeroBytes) {
  int64_t shape[] = {int64_t{1} << 32, int64_t{1} << 32};
  EXPECT_ERROR(Tensor::borrow(*findElementType("u8"), shape, nullptr, 0),
               "overflows");
}

TEST(Session, ZeroesTheSpareNibbleOfAReusedBuffer) {
  FakeProgram fake({}, 1, [](const Host &host) {
    fake::Kernel soil{1, [](const fake::Task &task) {
                        *static_cast<int32_t *>(task.buffers[0]) = -1;
                        return true;
                      }};
    abi::Buffer *soiled = host.allocate({1});
    bool isSoiled = host.launch(soil, {soiled});
    host.table.release(host.call, soiled);
    int64_t count = 7;
    return isSoiled &&
           host.output(0, host.table.allocate(host.call, "", 4, 1, &count), 1);
  });
  Tensor y;
  ASSERT_OK(call(fake, {}, {&y}));
  EXPECT_THAT(read(y), ElementsAre(0x00ffffff));
}

TEST(Session, RefusesImpossibleAllocations) {
  auto allocate = [](int64_t rows, int64_t columns) {
    return call({{},
                 0,
                 [&](const Host &host) {
                   return host.allocate({rows, columns, 1}) != nullptr;
                 }},
                {}, {});
  };
  EXPECT_ERROR(allocate(-1, 2), "node 'n': shape [-1, 2, 1] has a negative");
  EXPECT_ERROR(allocate(int64_t{1} << 32, int64_t{1} << 32), "overflows");
  EXPECT_ERROR(allocate(1 << 22, 1 << 22), "cannot allocate 70368744177664");
  EXPECT_OK(allocate(INT64_MAX, 0));
}

TEST(Session, ReportsTheLowestFailingTaskAndRecovers) {
  bool shouldFail = true;
  std::set<void *> addresses;
  FakeProgram fake({}, 0, [&](const Host &host) {
    fake::Kernel kernel{100, [&](const fake::Task &task) {
                          if (task.index == 0)
                            addresses.insert(task.buffers[0]);
                          task.failure = {"gather", "task {}", {task.index}};
                          return !shouldFail || task.index < 30;
                        }};
    return host.launch(kernel, {host.allocate({1000})});
  });
  auto session = *open(fake);
  for (int i = 0; i < 200; ++i)
    EXPECT_EQ(session->call({}, {}).message(), "gather: task 30");
  shouldFail = false;
  EXPECT_OK(session->call({}, {}));
  EXPECT_EQ(addresses.size(), 1U) << "a call leaked its buffer";
}

TEST(Session, ServesSeveralThreads) {
  FakeProgram fake({makeVector("x")}, 1, [](const Host &host) {
    // No other task may touch this one's scratch.
    auto useScratch = [](const fake::Task &task) {
      auto *scratch = static_cast<volatile int64_t *>(task.scratch);
      scratch[999] = task.index;
      std::this_thread::yield();
      return scratch[999] == task.index &&
             std::bit_cast<intptr_t>(task.scratch) % 64 == 0;
    };
    return host.launch({7, useScratch, 8000}, {}) && incrementFirst(host);
  });
  auto session = *open(fake);
  auto work = [&](int seed) {
    Tensor y;
    for (int i = 0; i < 300; ++i) {
      Values values((seed * 37 + i * 11) % 500, i);
      Tensor x = borrow(values);
      ASSERT_OK(session->call(std::array{&x}, std::array{&y}));
      ASSERT_EQ(read(y), Values(values.size(), i + 1));
    }
  };
  std::jthread threads[] = {std::jthread(work, 1), std::jthread(work, 2),
                            std::jthread(work, 3), std::jthread(work, 4)};
}

TEST(Session, ProfileCountsLaunches) {
  FakeProgram fake({}, 0, [](const Host &host) {
    return host.increment(host.increment(host.allocate({0}), 0), 0) != nullptr;
  });
  Profile profile;
  ASSERT_OK((*open(fake))->call({}, {}, &profile));
  ASSERT_EQ(profile.sites.size(), 1U);
  EXPECT_EQ(profile.sites[0].launches, 2);
}

TEST(Session, AWatcherSeesALaunchBeforeAndAfterItRuns) {
  FakeProgram fake({}, 0, [](const Host &host) {
    return host.increment(host.table.constant(host.call, 1), 2) != nullptr;
  });
  Values seen;
  Profile profile{.watch = [&](const WatchedLaunch &launch) {
    return launch.device.download({launch.buffers[0].address, sizeof(int32_t)},
                                  &seen.emplace_back());
  }};
  ASSERT_OK((*open(fake))->call({}, {}, &profile));
  EXPECT_EQ(seen, Values({7, 8}));
}

TEST(Session, RunsTheFirstVariantWhoseFeaturesTheMachineHas) {
  FakeProgram fake({}, 0, [](const Host &) { return true; });
  auto &variants = fake.contents.executables;
  variants.resize(3, variants.front());
  variants[0].features = {"avx1024"};
  variants[1].variant = "second";
  auto session = open(fake);
  ASSERT_OK(session);
  EXPECT_EQ((*session)->getExecutable(0).variant, "second");
}

/// The CPU, shared as a GPU is.
struct SharingDriver final : Driver {
  std::string_view getName() const override { return "sharing"; }
  std::string_view getTarget() const override { return "cpu"; }
  bool sharesDevices() const override { return true; }
  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    return getDrivers().front()->listDevices();
  }
  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t ordinal, const DeviceOptions &options) const override {
    return getDrivers().front()->open(ordinal, options);
  }
};

TEST(Session, SharesADeviceAndItsWeightsWhileAnyUsesThem) {
  FakeProgram fake({}, 1, [](const Host &host) {
    return host.output(0, host.table.constant(host.call, 1), 2);
  });
  SharingDriver driver;
  std::array devices = {DeviceId{&driver, 0}};
  auto program = *Program::load(fake.write());
  auto first = *Session::create(program, devices, {});
  auto second = *Session::create(program, devices, {});
  auto unrelated = *Session::create(*Program::load(fake.write()), devices, {});
  std::weak_ptr<Device> device = first->getDevice(0);
  EXPECT_EQ(second->getDevice(0), device.lock());
  EXPECT_NE(unrelated->getDevice(0), device.lock());

  first.reset();
  Tensor output;
  ASSERT_OK(second->call({}, std::array{&output}));
  EXPECT_THAT(read(output), ElementsAre(7, 8));
  output.clear();
  second.reset();
  EXPECT_TRUE(device.expired());
}

TEST(Session, RefusesWhatItCannotRun) {
  FakeProgram fake({}, 0, [](const Host &) { return true; });
  EXPECT_ERROR(open(fake, "tpu"), "unknown device 'tpu'; the devices are: cpu");
  EXPECT_ERROR(open(fake, ""), "unknown device ''");
  EXPECT_ERROR(open(fake, "cpu,cpu:1"), "there is no device 'cpu:1'");
  EXPECT_ERROR(open(fake, "cpu:x"), "NAME:ORDINAL");
  fake.contents.kernelNames.emplace_back("absent");
  EXPECT_ERROR(open(fake), "lacks 'tercet_plan_1'");
  fake.contents.executables[0].code = "not ELF";
  EXPECT_ERROR(open(fake), "cannot load the artifact's kernels");
  fake.contents.executables[0].features = {"sse3", "avx1024"};
  EXPECT_ERROR(open(fake), ": avx1024; compile it here");
  fake.contents.executables[0].target = "abacus";
  EXPECT_ERROR(open(fake), "compile with --target cpu");
  fake.contents.inputs = {{"x", "f128", {}}};
  EXPECT_ERROR(open(fake), "element type 'f128'");
}

} // namespace
} // namespace tercet
