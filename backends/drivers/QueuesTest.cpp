// Sessions of several logical devices.

#include "backends/cpu/testing/FakeProgram.h"
#include "backends/drivers/Drivers.h"
#include "runtime/Session.h"
#include "runtime/testing/Expect.h"

#include "absl/status/status_macros.h"

#include <atomic>
#include <latch>
#include <random>
#include <thread>

namespace tercet {
namespace {

using abi::Buffer;
using fake::Host;
using fake::Kernel;
using fake::Task;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kLength = 3;

const Kernel kIncrement{kLength, [](const Task &task) {
                          ++static_cast<int32_t *>(task.buffers[0])[task.index];
                          return true;
                        }};
const Kernel kAdd{kLength, [](const Task &task) {
                    static_cast<int32_t *>(task.buffers[0])[task.index] +=
                        static_cast<int32_t *>(task.buffers[1])[task.index];
                    return true;
                  }};

/// A buffer, and when it is written.
struct Value {
  Buffer *buffer = nullptr;
  int64_t device = 0;
  std::vector<int64_t> ready;
};

/// Does what a compiled host program would. After a failure it does nothing.
struct Queues {
  void enqueue(int64_t device, bool copies, std::vector<int64_t> after,
               Value &result, absl::FunctionRef<bool()> work) {
    result.ready = {0};
    isWell = isWell &&
             host.table.beginRegion(
                 host.call, static_cast<int64_t>(abi::getQueue(device, copies)),
                 std::ssize(after), after.data()) &&
             work() && host.table.endRegion(host.call, result.ready.data());
  }

  /// `value` may be written again only after the result is ready.
  Value send(const Value &value, int64_t device, bool pulls = false) {
    Value result{.device = device};
    enqueue(pulls ? device : value.device, true, value.ready, result, [&] {
      return result.buffer = host.table.send(host.call, value.buffer, device);
    });
    return result;
  }

  void update(Value &value, const Kernel &kernel, const Value &other = {}) {
    std::vector<int64_t> after = value.ready;
    after.insert(after.end(), other.ready.begin(), other.ready.end());
    enqueue(value.device, false, after, value, [&] {
      value.buffer = host.table.makeWritable(host.call, value.buffer);
      return value.buffer &&
             (&kernel == &kAdd
                  ? host.launch(kernel, {value.buffer, other.buffer})
                  : host.launch(kernel, {value.buffer}));
    });
  }

  void release(const Value &value) const {
    if (isWell)
      host.table.release(host.call, value.buffer);
  }

  bool output(const Value &value) const {
    return isWell && host.output(0, value.buffer, kLength);
  }

  const Host &host;
  bool isWell = true;
};

/// The CPU, with a count of the allocations that are alive.
class CountingDriver final : public Driver {
public:
  mutable std::atomic<int64_t> alive = 0;

private:
  struct Counted final : Device {
    Counted(std::shared_ptr<Device> inner, std::atomic<int64_t> &alive)
        : inner(std::move(inner)), alive(alive) {}

    std::string describe() const override { return inner->describe(); }
    bool sharesHostMemory() const override { return true; }
    absl::StatusOr<DeviceMemory> allocate(size_t size) override {
      absl::StatusOr<DeviceMemory> memory = inner->allocate(size);
      alive += memory.ok();
      return memory;
    }
    void free(DeviceMemory memory) override {
      --alive;
      inner->free(memory);
    }
    absl::Status upload(const void *from, DeviceMemory to) override {
      return inner->upload(from, to);
    }
    absl::Status download(DeviceMemory from, void *to) override {
      return inner->download(from, to);
    }
    absl::StatusOr<std::unique_ptr<Kernels>>
    load(const artifact::Executable &executable, size_t count) override {
      return inner->load(executable, count);
    }
    absl::StatusOr<std::unique_ptr<Queue>> createQueue() override {
      return inner->createQueue();
    }

    std::shared_ptr<Device> inner;
    std::atomic<int64_t> &alive;
  };

  std::string_view getName() const override { return "cpu"; }
  std::string_view getTarget() const override { return "cpu"; }
  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    return getDrivers().front()->listDevices();
  }
  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t ordinal, const DeviceOptions &options) const override {
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Device> inner,
                          getDrivers().front()->open(ordinal, options));
    return std::make_shared<Counted>(std::move(inner), alive);
  }
};

struct HookedTransport final : Transport {
  absl::Status move(const End &from, const End &to,
                    const End &executor) override {
    ABSL_RETURN_IF_ERROR(
        hook(from.logicalDevice, to.logicalDevice, executor.logicalDevice));
    return createLocalTransport()->move(from, to, executor);
  }

  std::function<absl::Status(size_t, size_t, size_t)> hook =
      [](size_t, size_t, size_t) { return absl::OkStatus(); };
};

class SeveralDevices : public testing::Test {
protected:
  using Body = std::function<bool(Queues &, Value input)>;

  ~SeveralDevices() override { EXPECT_EQ(driver.alive, 0); }

  absl::Status open(size_t devices, Body body, size_t given = 1) {
    fake = std::make_unique<fake::FakeProgram>(
        std::vector{fake::makeVector("x")}, 1,
        [body = std::move(body)](const Host &host) {
          Queues queues{host};
          return body(queues, {host.input(0)});
        });
    fake->contents.placements.resize(devices);
    fake->contents.placements[0].constants = {0, 1};
    ABSL_ASSIGN_OR_RETURN(auto program, Program::load(fake->write()));
    ABSL_ASSIGN_OR_RETURN(
        session, Session::create(program, std::vector(given, DeviceId{&driver}),
                                 {.threads = 2}, transport));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<int32_t>> call(Trace *trace = nullptr) {
    std::vector<int32_t> values{1, 2, 3};
    Tensor x = *Tensor::borrow(*findElementType("i32"), {&kLength, 1},
                               values.data(), kLength * sizeof(int32_t));
    Tensor y;
    ABSL_RETURN_IF_ERROR(
        session->call(std::array{&x}, std::array{&y}, nullptr, trace));
    ABSL_RETURN_IF_ERROR(y.copyToHost(values.data()));
    return values;
  }

  std::string getError() { return std::string(call().status().message()); }

  CountingDriver driver;
  std::shared_ptr<HookedTransport> transport =
      std::make_shared<HookedTransport>();
  std::unique_ptr<fake::FakeProgram> fake;
  std::unique_ptr<Session> session;
};

bool goThereAndBack(Queues &queues, const Value &input) {
  Value there = queues.send(input, 1);
  queues.update(there, kIncrement);
  Value back = queues.send(there, 0, /*pulls=*/true);
  queues.release(there);
  return queues.output(back);
}

TEST_F(SeveralDevices, MoveTensorsThroughTheTransport) {
  std::vector<std::array<size_t, 3>> moves;
  transport->hook = [&](size_t from, size_t to, size_t executor) {
    moves.push_back({from, to, executor});
    return absl::OkStatus();
  };
  ASSERT_OK(open(2, goThereAndBack));
  Trace trace;
  EXPECT_THAT(*call(&trace), ElementsAre(2, 3, 4));
  EXPECT_THAT(moves, ElementsAre(ElementsAre(0, 1, 0), ElementsAre(1, 0, 0)));
  ASSERT_EQ(trace.size(), 3);
  EXPECT_EQ(trace[1].queue, abi::getQueue(1, false));
  EXPECT_EQ(trace[2].queue, abi::getQueue(0, true));
  EXPECT_GE(trace[2].start, trace[1].start + trace[1].duration);
}

TEST_F(SeveralDevices, NeedOneDeviceOrEnough) {
  EXPECT_THAT(open(3, goThereAndBack, 2).message(),
              HasSubstr("3 logical devices, but 2 are given"));
  EXPECT_OK(open(3, goThereAndBack, 4));
}

/// It hangs unless all three are under way at once.
TEST_F(SeveralDevices, RunKernelsAndCopiesAtOnce) {
  std::latch meeting(3);
  Kernel meet{1, [&](const Task &) {
                meeting.arrive_and_wait();
                return true;
              }};
  transport->hook = [&](size_t, size_t to, size_t) {
    if (to == 2)
      meeting.arrive_and_wait();
    return absl::OkStatus();
  };
  ASSERT_OK(open(3, [&](Queues &queues, const Value &input) {
    Value there = queues.send(input, 1);
    queues.send(input, 2);
    queues.update(there, meet);
    Value here = input;
    queues.update(here, meet);
    return queues.output(here);
  }));
  EXPECT_THAT(*call(), ElementsAre(1, 2, 3));
}

TEST_F(SeveralDevices, RefuseABufferOfAnotherDevice) {
  ASSERT_OK(open(2, [](Queues &queues, Value input) {
    input.device = 1;
    queues.update(input, kIncrement);
    return queues.output(input);
  }));
  EXPECT_THAT(getError(), HasSubstr("a buffer of device 0 on device 1"));
}

Kernel failWith(const char *message, const std::atomic<bool> &isBroken,
                std::chrono::milliseconds delay) {
  return {1, [=, &isBroken](const Task &task) {
            std::this_thread::sleep_for(delay);
            task.failure = {"node", message};
            return !isBroken;
          }};
}

TEST_F(SeveralDevices, ReportTheFirstFailureAndWorkAgain) {
  using namespace std::chrono_literals;
  std::atomic<bool> isBroken = true;
  Kernel slow = failWith("first", isBroken, 20ms);
  Kernel quick = failWith("second", isBroken, 0ms);
  ASSERT_OK(open(3, [&](Queues &queues, const Value &input) {
    Value left = queues.send(input, 1), right = queues.send(input, 2);
    queues.update(left, slow);
    queues.update(right, quick);
    Value sum = queues.send(left, 0);
    queues.update(sum, kAdd, queues.send(right, 0));
    return queues.output(sum);
  }));
  EXPECT_EQ(getError(), "node: first");
  EXPECT_EQ(driver.alive, 0);
  isBroken = false;
  EXPECT_THAT(*call(), ElementsAre(2, 4, 6));
}

TEST_F(SeveralDevices, StopAnEndlessLoopAtAFailedTransfer) {
  std::atomic<int> left = 10'000;
  transport->hook = [&](size_t, size_t, size_t) {
    return --left > 0 ? absl::OkStatus() : absl::UnavailableError("link down");
  };
  ASSERT_OK(open(2, [](Queues &queues, Value value) {
    while (queues.isWell) {
      Value next = queues.send(value, 1 - value.device);
      queues.release(std::exchange(value, next));
    }
    return false;
  }));
  EXPECT_EQ(getError(),
            "a transfer of 12 bytes from device 1 to device 0: link down");
}

TEST_F(SeveralDevices, NameAnAllocationThatFailsInAQueue) {
  ASSERT_OK(open(2, [](Queues &queues, const Value &input) {
    Value huge;
    queues.enqueue(1, false, {}, huge,
                   [&] { return queues.host.allocate({int64_t{1} << 50}); });
    return queues.output(input);
  }));
  EXPECT_THAT(getError(), HasSubstr("node 'n': a tensor of shape"));
}

/// Each device keeps a vector, and adds others' to it in a seeded order.
TEST_F(SeveralDevices, AgreeWithOneThreadOnRandomGraphs) {
  constexpr int kDevices = 5, kSteps = 200, kCallers = 3;
  auto forEachStep = [](auto step) {
    std::mt19937 random(1);
    for (int i = 0; i < kSteps; ++i) {
      int64_t from = static_cast<int64_t>(random() % kDevices);
      int64_t to =
          (from + 1 + static_cast<int64_t>(random() % (kDevices - 1))) %
          kDevices;
      step(from, to, random() % 2 == 0);
    }
  };
  std::vector<uint32_t> factors(kDevices, 1);
  forEachStep([&](int64_t from, int64_t to, bool) {
    factors[to] = (factors[to] + factors[from]) % (1 << 20);
  });
  const Kernel reduce{kLength, [](const Task &task) {
                        static_cast<int32_t *>(task.buffers[0])[task.index] %=
                            1 << 20;
                        return true;
                      }};
  ASSERT_OK(open(kDevices, [&](Queues &queues, const Value &input) {
    std::vector<Value> values = {input};
    for (int64_t device = 1; device < kDevices; ++device)
      values.push_back(queues.send(input, device));
    forEachStep([&](int64_t from, int64_t to, bool pulls) {
      Value copy = queues.send(values[from], to, pulls);
      values[from].ready.push_back(copy.ready.front());
      queues.update(values[to], kAdd, copy);
      queues.update(values[to], reduce);
      queues.release(copy);
    });
    return queues.output(values.front());
  }));
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int i = 0; i < kCallers; ++i)
    callers.emplace_back([&] {
      for (int round = 0; round < 5; ++round)
        EXPECT_THAT(*call(), ElementsAre(factors[0], 2 * factors[0] % (1 << 20),
                                         3 * factors[0] % (1 << 20)));
    });
}

} // namespace
} // namespace tercet
