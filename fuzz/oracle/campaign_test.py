"""The campaign, with the real fuzzer and with stand-ins that fail on demand."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path


def campaign(directory, *arguments, **programs):
    environment = os.environ | programs | {"PYTHONPATH": os.getcwd()}
    command = [sys.executable, "-m", "fuzz.oracle.campaign", "--seed=1", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def write_script(path, body):
    path.write_text(f"#!{sys.executable}\nimport pathlib, sys\n{body}\n")
    path.chmod(0o755)
    return str(path)


def test_a_seed_repeats_its_programs_and_the_corpus_is_kept(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/notes.txt").write_text("mine")
    first, second = (
        campaign(tmp_path, "--jobs=1", "--runs=8", "--device=cpu", "--corpus=kept", *flags)
        for flags in (["--read-only"], [])
    )
    assert (first.returncode, second.returncode) == (0, 0), first.stdout + first.stderr
    assert re.search(r"^[5-8] programs, [\d.]+ a second, [\d.]+% discarded", first.stdout, re.M)
    reach = [re.findall(r"^(?:step|type|kernel): .*", run.stdout, re.M) for run in (first, second)]
    assert len(reach[0]) == 3 and reach[0] == reach[1]
    assert len(list((tmp_path / "kept").iterdir())) > 3
    assert (tmp_path / "kept/notes.txt").read_text() == "mine"


def test_the_tier_without_code_interprets_programs_and_names_no_path(tmp_path):
    result = campaign(tmp_path, "--jobs=1", "--runs=60", "--graphs", "--read-only")
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^verdict: exact \d\d", result.stdout, re.M)
    assert "path:" not in result.stdout


def test_findings_that_are_alike_are_reported_once(tmp_path):
    fuzzer = write_script(
        tmp_path / "fuzzer",
        "flags = dict(word.split('=') for word in sys.argv if '=' in word)\n"
        "pathlib.Path(flags['-exact_artifact_path']).write_text(flags['-seed'])\n"
        "sys.exit(77)",
    )
    summary = {"kind": "wrong value", "detail": "", "culprit": "x", "steps": ["pad"], "ops": 1}
    reducer = write_script(tmp_path / "reducer", f"print({json.dumps(summary)!r})")
    result = campaign(tmp_path, "--jobs=2", "--read-only", FUZZER=fuzzer, REDUCER=reducer)
    assert result.returncode == 1, result.stderr
    assert "16 failures, 1 distinct" in result.stdout
    assert len(list(tmp_path.glob("fuzz-findings/*/fuzzer-input"))) == 1


def test_a_crash_that_does_not_repeat_keeps_its_stack(tmp_path):
    output = "    #0 0x10 in culprit\n==1==ABORTING\nMS: 0 ; base unit: 0\n" + "0xff," * 2000
    fuzzer = write_script(
        tmp_path / "fuzzer",
        "flags = dict(word.split('=') for word in sys.argv if '=' in word)\n"
        "pathlib.Path(flags['-exact_artifact_path']).write_bytes(bytes(128))\n"
        f"sys.exit({output!r})",
    )
    result = campaign(tmp_path, "--jobs=1", "--read-only", FUZZER=fuzzer)
    assert result.returncode == 1, result.stderr
    assert "in culprit" in result.stdout and "0xff" not in result.stdout
    [kept] = tmp_path.glob("fuzz-findings/*/fuzzer-output")
    assert kept.read_text() == output + "\n"


def test_each_kept_input_is_replayed_by_one_job(tmp_path):
    (tmp_path / "kept").mkdir()
    for name in "abcde":
        (tmp_path / "kept" / name).touch()
    fuzzer = write_script(
        tmp_path / "fuzzer",
        "with open('replayed', 'a') as log:\n"
        "    print(''.join(f.name for f in pathlib.Path(sys.argv[-1]).iterdir()), file=log)",
    )
    result = campaign(tmp_path, "--jobs=2", "--corpus=kept", "--read-only", FUZZER=fuzzer)
    assert result.returncode == 0, result.stderr
    assert sorted(map(sorted, (tmp_path / "replayed").read_text().split())) == [[*"ace"], [*"bd"]]


def test_the_reducer_says_when_an_input_passes(tmp_path):
    Path(tmp_path / "input").write_bytes(bytes(128))
    command = [os.environ["REDUCER"], tmp_path / "input", tmp_path / "case"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "does not fail" in result.stderr
    assert not (tmp_path / "case").exists()
