"""What the survey's parts share: their arguments, and their file of results."""

import contextlib
import importlib.util
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tercet

Step = dict[str, Any]


class Part:
    def __init__(self, folder: Path) -> None:
        self.device, sizes, seconds = sys.argv[1:]
        self.folder, self.is_small = folder, sizes == "small"
        self.has_peers = self.device == "hopper" and bool(importlib.util.find_spec("torch"))
        # No step starts after it, which leaves the last one time to end.
        self.deadline = time.monotonic() + int(seconds) * 0.7
        self.steps: list[Step] = []
        self._facts = {
            "device": self.device,
            "devices": tercet.devices(),
            "tercet": tercet.__version__,
        }
        self._saving = threading.Lock()

    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[Step]:
        """Gives the record, for its figures. An exception fails the step, and the part goes on."""
        step: Step = {"name": name, "result": "UNFINISHED"}
        self.steps.append(step)
        self._save()
        try:
            yield step
            step["result"] = "passed"
        except tercet.Undecided as error:
            step |= {"result": "UNDECIDED", "detail": str(error)}
        except Exception as error:
            step |= {"result": "FAILED", "detail": f"{type(error).__name__}: {error}"}
        self._save()
        print(json.dumps(step)[:1000])

    def _save(self) -> None:
        file = Path(os.environ["TERCET_BUNDLE_RESULTS"])
        draft = file.with_suffix(".new")
        with self._saving:
            draft.write_text(json.dumps(self._facts | {"steps": self.steps}))
            draft.replace(file)


@contextlib.contextmanager
def start() -> Iterator[Part]:
    """Ends the process, with status 0 if a step passed and none failed."""
    with tempfile.TemporaryDirectory(prefix="tercet-survey-") as folder:
        os.environ["TERCET_LLM_CACHE"] = folder
        yield (part := Part(Path(folder)))
    results = {step["result"] for step in part.steps}
    sys.exit("FAILED" in results or "passed" not in results)
