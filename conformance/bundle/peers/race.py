"""Races Tercet against the best variant of a peer, and keeps what failed. It needs no GPU."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .clocks import Timing

Call = Callable[[], object]


@dataclass
class Race:
    peer: str
    # The fastest of those that give the right result.
    variant: str | None = None
    # Of Tercet, and then of that variant.
    timing: Timing | None = None
    # Why each variant that is left out failed.
    failed_variants: dict[str, str] = field(default_factory=dict)
    # Why there is no timing.
    error: str | None = None

    def describe(self) -> str:
        if self.timing:
            ours, theirs = self.timing.seconds
            text = (
                f"{theirs * 1e6:.1f} us, and Tercet {ours * 1e6:.1f} us: {theirs / ours:.2f}x"
                f" by {self.timing.clock} ({self.variant})"
            )
        else:
            text = f"FAILED: {self.error}"
        failures = [f"\n    left out {name}: {why}" for name, why in self.failed_variants.items()]
        return f"  {self.peer:<9} {text}{''.join(failures)}"


def explain(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def race(
    peer: str,
    tercet: Call,
    list_variants: Callable[[], Mapping[str, Call]],
    is_right: Callable[[Call], bool],
    measure: Callable[[Sequence[Call], int], Timing],
) -> Race:
    """Raises nothing. `is_right` makes a call, and `measure` times some for a number of rounds."""
    result, right = Race(peer), {}
    try:
        for name, call in list_variants().items():
            try:
                if is_right(call):
                    right[name] = call
                else:
                    result.failed_variants[name] = "its result is wrong"
            except Exception as error:
                result.failed_variants[name] = explain(error)
        if not right:
            raise RuntimeError("no variant works")
        _, best = min(zip(measure(list(right.values()), 5).seconds, right, strict=True))
        result.variant, result.timing = best, measure([tercet, right[best]], 50)
    except Exception as error:
        result.error = explain(error)
    return result
