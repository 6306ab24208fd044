// cholesky and triangular_solve, and the calls of LAPACK that JAX writes in
// their place for a CPU.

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

/// LAPACK's parameters are letters.
bool isLetter(Instruction &op, StringRef name, char letter) {
  return op.getInteger(name) == letter;
}

LogicalResult yieldFactor(Instruction &op, bool isUpper) {
  if (!isSquare(op, op[0]))
    return failure();
  FailureOr<Tensor> factor =
      factorCholesky(op.builder, flipIf(isUpper, op.builder, op[0]));
  return failed(factor) ? failure()
                        : op.yield(flipIf(isUpper, op.builder, *factor));
}

LogicalResult lowerCholesky(Instruction &op) {
  return yieldFactor(op, /*isUpper=*/!op.getFlag("lower"));
}

/// It keeps the other triangle, and also gives the order of the first leading
/// minor that is not positive definite, or else 0.
LogicalResult lowerPotrf(Instruction &op) {
  bool isUpper = isLetter(op, "uplo", 'U');
  if (failed(yieldFactor(op, isUpper)))
    return failure();
  Builder &builder = op.builder;
  Tensor factor = op.results.pop_back_val();
  unsigned row = factor.getRank() - 2;
  Loops diagonal = loopRange(0, row + 1);
  diagonal.push_back(row);
  Type i32 = builder.ir.getI32Type();
  Tensor first =
      reduce(builder, ArrayRef(factor.shape).drop_back(), loopRange(0, row),
             Combiner::Min, i32, access(factor, diagonal), [&](Body &in) {
               return in[0].isNaN().select(in.index(row) + 1, INT32_MAX);
             });
  op.results = {
      generate(builder, factor.shape, factor.type,
               {access(factor), access(op[0])},
               [&](Body &in) {
                 Scalar i = in.index(row), j = in.index(row + 1);
                 return (isUpper ? i <= j : j <= i).select(in[0], in[1]);
               }),
      generate(builder, first.shape, i32, access(first),
               [](Body &in) { return (in[0] < INT32_MAX).select(in[0], 0); })};
  return success();
}

struct TriangularSystem {
  bool isRight, isTransposed, isLower, hasUnitDiagonal;
};

/// `x a = b` is the transpose of a system with `a` on the left.
LogicalResult yieldSolution(Instruction &op, TriangularSystem system) {
  if (!isSquare(op, op[0]) ||
      !op.expect(op[1].type == op[0].type && op[1].getRank() == op[0].getRank(),
                 "operands of one type and rank"))
    return failure();
  bool isRight = system.isRight, isFlipped = isRight != system.isTransposed;
  Tensor b = flipIf(isRight, op.builder, op[1]);
  Exprs shape = op[0].shape;
  shape.back() = b.shape.back();
  if (!op.requireShape(b, shape, "the right-hand side"))
    return failure();
  FailureOr<Tensor> x =
      solveTriangular(op.builder, flipIf(isFlipped, op.builder, op[0]), b,
                      system.isLower != isFlipped, system.hasUnitDiagonal);
  return failed(x) ? failure() : op.yield(flipIf(isRight, op.builder, *x));
}

LogicalResult lowerTriangularSolve(Instruction &op) {
  return yieldSolution(
      op, {.isRight = !op.getFlag("left_side"),
           .isTransposed = op.getText("transpose_a") != "NO_TRANSPOSE",
           .isLower = op.getFlag("lower"),
           .hasUnitDiagonal = op.getFlag("unit_diagonal")});
}

LogicalResult lowerTrsm(Instruction &op) {
  return yieldSolution(op, {.isRight = isLetter(op, "side", 'R'),
                            .isTransposed = !isLetter(op, "trans_x", 'N'),
                            .isLower = isLetter(op, "uplo", 'L'),
                            .hasUnitDiagonal = isLetter(op, "diag", 'U')});
}

} // namespace

void addSolvers(LoweringTable &table) {
  table["@lapack_spotrf_ffi"] =
      table["@lapack_dpotrf_ffi"] = {lowerPotrf, 1, 2};
  table["@lapack_strsm_ffi"] = table["@lapack_dtrsm_ffi"] = {lowerTrsm, 2};
  table["cholesky"] = {lowerCholesky};
  table["triangular_solve"] = {lowerTriangularSolve, 2};
}

} // namespace tercet::frontend::stablehlo
