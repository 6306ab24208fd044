#include "backends/cpu/testing/FakeProgram.h"
#include "tercet/tercet.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <sys/resource.h>
#include <sys/wait.h>
#include <utility>

static std::atomic<int64_t> allocationCount;

// The sanitizers define these themselves.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
void *operator new(size_t size) {
  ++allocationCount;
  if (void *memory = std::malloc(size))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }
#endif

namespace tercet {
namespace {

/// Destroys the error.
TercetErrorCode takeCode(TercetError *error) {
  if (!error)
    return 0;
  EXPECT_STRNE(tercetErrorGetMessage(error), "");
  TercetErrorCode code = tercetErrorGetCode(error);
  tercetErrorDestroy(error);
  return code;
}

class Api : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_FALSE(tercetProgramLoad(fake.write().c_str(), &program));
    ASSERT_FALSE(tercetSessionCreate(program, nullptr, &session));
    ASSERT_FALSE(tercetTensorCreate(&x));
    ASSERT_FALSE(tercetTensorCreate(&y));
  }

  ~Api() override {
    tercetProgramDestroy(program);
    tercetSessionDestroy(session);
    tercetTensorDestroy(x);
    tercetTensorDestroy(y);
  }

  TercetError *borrow(const std::vector<int32_t> &values) {
    int64_t length = std::ssize(values);
    return tercetTensorBorrow(x, TERCET_TYPE_I32, 1, &length, values.data(),
                              values.size() * sizeof(int32_t));
  }

  fake::FakeProgram fake{
      {fake::makeVector("x", "n")}, 1, [](const fake::Host &host) {
        int64_t length = host.getLength(0);
        return host.output(0, host.increment(host.input(0), length), length);
      }};
  TercetProgram *program = nullptr;
  TercetSession *session = nullptr;
  TercetTensor *x = nullptr, *y = nullptr;
};

TEST_F(Api, CancelsOnlyTheCallsThatAreGivenTheCancellation) {
  std::vector<int32_t> values{1, 2};
  ASSERT_FALSE(borrow(values));
  TercetCancellation *cancellation = nullptr;
  ASSERT_FALSE(tercetCancellationCreate(&cancellation));
  auto call = [&] {
    return takeCode(
        tercetSessionCallCancellable(session, &x, 1, &y, 1, cancellation));
  };
  EXPECT_EQ(call(), 0);
  tercetCancellationRequest(cancellation);
  EXPECT_EQ(call(), TERCET_ERROR_CANCELLED);
  EXPECT_EQ(takeCode(tercetSessionCall(session, &x, 1, &y, 1)), 0);
  tercetCancellationDestroy(cancellation);
}

TEST_F(Api, RefusesACallAfterForkAndCanBeDestroyed) {
  std::vector<int32_t> values{1, 2};
  ASSERT_FALSE(borrow(values));
  ASSERT_FALSE(tercetSessionCall(session, &x, 1, &y, 1));
  pid_t child = fork();
  if (child == 0) {
    alarm(30);
    TercetErrorCode code = takeCode(tercetSessionCall(session, &x, 1, &y, 1));
    tercetSessionDestroy(session);
    tercetTensorDestroy(y);
    _exit(code);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, W_EXITCODE(TERCET_ERROR_UNSUPPORTED, 0));
}

TEST_F(Api, DescribesTheSignature) {
  EXPECT_EQ(tercetProgramGetInputCount(program), 1U);
  EXPECT_EQ(tercetProgramGetOutputCount(program), 1U);
  EXPECT_EQ(tercetProgramGetInput(program, 1), nullptr);
  const TercetParameter *input = tercetProgramGetInput(program, 0);
  EXPECT_STREQ(tercetParameterGetName(input), "x");
  EXPECT_EQ(tercetParameterGetElementType(input), TERCET_TYPE_I32);
  EXPECT_EQ(tercetParameterGetRank(input), 1U);
  EXPECT_EQ(tercetParameterGetSize(input, 0), TERCET_DYNAMIC_SIZE);
  EXPECT_STREQ(tercetParameterGetDimensionName(input, 0), "n");
  EXPECT_EQ(tercetParameterGetDonatedTo(input), -1);
  size_t position = 9;
  EXPECT_FALSE(tercetProgramFindInput(program, "x", &position));
  EXPECT_EQ(position, 0U);
}

TEST(ApiTypes, KeepTheirNumbers) {
  std::string names;
  for (TercetElementType type = 1; tercetElementTypeGetName(type); ++type)
    names += tercetElementTypeGetName(type) + std::string(" ");
  EXPECT_TRUE(names.starts_with(
      "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 i4 u4 f4E2M1FN "
      "f6E2M3FN f6E3M2FN f8E4M3FN f8E5M2 f8E4M3FNUZ f8E5M2FNUZ f8E8M0FNU i2 "
      "u2 "));
  EXPECT_STREQ(tercetElementTypeGetName(TERCET_TYPE_F8E8M0FNU), "f8E8M0FNU");
  EXPECT_EQ(tercetElementTypeGetBits(TERCET_TYPE_U4), 4);
  EXPECT_EQ(tercetElementTypeGetBits(TERCET_TYPE_BF16), 16);
  EXPECT_EQ(tercetElementTypeGetBits(TERCET_TYPE_NONE), 0);
}

TEST_F(Api, ObjectsOutliveWhatTheyCameFrom) {
  tercetProgramDestroy(std::exchange(program, nullptr));
  {
    std::vector<int32_t> values{1, 2};
    ASSERT_FALSE(borrow(values));
    ASSERT_FALSE(tercetTensorMoveToDevice(x, session, 0));
  }
  ASSERT_FALSE(tercetSessionCall(session, &x, 1, &y, 1));
  tercetSessionDestroy(std::exchange(session, nullptr));

  ASSERT_EQ(tercetTensorGetRank(y), 1U);
  EXPECT_EQ(tercetTensorGetSizes(y)[0], 2);
  EXPECT_EQ(static_cast<const int32_t *>(tercetTensorGetHostData(y))[1], 3);
  int32_t result[2] = {};
  EXPECT_EQ(takeCode(tercetTensorRead(y, result, 7)),
            TERCET_ERROR_INVALID_ARGUMENT);
  ASSERT_FALSE(tercetTensorRead(y, result, sizeof(result)));
  EXPECT_EQ(result[0], 2);
}

TEST_F(Api, ClassifiesErrors) {
  TercetProgram *other = program;
  EXPECT_EQ(takeCode(tercetProgramLoad("absent.tct", &other)),
            TERCET_ERROR_NOT_FOUND);
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(takeCode(tercetProgramLoad("/proc/self/exe", &other)),
            TERCET_ERROR_CORRUPT);
  int64_t size = 1;
  for (TercetError *error :
       {tercetProgramLoad(nullptr, &other), tercetTensorCreate(nullptr),
        tercetSessionCall(session, &x, 1, &y, 1),
        tercetSessionCall(session, nullptr, 1, &y, 1),
        tercetTensorBorrow(x, 99, 1, &size, &size, 8),
        tercetTensorBorrow(x, TERCET_TYPE_I64, 1, &size, &size, 7),
        tercetTensorBorrow(x, TERCET_TYPE_I64, 1, &size, nullptr, 8),
        tercetTensorMoveToDevice(x, session, 0)})
    EXPECT_EQ(takeCode(error), TERCET_ERROR_INVALID_ARGUMENT);
}

TEST_F(Api, ChecksSessionOptions) {
  TercetSessionOptions *options = nullptr;
  TercetSession *other = nullptr;
  ASSERT_FALSE(tercetSessionOptionsCreate(&options));
  ASSERT_FALSE(tercetSessionOptionsSetThreads(options, -1));
  EXPECT_EQ(takeCode(tercetSessionCreate(program, options, &other)),
            TERCET_ERROR_INVALID_ARGUMENT);
  ASSERT_FALSE(tercetSessionOptionsSetDevices(options, "abacus"));
  EXPECT_EQ(takeCode(tercetSessionCreate(program, options, &other)),
            TERCET_ERROR_NOT_FOUND);
  tercetSessionOptionsDestroy(options);
}

int64_t countPageFaults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

TEST_F(Api, WarmCallsTakeNothingFromTheSystem) {
  if (allocationCount == 0)
    GTEST_SKIP() << "a sanitizer owns the allocator";
  std::vector<int32_t> large(1 << 20), small(1000);
  auto callBoth = [&] {
    for (const std::vector<int32_t> *values : {&large, &small}) {
      ASSERT_FALSE(borrow(*values));
      ASSERT_FALSE(tercetSessionCall(session, &x, 1, &y, 1));
    }
  };
  callBoth();
  int64_t allocations = allocationCount, faults = countPageFaults();
  constexpr int kRounds = 30;
  for (int i = 0; i < kRounds; ++i)
    callBoth();
  EXPECT_EQ(allocationCount, allocations);
  // A few may come from code that runs for the first time.
  EXPECT_LT(countPageFaults() - faults, kRounds);
}

} // namespace
} // namespace tercet
