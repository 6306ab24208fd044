"""What the timed suite has measured."""

import statistics
from dataclasses import dataclass, field

TERCET = "Tercet"
# Compiled for the one shape that is timed.
STATIC = "Tercet, static"
ONNX_RUNTIME, OPENVINO, PYTORCH, LLAMA_CPP = "ONNX Runtime", "OpenVINO", "PyTorch", "llama.cpp"
PEERS = ONNX_RUNTIME, OPENVINO, PYTORCH, LLAMA_CPP, "IREE", "XLA"


@dataclass
class Row:
    name: str
    unit: str
    # The goal for `get_ratio`.
    least_ratio: float
    # Each engine's figure in each round. Less is better.
    figures: dict[str, list[float]] = field(default_factory=dict)
    # Why an engine has none.
    failures: dict[str, str] = field(default_factory=dict)
    # The largest between Tercet's results and a peer's.
    difference: float | None = None
    # What the machine's limits allow, and which of them decides.
    bound: tuple[float, str] | None = None

    def get_median(self, engine: str) -> float:
        return statistics.median(self.figures[engine])

    def get_best_peer(self) -> str:
        return min((peer for peer in PEERS if peer in self.figures), key=self.get_median)

    def list_ratios(self, engine: str) -> list[float]:
        """Its figure over Tercet's, in each round."""
        return [x / y for x, y in zip(self.figures[engine], self.figures[TERCET], strict=True)]

    def get_ratio(self) -> float:
        return statistics.median(self.list_ratios(self.get_best_peer()))

    def describe(self) -> dict[str, str]:
        """The cells of a table."""
        ratios = self.list_ratios(self.get_best_peer())
        cells = {"Case": self.name, "Unit": self.unit}
        for engine in TERCET, *PEERS:
            cells[engine] = f"{self.get_median(engine):.4g}" if engine in self.figures else "-"
        cells["Ratio"] = f"{self.get_ratio():.2f}"
        cells["Rounds"] = f"{min(ratios):.2f}-{max(ratios):.2f}" * (len(ratios) > 1)
        is_met = self.get_ratio() >= self.least_ratio
        cells["Goal"] = f"{self.least_ratio:.2f} {'met' if is_met else 'MISS'}"
        static = self.list_ratios(STATIC) if STATIC in self.figures else None
        cells["Static"] = f"{statistics.median(static):.2f}" if static else ""
        cells["Of the limit"] = ""
        if self.bound:
            cells["Of the limit"] = f"{self.bound[0] / self.get_median(TERCET):.0%} {self.bound[1]}"
        return cells


@dataclass
class Results:
    # The machine and the peers' versions.
    setting: str
    # In a second: "flops" and "bytes".
    limits: dict[str, float]
    rows: list[Row] = field(default_factory=list)

    def describe(self) -> str:
        flops, size = self.limits["flops"] / 1e9, self.limits["bytes"] / 1e9
        return f"{self.setting}\nLimits: {flops:.0f} GFLOP/s of FMA, {size:.1f} GB/s from memory"
