#include "fuzz/generator/Generator.h"

#include "compiler/ir/Program.h"
#include "fuzz/generator/Devices.h"
#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

/// What the first record chooses.
struct Settings {
  explicit Settings(Choices &choose) {
    choose.startRecord();
    mode = choose.among(
        {Mode::Exact, Mode::Realistic, Mode::Exact, Mode::Special});
    seed = choose.below(256) << 8;
    seed |= choose.below(256);
    threads = choose.among({1, 2, 3, 2, 5});
    // With the list, AVX-512 reads weights that are laid out for AVX2 too.
    cpu = choose.among({"host", "host", "host,x86-64-v3,x86-64-v4", "host",
                        "x86-64", "x86-64-v2", "host+emulated-amx",
                        "host+emulated-avx512bf16", "host+emulated-amx"});
    donates = choose.oneIn(2);
    aliases = choose.oneIn(2);
    namesDims = choose.oneIn(2);
    misalignment = choose.among({0, 0, 8, 4, 16, 32, 1, 2});
    runsPtxas = choose.oneIn(16);
    // TF32 may turn a NaN into an infinity, which the reference does not allow.
    lowersPrecision = choose.oneIn(4) && mode != Mode::Special;
    vulkan = choose.among({"portable", "portable", "local", "all", "local",
                           "storageBuffer8BitAccess,storageBuffer16BitAccess"});
    verifiesEachPass = choose.oneIn(8);
    returnsMore = choose.oneIn(6);
    breaksShape = choose.oneIn(6);
    auto chooseSeed = [&](int64_t odds) {
      auto drawn = static_cast<uint32_t>(1 + choose.below(256));
      return choose.oneIn(odds) ? drawn : 0;
    };
    thresholdSeed = chooseSeed(2);
    configurationSeed = chooseSeed(3);
    // These come last, since the list grows.
    if (choose.oneIn(2))
      for (const Optimization &optimization : kOptimizations)
        if (choose.oneIn(6))
          disabled.emplace(optimization.name);
  }

  Mode mode;
  uint64_t seed;
  int threads;
  std::string cpu;
  bool donates;
  bool aliases;
  bool namesDims;
  int64_t misalignment;
  /// It is slow, and the simulator does not need it.
  bool runsPtxas;
  bool lowersPrecision;
  std::string vulkan;
  bool verifiesEachPass;
  /// Also tensors that are inputs, are used, or are results already.
  bool returnsMore;
  /// In the last call, one input is longer than it should be.
  bool breaksShape;
  uint32_t thresholdSeed;
  uint32_t configurationSeed;
  std::set<std::string, std::less<>> disabled;
};

/// What the end of the first record chooses.
struct Spread {
  explicit Spread(std::span<const uint8_t> bytes) {
    Choices choose(bytes.first(std::min(bytes.size(), kRecordBytes))
                       .subspan(std::min(bytes.size(), kSpreadByte)));
    choose.startRecord();
    if (choose.below(kSpreadBits + 1) != kSpreadBits)
      return;
    devices = choose.among({2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 1});
    transfer = choose.among(kTransferPolicies).first;
    if (choose.oneIn(4))
      split = choose.among({"tensor", "pipeline", "tensor"});
    boundary = choose.below(256);
    schedule = choose.below(256);
  }

  int devices = 1;
  std::string transfer = "auto";
  std::string split;
  int64_t boundary = 0;
  int64_t schedule = 0;
};

void spreadOut(Draft &draft, func::FuncOp function, const Spread &spread,
               CompileOptions &options) {
  draft.note("devices", Twine(spread.devices));
  options.transfer = kTransferPolicies.at(spread.transfer);
  if (spread.devices > 1)
    draft.note("transfer", spread.transfer);
  placeBoundary(draft, function, options, spread.boundary);
  if (spread.split.empty())
    return;
  draft.note("split", spread.split);
  options.split = kSplits.at(spread.split);
  options.devices = spread.devices;
}

/// Returns the last tensor, and those that nothing uses.
void finish(Draft &draft, func::FuncOp function, const Settings &settings) {
  Builder &b = draft.b;
  Values results;
  for (const Node &node : llvm::reverse(draft.nodes))
    if (results.empty() ||
        llvm::all_of(node.value.getUsers(), llvm::IsaPred<tensor::DimOp>))
      results.push_back(node.value);
  if (settings.returnsMore)
    results.append(
        {draft.nodes.front().value, draft.nodes[draft.nodes.size() / 2].value});
  b.create<func::ReturnOp>(results);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  if (!settings.namesDims)
    return;
  for (auto [position, argument] : llvm::enumerate(draft.arguments))
    function.setArgAttr(
        position, kDimsAttr,
        b.getArrayAttr(
            llvm::map_to_vector(argument.node.dims, [&](Dim dim) -> Attribute {
              return b.getStringAttr(
                  dim.isStatic() ? "" : "d" + std::to_string(dim.symbol));
            })));
}

CompileOptions chooseOptions(Draft &draft, func::FuncOp function,
                             const Settings &settings) {
  CompileOptions options;
  options.disabled = settings.disabled;
  for (const std::string &name : options.disabled)
    draft.note("disabled", name);
  draft.note("cpu", settings.cpu);
  if (settings.cpu != "host")
    options.profiles["cpu"] = settings.cpu;
  if (settings.vulkan != "all")
    options.profiles["vulkan"] = settings.vulkan;
  options.verifiesEachPass = settings.verifiesEachPass;
  options.thresholdSeed = settings.thresholdSeed;
  options.configurationSeed = settings.configurationSeed;
  draft.note("thresholds", settings.thresholdSeed ? "shrunk" : "usual");
  draft.note("configurations", settings.configurationSeed ? "drawn" : "chosen");
  options.allowTf32 = options.allowFp8Sums = options.allowFlashRounding =
      settings.lowersPrecision;
  options.allowBf16 = settings.lowersPrecision && draft.hasMatrixUnit;
  if (!settings.runsPtxas)
    options.profiles["hopper"] = "ptx";
  SmallVector<Type> untaken(function.getResultTypes());
  for (auto [input, type] : llvm::enumerate(function.getArgumentTypes()))
    if (auto *output = llvm::find(untaken, type);
        settings.donates && output != untaken.end()) {
      draft.note("input", "donated");
      options.donations.emplace_back(std::to_string(input),
                                     std::to_string(output - untaken.begin()));
      *output = {};
    }
  return options;
}

conformance::Call makeCall(Draft &draft, const Settings &settings,
                           size_t number) {
  conformance::Call call{.threads = settings.threads};
  // Counts the dynamic sizes down to the one that is wrong.
  int64_t broken = settings.breaksShape && number == kCalls - 1
                       ? static_cast<int64_t>(settings.seed % 4)
                       : -1;
  for (const Argument &argument : draft.arguments) {
    auto isAlike = [&](const Argument &other) {
      return other.isFree && other.node.dims == argument.node.dims &&
             other.node.getElement() == argument.node.getElement();
    };
    int64_t position = std::ssize(call.inputs);
    int64_t first =
        llvm::find_if(draft.arguments, isAlike) - draft.arguments.begin();
    if (settings.aliases && argument.isFree && first < position &&
        number != 1) {
      draft.note("input", "aliased");
      call.inputs.push_back({call.inputs[first].data, 0, first});
      continue;
    }
    Type element = argument.node.getElement();
    conformance::Data data{findElementType(
        element.isInteger(1) ? "bool" : llvm::formatv("{0}", element).str())};
    for (const Dim &dim : argument.node.dims)
      data.shape.push_back(dim.sizes[number] +
                           (!dim.isStatic() && broken-- == 0));
    std::vector<uint64_t> elements(ShapedType::getNumElements(data.shape));
    Random random((settings.seed * kCalls + number) << 8 | position);
    for (auto [index, value] : llvm::enumerate(elements))
      value = argument.filler(random, number, static_cast<int64_t>(index));
    data.bytes = pack(element, elements);
    if (settings.misalignment != 0)
      draft.note("input", "misaligned");
    call.inputs.push_back({std::move(data), settings.misalignment});
  }
  return call;
}

} // namespace

Generated generate(std::span<const uint8_t> bytes) {
  DialectRegistry registry;
  registerProgramDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(UnknownLoc::get(&context), kEntryName,
                           FunctionType::get(&context, {}, {}));

  Choices choose(bytes);
  Settings settings(choose);
  bool isSmall = bytes.size() > kSmallByte && bytes[kSmallByte] % 2 == 1;
  Draft draft(*function, choose, settings.mode, isSmall ? kSmall : kLarge,
              settings.seed);
  draft.hasMatrixUnit = StringRef(settings.cpu).contains("+emulated");
  Spread spread(bytes);
  if (spread.split.empty())
    draft.devices = spread.devices;
  while (std::optional<Node> result = addStep(draft))
    draft.nodes.push_back(*result);
  if (draft.nodes.empty())
    return {};
  finish(draft, *function, settings);

  Generated generated;
  generated.test.options = chooseOptions(draft, *function, settings);
  spreadOut(draft, *function, spread, generated.test.options);
  generated.test.schedule = spread.schedule;
  llvm::raw_string_ostream text(generated.test.program);
  function->print(text, OpPrintingFlags().useLocalScope());
  text << '\n';
  bool isStatic = llvm::all_of(function->getArgumentTypes(), [](Type type) {
    return cast<ShapedType>(type).hasStaticShape();
  });
  for (size_t number = 0; number < (isStatic ? kChosenCalls : kCalls); ++number)
    generated.test.calls.push_back(makeCall(draft, settings, number));
  function->walk([&](Operation *op) {
    draft.note("op", op->getName().getStringRef());
    generated.ops +=
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>) &&
        !isa<arith::ConstantOp, tensor::EmptyOp>(op);
  });
  constexpr std::array kModes = {"exact", "realistic", "special"};
  draft.note("values", kModes[static_cast<size_t>(settings.mode)]);
  generated.features = draft.features;
  return generated;
}

} // namespace tercet::fuzz
