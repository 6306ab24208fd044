"""peers.compare LIBRARY BENCHMARK...: times Tercet beside cuBLAS in bf16, and beside Triton with
the same weight. Activations are drawn from a normal distribution, as a GPU's clock falls with the
power that the values take."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import triton

from .c_api import Session
from .stopwatch import measure
from .triton_matmul import list_variants

ROW = "{:<22} {:>10} {:>8} {:>9} {:>9}  {}"


class Problem:
    def __init__(self, folder: Path) -> None:
        self.weight, *sizes, _ = (folder / "facts").read_text().split()
        self.m, self.n, self.k = m, n, k = [int(size) for size in sizes]
        period = np.load(folder / "period.npz")
        columns = np.arange(n) % len(period["scale"])
        self.whole = torch.tensor(period["w"].T[columns]).cuda().repeat(1, k // len(period["w"]))
        self.scale = torch.tensor(period["scale"][columns]).cuda().bfloat16()
        self.x = torch.randn(m, k, device="cuda").bfloat16()
        self.plain = self.whole.bfloat16() * self.scale[:, None]
        self.inputs = [self.x]
        if self.weight == "bf16":
            self.plain = torch.randn_like(self.plain)
            self.inputs.append(self.plain.T)
        self.expected = self.x.float() @ self.plain.float().T
        self.y = torch.empty_like(self.expected, dtype=torch.bfloat16)

    def is_right(self, y: torch.Tensor) -> bool:
        """Within bf16's rounding, and far less than one term of the sum."""
        term = float(self.plain.float().std())
        return bool(torch.allclose(y.float(), self.expected, rtol=2**-7, atol=term / 64))

    def list_cublas_calls(self) -> list[Callable[[], object]]:
        """With the weight stored by columns, and by rows."""
        by_rows = self.plain.T.contiguous()
        return [
            lambda: torch.mm(self.x, self.plain.T, out=self.y),
            lambda: torch.mm(self.x, by_rows, out=self.y),
        ]

    def tune_triton(self) -> tuple[str, Callable[[], object]]:
        """The fastest variant of those that give the right result."""
        whole = self.whole.to(torch.int8)
        packed = whole[:, ::2] & 15 | whole[:, 1::2] << 4
        w = {"bf16": self.plain, "int8": whole, "int4": packed}[self.weight].contiguous()
        right = {}
        for name, call in list_variants(
            self.x, w, self.scale.repeat(self.k // 128), self.y
        ).items():
            self.y.zero_()
            try:
                call()
            except triton.OutOfResources:
                continue
            if self.is_right(self.y):
                right[name] = call
        _, best = min(zip(measure(list(right.values()), rounds=5), right, strict=True))
        return best, right[best]


def main() -> None:
    library, *folders = map(Path, sys.argv[1:])
    print(f"PyTorch {torch.__version__}, Triton {triton.__version__}")
    print(ROW.format("benchmark", "GPU, us", "TFLOP/s", "x cuBLAS", "x Triton", "Triton's best"))
    for folder in folders:
        problem = Problem(folder)
        session = Session(library, folder / "model.tct", problem.inputs)
        session()
        if not problem.is_right(session.read(problem.m, problem.n)):
            sys.exit(f"{folder.name}: Tercet's result is wrong")
        variant, call = problem.tune_triton()
        ours, tuned, *cublas = measure([session, call, *problem.list_cublas_calls()], rounds=50)
        rate = 2e-12 * problem.m * problem.n * problem.k / ours
        figures = f"{ours * 1e6:.1f}", f"{rate:.0f}", f"{min(cublas) / ours:.2f}"
        print(ROW.format(folder.name, *figures, f"{tuned / ours:.2f}", variant), flush=True)


if __name__ == "__main__":
    main()
