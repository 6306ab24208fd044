#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/ir/Dialect.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_CONVERTTOSPIRV
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

using spirv::Capability;
using spirv::StorageClass;

/// Of the function that holds `op`.
struct Variables {
  Variables(Operation *op, TypeRange types) {
    auto b = Builder::atBlockBegin(
        op->getLoc(), &op->getParentOfType<spirv::FuncOp>().front());
    for (Type type : types)
      pointers.push_back(b.create<spirv::VariableOp>(
          spirv::PointerType::get(type, StorageClass::Function),
          StorageClass::Function, Value()));
  }

  Values load(Builder &b) const {
    return llvm::map_to_vector(pointers, [&](Value pointer) -> Value {
      return b.create<spirv::LoadOp>(pointer);
    });
  }
  void store(Builder &b, ValueRange values) const {
    for (auto [pointer, value] : llvm::zip(pointers, values))
      b.create<spirv::StoreOp>(pointer, value);
  }

  Values pointers;
};

/// Moves `body` into `to`, and gives what it yields. `b` is left at the end.
Values moveBody(Builder &b, Block &body, ValueRange arguments, Block *to) {
  IRRewriter(b).mergeBlocks(&body, to, arguments);
  Values yielded(to->back().getOperands());
  to->back().erase();
  b.setInsertionPointToEnd(to);
  return yielded;
}

void convertBranch(scf::IfOp op) {
  Builder b(op.getLoc(), op);
  Variables results(op, op.getResultTypes());
  Region &region =
      b.create<spirv::SelectionOp>(spirv::SelectionControl::None).getBody();
  Block *header = b.createBlock(&region),
        *merge = b.createBlock(&region, region.end());
  b.create<spirv::MergeOp>();
  SmallVector<Block *> sides;
  for (Region &side : op->getRegions()) {
    sides.push_back(side.empty() ? merge : b.createBlock(merge));
    if (side.empty())
      continue;
    results.store(b, moveBody(b, side.front(), {}, sides.back()));
    b.create<spirv::BranchOp>(merge);
  }
  b.setInsertionPointToEnd(header);
  b.create<spirv::BranchConditionalOp>(op.getCondition(), sides[0],
                                       ValueRange(), sides[1], ValueRange());
  b.setInsertionPoint(op);
  IRRewriter(b).replaceOp(op, results.load(b));
}

void convertLoop(scf::WhileOp op) {
  Builder b(op.getLoc(), op);
  auto loop =
      b.create<spirv::LoopOp>(op.getResultTypes(), spirv::LoopControl::None);
  Region &region = loop.getBody();
  auto addBlock = [&] { return b.createBlock(&region, region.end()); };
  Block *entry = addBlock(), *header = addBlock(), *before = addBlock();
  Block *after = addBlock(), *again = addBlock(), *merge = addBlock();
  auto jump = [&](Block *from, Block *to, ValueRange values = {}) {
    b.setInsertionPointToEnd(from);
    b.create<spirv::BranchOp>(to, values);
  };
  for (Value first : op.getInits())
    header->addArgument(first.getType(), op.getLoc());
  jump(entry, header, op.getInits());
  jump(header, before);

  Values test =
      moveBody(b, *op.getBeforeBody(), header->getArguments(), before);
  ValueRange passed = ValueRange(test).drop_front();
  b.create<spirv::BranchConditionalOp>(test.front(), after, ValueRange(), merge,
                                       ValueRange());
  jump(again, header, moveBody(b, *op.getAfterBody(), passed, after));
  jump(after, again);
  b.setInsertionPointToEnd(merge);
  b.create<spirv::MergeOp>(passed);
  IRRewriter(b).replaceOp(op, loop);
}

void convertDirectly(Operation *operation) {
  IRRewriter rewriter(operation);
  TypeSwitch<Operation *>(operation)
      .Case(convertBranch)
      .Case(convertLoop)
      // Upstream has no pattern for it.
      .Case([&](math::CtPopOp op) {
        rewriter.replaceOpWithNewOp<spirv::BitCountOp>(op, op.getOperand());
      })
      .Case([&](func::CallOp op) {
        rewriter.replaceOpWithNewOp<spirv::FunctionCallOp>(
            op, op.getType(0), op.getCalleeAttr(), op.getOperands());
      })
      .Case([&](func::ReturnOp op) {
        if (op.getNumOperands() == 0)
          rewriter.replaceOpWithNewOp<spirv::ReturnOp>(op);
        else
          rewriter.replaceOpWithNewOp<spirv::ReturnValueOp>(op,
                                                            op.getOperand(0));
      });
}

/// Gives the values of an entry's arguments, as abi/LaunchAbi.h passes them.
class Arguments {
public:
  Arguments(spirv::ModuleOp module, Block *entry)
      : globals(Builder::atBlockBegin(module.getLoc(), module.getBody())),
        b(Builder::atBlockBegin(module.getLoc(), entry)) {
    auto words =
        spirv::ArrayType::get(b.getI64Type(), kPushedWords, sizeof(int64_t));
    pushed =
        b.create<spirv::AddressOfOp>(globals.create<spirv::GlobalVariableOp>(
            spirv::PointerType::get(spirv::StructType::get({words}, {0}),
                                    StorageClass::PushConstant),
            "pushed", FlatSymbolRefAttr()));
  }

  Values get(size_t count) {
    using enum spirv::BuiltIn;
    Bits size(b, read(SubgroupSize, b.getI32Type()));
    Bits start = size * read(SubgroupId, b.getI32Type());
    Bits thread = start + read(SubgroupLocalInvocationId, b.getI32Type());
    Value block = b.create<spirv::CompositeExtractOp>(
        read(WorkgroupId, VectorType::get(3, b.getI32Type())), 0);
    Bits numbers = getPushed(1);
    Values values = {thread.resize(64),
                     ((numbers >> 32).resize(32) + block).resize(64),
                     size.resize(64),
                     start.resize(64),
                     numbers & (kWordsInMemory - 1),
                     getPushed(0)};
    size_t words = count - kFirstWord;
    // Lavapipe would make a load in a branch even if no thread took it, so this
    // one always has an address: if not the words', then the record's.
    Value arePushed = both(b, flag(b, words <= kMostPushedArguments),
                           (numbers & kWordsInMemory).equals(0));
    Bits address = Bits(b, values[kRecord])
                       .onlyIf(arePushed, Value(getPushed(kFixedWords)));
    for (size_t i = 0; i < words; ++i) {
      Bits loaded = load(address + i * sizeof(int64_t));
      values.push_back(
          words <= kMostPushedArguments
              ? getPushed(kFixedWords + i).onlyIf(arePushed, Value(loaded))
              : loaded);
    }
    return values;
  }

private:
  Value read(spirv::BuiltIn builtIn, Type type) {
    return b.create<spirv::LoadOp>(
        b.create<spirv::AddressOfOp>(globals.create<spirv::GlobalVariableOp>(
            spirv::PointerType::get(type, StorageClass::Input),
            stringifyBuiltIn(builtIn), builtIn)));
  }

  Bits getPushed(size_t word) {
    Values path;
    for (size_t step : {size_t{0}, word})
      path.push_back(b.create<spirv::ConstantOp>(
          b.getI32Type(), b.getI32IntegerAttr(static_cast<int>(step))));
    return {b, b.create<spirv::LoadOp>(
                   b.create<spirv::AccessChainOp>(pushed, path))};
  }

  Bits load(Bits address) {
    Value pointer = b.create<spirv::ConvertUToPtrOp>(
        spirv::PointerType::get(b.getI64Type(),
                                StorageClass::PhysicalStorageBuffer),
        address);
    return {b, b.create<spirv::LoadOp>(pointer,
                                       b.getAttr<spirv::MemoryAccessAttr>(
                                           spirv::MemoryAccess::Aligned),
                                       b.getI32IntegerAttr(sizeof(int64_t)))};
  }

  Builder globals, b;
  Value pushed;
};

/// Whether `tercet-vulkan-expand-floats` has left any of that to the device.
bool convertsHalves(Operation *module) {
  return module->walk([](spirv::FConvertOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Those that only some modules need.
void addCapabilities(Type type, SetVector<Capability> &needed) {
  if (type.isF64())
    needed.insert(Capability::Float64);
  if (type.isInteger(16))
    needed.insert(Capability::StorageBuffer16BitAccess);
  if (auto pointer = dyn_cast<spirv::PointerType>(type);
      pointer && pointer.getPointeeType().isInteger(8))
    needed.insert(Capability::StorageBuffer8BitAccess);
  if (auto matrix = dyn_cast<spirv::CooperativeMatrixType>(type)) {
    needed.insert(Capability::CooperativeMatrixKHR);
    if (matrix.getElementType().isF16())
      needed.insert(Capability::Float16);
    if (matrix.getElementType().isInteger(8))
      needed.insert(Capability::Int8);
  }
}

struct ConvertToSpirv : impl::ConvertToSpirvBase<ConvertToSpirv> {
  using Base::Base;

  spirv::VerCapExtAttr findRequirements() {
    using enum Capability;
    SetVector<Capability> needed;
    needed.insert_range(std::array{
        Shader, Int64, PhysicalStorageBufferAddresses, VulkanMemoryModel,
        VulkanMemoryModelDeviceScope, GroupNonUniform, GroupNonUniformShuffle,
        RoundingModeRTE, SignedZeroInfNanPreserve});
    getOperation().walk([&](Operation *op) {
      for (Type type : op->getResultTypes())
        addCapabilities(type, needed);
      if (isa<spirv::SDotOp>(op))
        needed.insert_range(
            std::array{DotProduct, DotProductInput4x8BitPacked});
    });
    if (convertsHalves(getOperation()))
      needed.insert_range(std::array{Float16, DenormPreserve});
    if (preservesF32 || (preservesF64 && needed.contains(Float64)))
      needed.insert(DenormPreserve);
    SmallVector<spirv::Extension> extensions;
    if (needed.contains(CooperativeMatrixKHR))
      extensions.push_back(spirv::Extension::SPV_KHR_cooperative_matrix);
    if (needed.contains(DotProduct))
      extensions.push_back(spirv::Extension::SPV_KHR_integer_dot_product);
    return spirv::VerCapExtAttr::get(
        spirv::Version::V_1_5, needed.getArrayRef(), extensions, &getContext());
  }

  void moveFunction(Builder &b, spirv::ModuleOp module, func::FuncOp old) {
    bool isEntry = old.getName() == kEntryName;
    auto function = b.create<spirv::FuncOp>(old.getName(),
                                            isEntry ? b.getFunctionType({}, {})
                                                    : old.getFunctionType());
    Block *block = function.addEntryBlock();
    IRRewriter(b).mergeBlocks(
        &old.front(), block,
        isEntry ? Arguments(module, block).get(old.getNumArguments())
                : Values(block->getArguments()));
    old.erase();
    for (auto variable : llvm::to_vector(block->getOps<spirv::VariableOp>()))
      variable->moveBefore(block, block->begin());
    function.walk(convertDirectly);
  }

  void declareEntry(Builder &b, spirv::ModuleOp module) {
    using enum spirv::ExecutionMode;
    auto entry = module.lookupSymbol<spirv::FuncOp>(kEntryName);
    SmallVector<Attribute> interface;
    for (auto variable : module.getOps<spirv::GlobalVariableOp>())
      interface.push_back(SymbolRefAttr::get(variable));
    b.create<spirv::EntryPointOp>(spirv::ExecutionModel::GLCompute, entry,
                                  interface);
    b.create<spirv::ExecutionModeOp>(entry, LocalSize, ArrayRef{1, 1, 1});
    bool hasF64 = llvm::is_contained(
        module.getVceTripleAttr().getCapabilities(), Capability::Float64);
    for (int32_t width = convertsHalves(module) ? 16 : 32;
         width <= (hasF64 ? 64 : 32); width *= 2)
      for (auto mode :
           {RoundingModeRTE, SignedZeroInfNanPreserve, DenormPreserve})
        if (mode != DenormPreserve || width == 16 ||
            (width == 32 ? preservesF32 : preservesF64))
          b.create<spirv::ExecutionModeOp>(entry, mode, ArrayRef(width));
  }

  LogicalResult convertArithmetic(spirv::ModuleOp module) {
    SPIRVTypeConverter converter(spirv::TargetEnvAttr::get(
        module.getVceTripleAttr(),
        spirv::getDefaultResourceLimits(&getContext())));
    RewritePatternSet patterns(&getContext());
    arith::populateArithToSPIRVPatterns(converter, patterns);
    populateMathToSPIRVPatterns(converter, patterns);
    ConversionTarget target(getContext());
    target.addLegalDialect<spirv::SPIRVDialect>();
    // These are OpenCL's.
    target.addIllegalOp<spirv::CLFmaOp, spirv::CLRsqrtOp, spirv::CLSMaxOp,
                        spirv::CLSMinOp, spirv::CLUMaxOp, spirv::CLUMinOp>();
    if (failed(applyFullConversion(module, target, std::move(patterns))))
      return failure();
    // A driver would otherwise reorder them too.
    module.walk([](Operation *op) {
      if (isa<spirv::FAddOp, spirv::FMulOp, spirv::FSubOp>(op))
        op->setAttr("no_contraction", UnitAttr::get(op->getContext()));
    });
    // GLSL's need not keep a NaN or an infinity. These two do, and a driver is
    // free to fuse them.
    module.walk([](spirv::GLFmaOp op) {
      Builder b(op.getLoc(), op);
      Value product = b.create<spirv::FMulOp>(op.getX(), op.getY());
      IRRewriter(b).replaceOpWithNewOp<spirv::FAddOp>(op, product, op.getZ());
    });
    return success();
  }

  void runOnOperation() override {
    auto contents =
        llvm::to_vector(llvm::make_pointer_range(*getOperation().getBody()));
    auto b =
        Builder::atBlockEnd(getOperation().getLoc(), getOperation().getBody());
    auto module = b.create<spirv::ModuleOp>(
        spirv::AddressingModel::PhysicalStorageBuffer64,
        spirv::MemoryModel::Vulkan, findRequirements());
    b.setInsertionPointToEnd(module.getBody());
    for (Operation *op : contents)
      if (auto function = dyn_cast<func::FuncOp>(op))
        moveFunction(b, module, function);
      else
        op->moveBefore(module.getBody(), module.getBody()->begin());
    declareEntry(b, module);
    if (failed(convertArithmetic(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet::vulkan
