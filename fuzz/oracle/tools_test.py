"""The parts of the coverage report, of mutation testing and of keeping a corpus."""

from fuzz.oracle.corpus import Trial, keep_smallest
from fuzz.oracle.lines import Reach, find_error_reports
from fuzz.oracle.mutants import list_mutants


def make_trial(data, signals, seconds=1.0):
    return Trial(data, "", [], signals, 1, 1, seconds, False)


def test_a_corpus_keeps_the_quickest_cover_and_all_that_did_not_run(tmp_path):
    slow, left, right = make_trial(b"s", 0b111, 50), make_trial(b"l", 0b110), make_trial(b"r", 1)
    (tmp_path / slow.get_name()).write_bytes(slow.input)
    (tmp_path / make_trial(b"n", 0).get_name()).write_bytes(b"n")
    keep_smallest([slow, left, right, make_trial(b"x", 0b010)], tmp_path)
    assert sorted(file.read_bytes() for file in tmp_path.iterdir()) == [b"l", b"n", b"r"]


def test_a_header_is_reached_by_any_of_its_paths_and_front_ends_do_not_count():
    reach = Reach.parse(
        "SF:/a/tercet/./compiler/A.h\nDA:1,3\nDA:2,0\nBRDA:1,0,0,3\nBRDA:1,0,1,-\n"
        "SF:/b/tercet/compiler/A.h\nDA:1,0\nDA:2,0\n"
        "SF:/a/tercet/compiler/frontend/B.h\nDA:1,0\n"
    )
    assert reach.lines == {("compiler/A.h", 1): True, ("compiler/A.h", 2): False}
    assert list(reach.branches.values()) == [True, False]


def test_an_error_report_ends_with_its_statement():
    source = 'if (bad)\n  return emitError(loc, "no ")\n         << name;\nwork();\n'
    assert find_error_reports(source) == {2, 3}


def test_mutants_change_code_and_leave_text_and_templates():
    source = 'int f() {\n  g<int>(a < b, "x + y"); // c - d\n  return n - 1;\n  h(n);\n}'
    mutants = list(list_mutants("A.cpp", source))
    assert [(mutant.number, mutant.new.strip()) for mutant in mutants] == [
        (2, 'g<int>(a <= b, "x + y"); // c - d'),
        (3, "return n + 1;"),
        (3, "return n;"),
        (4, ";"),
    ]
    assert mutants[2].apply(source) == source.replace("n - 1", "n")
    moved = list_mutants("A.cpp", "\n" + source)
    assert [m.get_name() for m in moved] == [m.get_name() for m in mutants]
