"""Prints `N passed, N failed` for the test cases in Bazel's build event files.

Usage: count_results.py FOLDER [passed|failed]..., where the words are further results.
A test program or a step that fails with no failing case counts as one failure.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def get_outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_program(result: dict[str, Any]) -> Counter[str]:
    counts = Counter(
        get_outcome(case)
        for output in result.get("testActionOutput", [])
        if output["name"] == "test.xml"
        for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase")
    )
    if result.get("status") != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def count_step(path: Path) -> Counter[str]:
    events = [json.loads(line) for line in path.read_text().splitlines()]
    counts: Counter[str] = Counter()
    for event in events:
        if "testResult" in event:
            counts += count_program(event["testResult"])
    if not any(event.get("finished", {}).get("overallSuccess") for event in events):
        print(f"The step '{path.stem}' failed.")
        counts["failed"] = max(counts["failed"], 1)
    return counts


if __name__ == "__main__":
    total = sum(map(count_step, sorted(Path(sys.argv[1]).glob("*.json"))), Counter(sys.argv[2:]))
    if total["skipped"]:
        print(f"{total['skipped']} skipped")
    print(f"{total['passed']} passed, {total['failed']} failed")
