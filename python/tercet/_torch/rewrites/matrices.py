"""Factors and solvers of small matrices, unrolled into a few elementwise ops for each column.

Where PyTorch would raise for a singular or indefinite matrix, the call fails.
"""

import torch
from torch import Tensor

from tercet._torch.rewrites.table import REWRITES, aten, count_along, rewrite

LONGEST_SIDE = 64


def count_steps(*sides: int) -> range:
    if not all(isinstance(side, int) for side in sides) or min(sides) > LONGEST_SIDE:
        raise ValueError(f"its matrices need a static side of at most {LONGEST_SIDE}")
    return range(min(sides))


def count_to_first(flags: Tensor) -> Tensor:
    """LAPACK's `info`: the first of a row's flags that is set, counted from 1, or else 0."""
    return torch.cat([~flags.any(-1, keepdim=True), flags], -1).int().argmax(-1).int()


def check(result: Tensor, info: Tensor) -> Tensor:
    """ONNX has no assertion, but an index out of range fails the call."""
    return result * result.new_ones(1)[info.bool().any().long().reshape(1)].reshape(())


def substitute(a: Tensor, b: Tensor, upper: bool, is_unit: bool = False) -> Tensor:
    """Solves `a x = b`, reading one triangle of `a`."""
    b, rows = (
        b.expand(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]),
        count_along(b, -2),
    )
    for k in count_steps(a.shape[-1])[:: -1 if upper else 1]:
        column, solved = a[..., k : k + 1], b[..., k : k + 1, :]
        solved = solved if is_unit else solved / column[..., k : k + 1, :]
        b = torch.where(
            rows == k, solved, torch.where(rows < k if upper else rows > k, b - column * solved, b)
        )
    return b.clone()


@rewrite(aten.linalg_solve_triangular.default)
def solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    return (
        substitute(a, b, upper, unitriangular)
        if left
        else substitute(a.mT, b.mT, not upper, unitriangular).mT
    )


@rewrite(aten.triangular_solve.default)
def triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    x = substitute(a.mT if transpose else a, b, upper != transpose, unitriangular)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:]).clone()


@rewrite(aten.linalg_cholesky_ex.default)
def cholesky(
    a: Tensor, *, upper: bool = False, check_errors: bool = False
) -> tuple[Tensor, Tensor]:
    a, columns = a.mT if upper else a, count_along(a, -1)
    for k in count_steps(a.shape[-1]):
        column = a[..., k : k + 1] / a[..., k : k + 1, k : k + 1].sqrt()
        a = torch.where(columns == k, column, torch.where(columns > k, a - column * column.mT, a))
    factor = a.tril().mT if upper else a.tril()
    info = count_to_first(~(a.diagonal(0, -2, -1) > 0))
    return check(factor, info) if check_errors else factor, info


@rewrite(aten.cholesky_solve.default)
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    return substitute(lower.mT, substitute(lower, b, upper=False), upper=True)


def make_identity(a: Tensor) -> Tensor:
    return (count_along(a, -2) == count_along(a, -2).mT).to(a.dtype)


REWRITES[aten.cholesky.default] = lambda a, upper=False: check(*cholesky(a, upper=upper))
REWRITES[aten.cholesky_inverse.default] = lambda a, upper=False: cholesky_solve(
    make_identity(a), a, upper
)


def exchange(a: Tensor, k: int, other: Tensor) -> Tensor:
    """Swaps row `k` with the row that each matrix names."""
    rows, other = count_along(a, -2), other[..., None, None].long()
    return a.gather(
        -2, torch.where(rows == k, other, torch.where(rows == other, k, rows)).expand(a.shape)
    )


@rewrite(aten.linalg_lu_factor_ex.default)
def factor_lu(
    a: Tensor, *, pivot: bool = True, check_errors: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    rows, columns, pivots = count_along(a, -2), count_along(a, -1), []
    for k in count_steps(*a.shape[-2:]):
        best = a[..., k:, k].abs().argmax(-1) * pivot + k
        a = exchange(a, k, best)
        first = a[..., k : k + 1, k : k + 1]
        factors = a[..., k : k + 1] / torch.where(first == 0, 1, first)
        reduced = torch.where(columns == k, factors, a - factors * a[..., k : k + 1, :])
        a = torch.where((rows > k) & (columns >= k), reduced, a)
        pivots.append(best + 1)
    chosen = torch.stack(pivots, -1) if pivots else a.new_zeros(*a.shape[:-2], 0)
    info = count_to_first(a.diagonal(0, -2, -1) == 0)
    return check(a, info) if check_errors else a.clone(), chosen.int(), info


def permute(b: Tensor, pivots: Tensor, order: int = 1) -> Tensor:
    b = b.expand(*torch.broadcast_shapes(pivots.shape[:-1], b.shape[:-2]), *b.shape[-2:])
    for k in count_steps(pivots.shape[-1])[::order]:
        b = exchange(b, k, pivots[..., k] - 1)
    return b


@rewrite(aten.lu_unpack.default)
def unpack_lu(
    lu: Tensor, pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    side, identity = min(lu.shape[-2:]), make_identity(lu)
    return (
        permute(identity, pivots, -1).clone() if unpack_pivots else lu.new_zeros(0),
        lu[..., :side].tril(-1) + identity[:, :side] if unpack_data else lu.new_zeros(0),
        lu[..., :side, :].triu() if unpack_data else lu.new_zeros(0),
    )


@rewrite(aten.linalg_lu.default)
def lu(a: Tensor, *, pivot: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    factors, pivots, _ = factor_lu(a, pivot=pivot)
    return unpack_lu(factors, pivots, unpack_pivots=pivot)


@rewrite(aten.linalg_lu_solve.default)
def solve_lu(
    lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return solve_lu(lu, pivots, b.mT, adjoint=not adjoint).mT
    if adjoint:
        return permute(
            substitute(lu.mT, substitute(lu.mT, b, False), True, is_unit=True), pivots, -1
        )
    return substitute(lu, substitute(lu, permute(b, pivots), False, is_unit=True), True)


@rewrite(aten._linalg_solve_ex.default)
def solve(
    a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False
) -> tuple[Tensor, ...]:
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    factors, pivots, info = factor_lu(a, check_errors=check_errors)
    x = solve_lu(factors, pivots, b[..., None] if is_vector else b, left=left)
    return x[..., 0] if is_vector else x, factors, pivots, info


@rewrite(aten.linalg_inv_ex.default)
def invert(a: Tensor, *, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    factors, pivots, info = factor_lu(a, check_errors=check_errors)
    return solve_lu(factors, pivots, make_identity(a)), info


@rewrite(aten._linalg_slogdet.default)
def slogdet(a: Tensor) -> tuple[Tensor, ...]:
    factors, pivots, _ = factor_lu(a)
    diagonal = factors.diagonal(0, -2, -1)
    signs = torch.where(pivots == count_along(pivots, -1) + 1, diagonal, -diagonal).sign()
    return signs.prod(-1), diagonal.abs().log().sum(-1), factors, pivots


REWRITES[aten.linalg_cholesky.default] = REWRITES[aten.cholesky.default]
REWRITES[aten.linalg_inv.default] = lambda a: invert(a, check_errors=True)[0]
REWRITES[aten.linalg_lu_factor.default] = lambda a, **named: factor_lu(
    a, **named, check_errors=True
)[:2]
REWRITES[aten.linalg_solve.default] = lambda a, b, **named: solve(a, b, **named, check_errors=True)[
    0
]
