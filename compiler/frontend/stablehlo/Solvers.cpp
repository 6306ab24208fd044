// cholesky and triangular_solve.

#include "compiler/frontend/builder/Elimination.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Lowerings.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

Tensor flipIf(bool condition, Builder &builder, const Tensor &x) {
  Loops order = loopRange(0, x.getRank());
  std::reverse(order.end() - 2, order.end());
  return condition ? transpose(builder, x, order) : x;
}

bool isSquare(Instruction &op, const Tensor &a) {
  return op.expect(a.getRank() >= 2 && isa<FloatType>(a.type),
                   "matrices of floats") &&
         op.require(equal(a.shape.end()[-2], a.shape.back()),
                    "a matrix is {} by {}; expected a square",
                    ArrayRef(a.shape).take_back(2));
}

LogicalResult lowerCholesky(Instruction &op) {
  if (!isSquare(op, op[0]))
    return failure();
  bool isUpper = !op.getFlag("lower");
  FailureOr<Tensor> factor =
      factorCholesky(op.builder, flipIf(isUpper, op.builder, op[0]));
  return failed(factor) ? failure()
                        : op.yield(flipIf(isUpper, op.builder, *factor));
}

/// `x a = b` is the transpose of a system with `a` on the left.
LogicalResult lowerTriangularSolve(Instruction &op) {
  if (!isSquare(op, op[0]) ||
      !op.expect(op[1].type == op[0].type && op[1].getRank() == op[0].getRank(),
                 "operands of one type and rank"))
    return failure();
  bool isRight = !op.getFlag("left_side"),
       isFlipped = isRight == (op.getText("transpose_a") == "NO_TRANSPOSE");
  Tensor b = flipIf(isRight, op.builder, op[1]);
  Exprs shape = op[0].shape;
  shape.back() = b.shape.back();
  if (!op.requireShape(b, shape, "the right-hand side"))
    return failure();
  FailureOr<Tensor> x = solveTriangular(
      op.builder, flipIf(isFlipped, op.builder, op[0]), b,
      op.getFlag("lower") != isFlipped, op.getFlag("unit_diagonal"));
  return failed(x) ? failure() : op.yield(flipIf(isRight, op.builder, *x));
}

} // namespace

void addSolvers(LoweringTable &table) {
  table["cholesky"] = {lowerCholesky};
  table["triangular_solve"] = {lowerTriangularSolve, 2};
}

} // namespace tercet::frontend::stablehlo
