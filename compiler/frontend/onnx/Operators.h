// Finds what a node's operator means: a function of the model, or a schema of
// ONNX. libonnx reports errors by exceptions, which stop here.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPERATORS_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPERATORS_H

#include "compiler/frontend/builder/Tensor.h"

#include "mlir/IR/Location.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/StringMap.h"

#include "onnx/defs/schema.h"

#include <map>

namespace tercet::frontend {

/// The version that a model or function imports of each domain.
class Opsets {
public:
  explicit Opsets(
      const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &ids);

  /// 0 for a domain that is not imported.
  int getVersion(llvm::StringRef domain) const;
  const onnx::OpSchema *findSchema(const onnx::NodeProto &node) const;

private:
  llvm::StringMap<int> versions;
};

class Functions {
public:
  explicit Functions(const onnx::ModelProto &model);

  const onnx::FunctionProto *find(const onnx::NodeProto &node) const;

private:
  std::map<std::array<std::string, 3>, const onnx::FunctionProto *> functions;
};

/// The operator, after "domain." if that is not ONNX's own.
std::string getOperatorName(const onnx::NodeProto &node);

/// Names the node for a user, who may have left it unnamed.
std::string describeNode(const onnx::NodeProto &node);

/// Checks the numbers of inputs and outputs, and the attributes' types.
mlir::LogicalResult verifyNode(mlir::Location location,
                               const onnx::OpSchema &schema,
                               const onnx::NodeProto &node);

mlir::LogicalResult
verifyInputTypes(mlir::Location location, const onnx::OpSchema &schema,
                 llvm::ArrayRef<std::optional<Tensor>> inputs);

/// The function by which ONNX defines the operator, if it does.
std::optional<onnx::FunctionProto>
expandSchema(const onnx::OpSchema &schema, int version,
             const onnx::NodeProto &node,
             const std::vector<onnx::TypeProto> &inputTypes);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPERATORS_H
