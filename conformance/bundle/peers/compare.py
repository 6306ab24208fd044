"""compare LIBRARY BENCHMARK RESULTS: times Tercet beside cuBLAS in bf16, and beside others
with the same weight. Each race adds a line of JSON to RESULTS as it ends. Activations are drawn
from a normal distribution, as a GPU's clock falls with the power that the values take."""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import torch
import triton

from . import triton_matmul
from .c_api import Session
from .race import Call, race
from .stopwatch import measure


class Problem:
    """Weights are stored by columns. Each peer's calls give their result."""

    def __init__(self, folder: Path) -> None:
        self.weight, *sizes, _ = (folder / "facts").read_text().split()
        self.m, self.n, self.k = m, n, k = [int(size) for size in sizes]
        period = np.load(folder / "period.npz")
        columns = np.arange(n) % period["w"].shape[1]
        self.whole = torch.tensor(period["w"].T[columns]).cuda().contiguous()
        # A row for each block of k.
        self.scales = torch.tensor(period["scale"][:, columns]).cuda().bfloat16().contiguous()
        self.block = k // len(self.scales)
        self.x = torch.randn(m, k, device="cuda").bfloat16()
        self.plain = self.whole.bfloat16() * self.scales.T.repeat_interleave(self.block, 1)
        self.inputs = [self.x]
        if self.weight == "bf16":
            self.plain = torch.randn_like(self.plain)
            self.inputs.append(self.plain.T)
        self.expected = self.x.float() @ self.plain.float().T
        self.y = torch.empty_like(self.expected, dtype=torch.bfloat16)

    def is_right(self, call: Call) -> bool:
        """Within bf16's rounding, and far less than one term of the sum."""
        self.y.zero_()
        term = float(self.plain.float().std())
        result = torch.as_tensor(call()).float()
        return bool(torch.allclose(result, self.expected, rtol=2**-7, atol=term / 64))

    def list_cublas_calls(self) -> dict[str, Call]:
        by_rows = self.plain.T.contiguous()
        return {
            "bf16 by columns": lambda: torch.mm(self.x, self.plain.T, out=self.y),
            "bf16 by rows": lambda: torch.mm(self.x, by_rows, out=self.y),
        }

    def list_triton_calls(self) -> dict[str, Call]:
        packed = self.whole[:, ::2] & 15 | self.whole[:, 1::2] << 4
        w = {"bf16": self.plain, "int8": self.whole, "int4": packed}[self.weight].contiguous()
        return triton_matmul.list_variants(self.x, w, self.scales, self.y)

    def list_tinygemm_calls(self) -> dict[str, Call]:
        """PyTorch's own int4 kernel, for few rows. It takes 8 off each unsigned weight."""
        unsigned = (self.whole + 8).to(torch.uint8)
        packed = (unsigned[:, ::2] << 4 | unsigned[:, 1::2]).contiguous()
        scales_and_zeros = torch.stack([self.scales, torch.zeros_like(self.scales)], 2)

        def prepare(tiles: int) -> Call:
            w = torch._convert_weight_to_int4pack(packed, tiles)
            return lambda: torch._weight_int4pack_mm(self.x, w, self.block, scales_and_zeros)

        return {f"{tiles} inner tiles": prepare(tiles) for tiles in (2, 4, 8)}


def main() -> None:
    library, folder, results = map(Path, sys.argv[1:])
    versions = {"torch": str(torch.__version__), "triton": triton.__version__}
    print(
        f"{folder.name}, with PyTorch {versions['torch']}, Triton {versions['triton']}", flush=True
    )
    problem = Problem(folder)
    session = Session(library, folder / "model.tct", problem.inputs)
    session()
    if not problem.is_right(lambda: session.read(problem.m, problem.n)):
        sys.exit("Tercet's result is wrong")

    # Triton is last, as the likeliest to hang or to spoil the process.
    peers = {"cuBLAS": problem.list_cublas_calls}
    if problem.weight == "int4" and problem.m < 128:
        peers["tinygemm"] = problem.list_tinygemm_calls
    peers["Triton"] = problem.list_triton_calls
    failed = []
    for peer, list_variants in peers.items():
        result = race(peer, session, list_variants, problem.is_right, measure)
        print(result.describe(), flush=True)
        with results.open("a") as file:
            file.write(json.dumps(dataclasses.asdict(result) | versions) + "\n")
        if result.error:
            failed.append(peer)
    if failed:
        sys.exit(f"no time for {', '.join(failed)}")


if __name__ == "__main__":
    main()
