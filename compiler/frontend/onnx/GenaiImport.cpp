// In a decoder from onnxruntime-genai's builder, only GroupQueryAttention mixes
// tokens. So the graph can take the tokens of many sequences as one row, if
// that operator knows whose they are.

#include "compiler/frontend/builder/Cleanup.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/generation/Generation.h"
#include "compiler/frontend/onnx/GraphImporter.h"
#include "compiler/frontend/onnx/ModelFile.h"
#include "compiler/frontend/onnx/OnnxImport.h"
#include "compiler/frontend/onnx/PackedProjections.h"
#include "compiler/frontend/onnx/TensorData.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

constexpr StringRef kAttention = "com.microsoft.GroupQueryAttention",
                    kRope = "com.microsoft.RotaryEmbedding";

bool takesPast(const onnx::NodeProto &node, size_t input) {
  return getOperatorName(node) == kAttention && (input == 3 || input == 4);
}

bool takesLengths(const onnx::NodeProto &node, size_t input) {
  return getOperatorName(node) == kAttention && (input == 5 || input == 6);
}

/// The input that has cos_cache, which sin_cache follows.
std::optional<unsigned> findCosines(const onnx::NodeProto &node) {
  std::string name = getOperatorName(node);
  if (name == kRope)
    return 2;
  return name == kAttention ? std::optional(7U) : std::nullopt;
}

bool hasOnlyConstantGraphs(const onnx::NodeProto &node) {
  return llvm::all_of(node.attribute(), [](const onnx::AttributeProto &each) {
    return llvm::all_of(each.g().node(), [](const onnx::NodeProto &inner) {
      return inner.op_type() == "Constant";
    });
  });
}

/// The mask and the pasts get stand-ins, so nothing may depend on them. But the
/// mask's length may choose the tables of a rope. It then chooses the short
/// ones, whose size limits the context.
LogicalResult checkStandIns(Builder &builder, const onnx::GraphProto &graph,
                            const GenaiExport &decoder,
                            llvm::StringSet<> pasts) {
  llvm::StringSet<> fromMask = {decoder.mask}, caches = pasts;
  for (const onnx::NodeProto &node : graph.node()) {
    bool isAttention = getOperatorName(node) == kAttention, readsMask = false;
    std::optional<unsigned> cosines = findCosines(node);
    for (auto [i, name] : llvm::enumerate(node.input())) {
      if (takesPast(node, i) ? !pasts.erase(name) : caches.contains(name))
        return builder.error()
               << describeNode(node) << " reads " << quote(name)
               << "; expected only GroupQueryAttention, with a past of its own";
      readsMask |= fromMask.contains(name) && !takesLengths(node, i) &&
                   !(cosines && (i == *cosines || i == *cosines + 1));
    }
    if (!hasOnlyConstantGraphs(node))
      return builder.error()
             << describeNode(node) << " has a subgraph that is not constant";
    for (auto [i, name] : llvm::enumerate(node.output())) {
      if (readsMask && !name.empty())
        fromMask.insert(name);
      if (isAttention && i > 0 && !name.empty())
        caches.insert(name);
    }
  }
  if (fromMask.contains(decoder.logits))
    return builder.error() << "the logits depend on " << quote(decoder.mask)
                           << " other than by GroupQueryAttention's lengths";
  return success();
}

/// The matmul that gives the logits, but for scaling, a bias or a cap.
const onnx::NodeProto *findHead(const onnx::GraphProto &graph, StringRef name) {
  for (const onnx::NodeProto &node : llvm::reverse(graph.node())) {
    if (!llvm::is_contained(node.output(), name) || node.input().empty())
      continue;
    if (StringRef(node.op_type()).starts_with("MatMul"))
      return &node;
    if (!llvm::is_contained({"Add", "Cast", "Div", "Mul", "Tanh"},
                            StringRef(node.op_type())))
      break;
    name = node.input(0);
  }
  return nullptr;
}

/// From [1, token, width] to [1, wanted, width].
FailureOr<Tensor> takeWanted(Builder &builder, const Generation &generation,
                             const Tensor &x) {
  const Expr &tokens = generation.getTokens().shape[0];
  if (x.getRank() != 3 || !builder.sizes.proves(both(
                              equal(x.shape[0], 1), equal(x.shape[1], tokens))))
    return builder.error() << "the model must give logits for each token; "
                              "export it without prune_lm_head";
  const Tensor &wanted = generation.getWanted();
  return generate(builder, {1, wanted.shape[0], x.shape[2]}, x.type,
                  access(wanted, 1U), [&](Body &in) {
                    return in.read(
                        x, {in.index(0),
                            in.checkIndex(in[0], tokens, /*wraps=*/false),
                            in.index(2)});
                  });
}

FailureOr<llvm::StringMap<Tensor>> makeInputs(Builder &builder,
                                              const onnx::GraphProto &graph,
                                              const GenaiExport &decoder,
                                              const Generation &generation) {
  llvm::StringSet<> initializers, pasts;
  for (const onnx::TensorProto &initializer : graph.initializer())
    initializers.insert(initializer.name());
  for (const onnx::NodeProto &node : graph.node())
    for (auto [i, name] : llvm::enumerate(node.input()))
      if (takesPast(node, i))
        pasts.insert(name);

  llvm::StringMap<Tensor> inputs;
  llvm::StringSet<> given;
  for (const onnx::ValueInfoProto &info : graph.input()) {
    const std::string &name = info.name();
    if (initializers.contains(name))
      continue;
    FailureOr<Type> type = getElementType(builder.ir.getLoc(),
                                          info.type().tensor_type().elem_type(),
                                          "input " + quote(name));
    if (failed(type))
      return failure();
    if (name == decoder.tokens || name == decoder.positions) {
      const Tensor &row = name == decoder.tokens ? generation.getTokens()
                                                 : generation.getPositions();
      inputs[name] =
          convert(builder, reshape(builder, row, {1, row.shape[0]}), *type);
    } else if (name == decoder.mask) {
      inputs[name] =
          builder.createFilled({1, 1}, Scalar::constant(builder.ir, *type, 1));
    } else if (pasts.contains(name)) {
      inputs[name] = builder.createEmpty({1, 0, 0, 0}, *type);
      given.insert(name);
    } else {
      return builder.error() << "the model has the input " << quote(name)
                             << "; expected only tokens, positions, a mask and "
                                "GroupQueryAttention's pasts";
    }
  }
  if (failed(checkStandIns(builder, graph, decoder, std::move(given))))
    return failure();
  return inputs;
}

LogicalResult lowerDecoder(Builder &builder,
                           const std::shared_ptr<const onnx::ModelProto> &model,
                           const GenaiExport &decoder, Generation &generation,
                           bool splitsHeads) {
  const onnx::GraphProto &graph = model->graph();
  FailureOr<llvm::StringMap<Tensor>> inputs =
      makeInputs(builder, graph, decoder, generation);
  if (failed(inputs))
    return failure();
  auto declared =
      llvm::find_if(graph.output(), [&](const onnx::ValueInfoProto &info) {
        return info.name() == decoder.logits;
      });
  if (declared == graph.output().end())
    return builder.error() << "the model has no output "
                           << quote(decoder.logits);

  const onnx::NodeProto *head = findHead(graph, decoder.logits);
  bool areWanted = false;
  PackedProjections projections(builder);
  GraphImporter importer(builder, model,
                         llvm::sys::path::parent_path(decoder.path), "");
  importer.adapt = [&](const onnx::NodeProto &proto,
                       const Lowering &usual) -> Lowering {
    return [&, usual](Builder &, Node &node) -> LogicalResult {
      std::optional<unsigned> input = findCosines(proto);
      if (const Tensor *cosines = input ? node.find(*input) : nullptr;
          cosines && cosines->getRank() == 2) {
        std::optional<int64_t> rows =
            builder.sizes.simplify(cosines->shape[0]).getInt64();
        if (!rows)
          return builder.error() << "cos_cache must have a fixed size";
        generation.limitContext(*rows);
      }
      if (getOperatorName(proto) == kAttention)
        return splitsHeads && failed(projections.unpack(node))
                   ? failure()
                   : lowerPagedAttention(builder, node, generation);
      if (decoder.isForCuda && proto.op_type() == "QMoE")
        node.attributes.try_emplace("weights_prepacked", int64_t(1));
      if (&proto == head) {
        FailureOr<Tensor> rows = takeWanted(builder, generation, node[0]);
        if (failed(rows))
          return failure();
        node.inputs[0] = *rows;
        areWanted = true;
      }
      if (failed(usual(builder, node)))
        return failure();
      if (splitsHeads)
        projections.note(getOperatorName(proto), usual, node);
      return success();
    };
  };
  FailureOr<Tensors> outputs = importer.lowerMainGraph(std::move(*inputs));
  if (failed(outputs))
    return failure();
  FailureOr<Tensor> logits = (*outputs)[declared - graph.output().begin()];
  if (!areWanted)
    logits = takeWanted(builder, generation, *logits);
  if (failed(logits) || failed(checkRank(builder, *logits, "the logits", 3, 3)))
    return failure();
  Exprs shape = {generation.getWanted().shape[0], logits->shape[2]};
  if (failed(requireShape(builder, *logits, {1, shape[0], shape[1]},
                          "the logits")))
    return failure();
  return generation.finish(convert(builder, reshape(builder, *logits, shape),
                                   builder.ir.getF32Type()));
}

} // namespace
} // namespace tercet::frontend

OwningOpRef<ModuleOp> tercet::importGenai(const GenaiExport &decoder,
                                          MLIRContext &context,
                                          const ImportOptions &options) {
  using namespace frontend;
  std::shared_ptr<const onnx::ModelProto> model =
      readModel(decoder.path, context, /*exposesValues=*/false);
  if (!model)
    return nullptr;
  Branches branches;
  frontend::Builder builder(context, branches);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.ir.getLoc());
  Generation generation(builder, *module, decoder.context);
  if (failed(lowerDecoder(builder, model, decoder, generation,
                          options.splitsTensors && options.devices > 1)))
    return nullptr;
  eraseRedundantOps(*module);
  return module;
}
