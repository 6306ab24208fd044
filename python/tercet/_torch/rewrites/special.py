"""The families of the gamma and error functions, and Bessel's I, from their series in f64."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tercet._torch.rewrites.arithmetic import log1p
from tercet._torch.rewrites.table import REWRITES, aten

# Those of even index, from 2 on.
BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6
# From here on, those asymptotic series are good to f64.
SHIFT = 10


def add_in_f64(function: Callable[..., Tensor], *ops: Any) -> None:
    def apply(*given: Any) -> Tensor:
        tensors = [each for each in given if isinstance(each, Tensor)]
        dtype = torch.result_type(tensors[0], tensors[-1])
        result = function(*(each.double() if isinstance(each, Tensor) else each for each in given))
        return result.to(dtype if dtype.is_floating_point else torch.get_default_dtype())

    REWRITES.update(dict.fromkeys(ops, apply))


def evaluate(coefficients: list[float], x: Tensor) -> Tensor:
    """They come lowest first."""
    total = torch.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def to_angle(x: Tensor) -> Tensor:
    return (x - x.round()) * math.pi


def lgamma(x: Tensor) -> Tensor:
    y = torch.where(x < 0, 1 - x, x)
    is_small = y < SHIFT
    z = torch.where(is_small, y + SHIFT, y)
    series = evaluate([b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)], 1 / (z * z))
    result = (z - 0.5) * (z.log() - 1) + (math.log(2 * math.pi) - 1) / 2 + series / z
    result = torch.where(
        is_small, result - math.prod((y + k for k in range(1, SHIFT)), start=y).log(), result
    )
    result = torch.where(x < 0, (math.pi / to_angle(x).sin().abs()).log() - result, result)
    return torch.where(x.isinf(), math.inf, torch.where((x == 1) | (x == 2), 0, result))


def digamma(x: Tensor) -> Tensor:
    y = torch.where(x < 0, 1 - x, x)
    z = y + SHIFT
    series = evaluate([0, *(b / (2 * k) for k, b in enumerate(BERNOULLI, 1))], 1 / (z * z))
    result = z.log() - 0.5 / z - series - sum((1 / (y + k) for k in range(1, SHIFT)), start=1 / y)
    return torch.where(
        x < 0, torch.where(x == x.round(), math.nan, result - math.pi / to_angle(x).tan()), result
    )


def sum_powers(s: int, q: Tensor) -> Tensor:
    """Hurwitz's zeta of a positive `q`, by Euler and Maclaurin's formula."""
    z = q + SHIFT + s
    terms = [
        b * math.perm(s + 2 * k - 2, 2 * k - 1) / math.factorial(2 * k)
        for k, b in enumerate(BERNOULLI, 1)
    ]
    tail = z ** (1 - s) * (1 / (s - 1) + (0.5 + evaluate(terms, 1 / (z * z)) / z) / z)
    return sum(((q + k) ** -s for k in range(SHIFT + s)), start=tail)


def polygamma(n: int, x: Tensor) -> Tensor:
    if n == 0:
        return digamma(x)
    # Below 0, the terms are those from the fraction up, and those from it down to x.
    fraction, s = x - x.floor(), n + 1
    negative = sum_powers(s, fraction) + (-1) ** s * (
        sum_powers(s, 1 - fraction) - sum_powers(s, 1 - x)
    )
    return (-1) ** s * math.factorial(n) * torch.where(x < 0, negative, sum_powers(s, x))


def scaled_bessel(order: int, x: Tensor) -> Tensor:
    """Bessel's I, over `exp(|x|)`."""
    size = x.abs()
    near = evaluate(
        [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(36)], size * size / 4
    )
    terms = [
        math.prod(((2 * j - 1) ** 2 - 4 * order) / (8 * j) for j in range(1, k + 1))
        for k in range(20)
    ]
    far = evaluate(terms, 1 / size) / (2 * math.pi * size).sqrt()
    result = torch.where(size < 18, near * (size / 2) ** order * (-size).exp(), far)
    return result * x.sign() if order else result


def erfcx(x: Tensor) -> Tensor:
    """`exp(x^2) erfc(x)`. From 3 on, by Laplace's continued fraction."""
    denominator = x
    for k in range(24, 0, -1):
        denominator = x + k / 2 / denominator
    return torch.where(x < 3, (x * x).exp() * (1 - x.erf()), 1 / (denominator * math.sqrt(math.pi)))


def log_erfc(x: Tensor) -> Tensor:
    return torch.where(x < 3, (1 - x.erf()).log(), erfcx(x).log() - x * x)


def erfc(x: Tensor) -> Tensor:
    """The exporter's is `1 - erf(x)`, which loses the tail."""
    return torch.where(x < 3, 1 - x.erf(), erfcx(x) * (-x * x).exp())


def log_ndtr(x: Tensor) -> Tensor:
    y = x / math.sqrt(2)
    return torch.where(x < 0, log_erfc(-y) - math.log(2), log1p(-erfc(y) / 2))


def invert_erfc(tail: Tensor) -> Tensor:
    """For a tail of up to 1: Winitzki's estimate, and Newton's method on the logarithm."""
    logarithm = (tail * (2 - tail)).log()
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    y = ((middle * middle - logarithm / 0.147).sqrt() - middle).clamp(min=0).sqrt()
    for _ in range(3):
        y = y + (log_erfc(y) - tail.log()) * erfcx(y) * (math.sqrt(math.pi) / 2)
    return torch.where(tail == 0, math.inf, y)


def erfinv(x: Tensor) -> Tensor:
    return torch.where(
        x.abs() < 1e-5, x * (math.sqrt(math.pi) / 2), invert_erfc(1 - x.abs()) * x.sign()
    )


def ndtri(p: Tensor) -> Tensor:
    return invert_erfc(2 * p.minimum(1 - p)) * (p - 0.5).sign() * math.sqrt(2)


add_in_f64(lgamma, aten.lgamma.default)
add_in_f64(digamma, aten.digamma.default)
add_in_f64(polygamma, aten.polygamma.default)
add_in_f64(erfc, aten.erfc.default)
add_in_f64(erfcx, aten.special_erfcx.default)
add_in_f64(erfinv, aten.erfinv.default)
add_in_f64(log_ndtr, aten.special_log_ndtr.default)
add_in_f64(ndtri, aten.special_ndtri.default)
add_in_f64(
    lambda x: torch.where(x == 0, 1, torch.where(x.isinf(), 0, x.sin() / x)),
    aten.special_spherical_bessel_j0.default,
)
add_in_f64(lambda x: scaled_bessel(0, x), aten.special_i0e.default)
add_in_f64(lambda x: scaled_bessel(1, x), aten.special_i1e.default)
add_in_f64(
    lambda x: scaled_bessel(0, x) * x.abs().exp(),
    aten.i0.default,
    aten.special_modified_bessel_i0.default,
)
add_in_f64(
    lambda x: scaled_bessel(1, x) * x.abs().exp(),
    aten.special_i1.default,
    aten.special_modified_bessel_i1.default,
)
