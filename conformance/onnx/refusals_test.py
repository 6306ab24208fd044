"""ONNX models that must be refused with a message that names the cause."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from conformance.harness.programs import (
    Program,
    Refused,
    assert_outputs,
    compile_onnx,
    normal,
    parse_onnx,
)

ADD_WEIGHT = "g (float[600] x) => (float[600] y) { y = Add(x, w) }"


def with_weight(**fields: object) -> onnx.ModelProto:
    model = parse_onnx(ADD_WEIGHT)
    model.graph.initializer.add(**({"name": "w", "data_type": 1, "dims": [600]} | fields))
    return model


def with_external_weight(**entries: str) -> onnx.ModelProto:
    data = [onnx.StringStringEntryProto(key=key, value=value) for key, value in entries.items()]
    return with_weight(data_location=onnx.TensorProto.EXTERNAL, external_data=data)


def test_truncated_model(tmp_path: Path) -> None:
    data = with_weight(raw_data=normal(600).tobytes()).SerializeToString()
    path = tmp_path / "model.onnx"
    for length in [0, 2, 30, len(data) // 2, len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(Refused, match="is truncated or"):
            Program(path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("text.onnx", "not an ONNX model"), ("text.pt", "expected a .onnx"), ("no.onnx", "no.onnx")],
)
def test_file_is_no_model(name: str, message: str, tmp_path: Path) -> None:
    if name.startswith("text"):
        (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(Refused, match=message):
        Program(tmp_path / name)


def test_unsupported_operators_are_listed_together(tmp_path: Path) -> None:
    model = parse_onnx(
        """g (float[2,2] x, bool c) => (float y) {
          [first] a = RegexFullMatch(x)
          [second] b = com.example.Mystery(x)
          y = If(c) <then_branch = t () => (float p) { [third] p = RegexFullMatch(x) },
                     else_branch = e () => (float q) { [fourth] q = StringNormalizer(a) }>
        }"""
    )
    with pytest.raises(Refused) as refusal:
        compile_onnx(tmp_path, model)
    assert 'RegexFullMatch: node "first", node "third"' in str(refusal.value)
    assert 'com.example.Mystery: node "second"' in str(refusal.value)
    assert 'StringNormalizer: node "fourth"' in str(refusal.value)


def test_names_cannot_forge_lines(tmp_path: Path) -> None:
    model = parse_onnx("g (float[2] x, float[3] z) => (y) { y = Add(x, z) }")
    model.graph.node[0].name = "a\n\x1b[2J{}"
    with pytest.raises(Refused, match=re.escape(r'"a\x0A\x1B[2J{}" (Add): sizes 2 and 3')):
        compile_onnx(tmp_path, model)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x)", "input size 1"),
        ('y = Sum(x, "")', "input 1 has no name"),
        ("y = Add(x, i)", "element type int64; expected float"),
        ("y = Relu<alpha = 1.0>(x)", "Unrecognized attribute: alpha"),
        ('y = Softmax<axis = "last">(x)', "attribute type"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("y = Softmax<axis = 2>(x)", "axis 2 is out of range for rank 2"),
        ("y = Transpose<perm = [0, 0]>(x)", "not a permutation"),
        ("y = MatMul(x, x)", "A has 3 columns but B has 2 rows"),
        ("y = Conv(x, x)", "X has rank 2; expected at least 3"),
        ("y = Conv<strides = [0]>(image, image)", "strides holds 0"),
        ("y = Conv<group = 0>(image, image)", "group is 0"),
        ("y = MaxPool<kernel_shape = [2, 2]>(image)", "kernel_shape has 2 entries; expected 1"),
        ('y = Einsum<equation = "ab->ac">(x)', "label c"),
        ("y = Reshape(x, huge)", "cannot reshape 6 elements to a shape of 18446744073709551616"),
        ("y = ConstantOfShape(huge)", "overflows 64 bits"),
        ("y = Reshape(x, i)", "length of the shape must be known"),
        ("y = Gather(x, seven)", "index 7 is out of range for size 2"),
        ("y = Cast<to = 8>(x)", "string, which is not supported"),
        ("y = Cast<to = 999>(x)", "unknown element type 999"),
        ("y = Relu(nothing)", 'gives "nothing"'),
        ("a = Relu(y) y = Relu(a)", "cycle"),
        ("y = Relu(x) y = Neg(x)", '"y" is given twice'),
        ("z = Relu(x)", 'nothing gives the output "y"'),
    ],
)
def test_malformed_node(nodes: str, message: str, tmp_path: Path) -> None:
    model = parse_onnx(
        f"""g (float[2,3] x, float[1,1,4] image, int64[N] i) => (y)
            <int64[2] huge = {{4294967296, 4294967296}}, int64 seven = {{7}}> {{ {nodes} }}"""
    )
    with pytest.raises(Refused, match=re.escape(message)):
        compile_onnx(tmp_path, model)


@pytest.mark.parametrize(
    "nodes",
    [
        "z = Relu(x)",
        """z = If(c) <then_branch = t () => (float[2] y) { p = Relu(x) },
                      else_branch = e () => (float[2] q) { q = Neg(x) }>
           y = Relu(z)""",
    ],
)
def test_missing_output_of_an_old_model(nodes: str, tmp_path: Path) -> None:
    model = parse_onnx(f"g (float[2] x, bool c) => (float[2] y) {{ {nodes} }}", opset=11)
    with pytest.raises(Refused, match='nothing gives the output "y"'):
        compile_onnx(tmp_path, model)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("string[2] x", "element type string"),
        ("complex64[2] x", "element type complex64"),
        ("seq(float[2]) x", "is not a tensor"),
        ("float[] x", "has no shape"),
        ("int32[2] x", "declared as float but computed as int32"),
        ("float[4294967296,4294967296] x", "overflows 64 bits"),
        (f"float[{','.join('1' * 33)}] x", "rank 33, past the limit of 32"),
    ],
)
def test_bad_input_declaration(declaration: str, message: str, tmp_path: Path) -> None:
    with pytest.raises(Refused, match=message):
        compile_onnx(
            tmp_path, parse_onnx(f"g ({declaration}) => (float[] y) {{ y = Identity(x) }}")
        )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"raw_data": bytes(7)}, "7 bytes of data; expected 2400"),
        ({"float_data": [1.0]}, "4 bytes of data; expected 2400"),
        ({"dims": [-1]}, "negative size -1"),
        ({"dims": [2**32, 2**32]}, "overflows 64 bits"),
    ],
)
def test_bad_initializer(fields: dict[str, object], message: str, tmp_path: Path) -> None:
    with pytest.raises(Refused, match=f'"w".*{message}'):
        compile_onnx(tmp_path, with_weight(**fields))


def test_opset_from_the_future(tmp_path: Path) -> None:
    with pytest.raises(Refused, match="opset 999"):
        compile_onnx(tmp_path, parse_onnx(ADD_WEIGHT, opset=999))


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_behind_a_symlink(offset: int, tmp_path: Path) -> None:
    weight, snapshot = normal(600), tmp_path / "snapshot"
    (snapshot / "store").mkdir(parents=True)
    (snapshot / "store/blob").write_bytes(bytes(offset) + weight.tobytes())
    (snapshot / "w.bin").symlink_to("store/blob")
    program = compile_onnx(snapshot, with_external_weight(location="w.bin", offset=str(offset)))
    assert_outputs(program(np.ones(600, np.float32)), [weight + 1])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "{root}/w.bin"}, "expected a relative path"),
        ({"location": "../w.bin"}, "expected a relative path"),
        ({"location": "sub/../../w.bin"}, "expected a relative path"),
        ({}, "expected a relative path"),
        ({"location": "missing.bin"}, "missing.bin.*cannot be read"),
        ({"location": "sub"}, "not a regular file"),
        ({"location": "w.bin", "offset": "1"}, "needs 2400 bytes at offset 1"),
        ({"location": "w.bin", "offset": str(2**64 - 1)}, "which has only 2400"),
        ({"location": "w.bin", "offset": "-1"}, "not negative"),
        ({"location": "w.bin", "length": "8"}, "8 bytes of external data; expected 2400"),
    ],
)
def test_bad_external_data(entries: dict[str, str], message: str, tmp_path: Path) -> None:
    directory = tmp_path / "model"
    (directory / "sub").mkdir(parents=True)
    for place in (tmp_path, directory):
        (place / "w.bin").write_bytes(bytes(2400))
    entries = {key: value.format(root=tmp_path) for key, value in entries.items()}
    with pytest.raises(Refused, match=message):
        compile_onnx(directory, with_external_weight(**entries))


def chain_of_functions(length: int, body: str) -> onnx.ModelProto:
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    functions = [
        f"{header} F{i} (x) => (y) {{ {body.format(next=f'local.F{i + 1}')} }}"
        for i in range(length)
    ]
    last = f"{header} F{length} (x) => (y) {{ y = Neg(x) }}"
    graph = "g (float[2] x) => (float[2] y) { y = local.F0(x) }"
    return parse_onnx("\n".join([graph, *functions, last]))


def test_functions_within_the_limit(tmp_path: Path) -> None:
    program = compile_onnx(tmp_path, chain_of_functions(63, "y = {next}(x)"))
    assert_outputs(program(normal(2)), [-normal(2)])


@pytest.mark.parametrize(
    ("length", "body", "message"),
    [
        (5000, "y = {next}(x)", "nest past the limit of 64"),
        (1, "y = local.F0(x)", "recursive"),
        (50, "t = {next}(x) y = {next}(t)", "past the limit of 1000000 nodes"),
    ],
)
def test_functions_past_a_limit(length: int, body: str, message: str, tmp_path: Path) -> None:
    with pytest.raises(Refused, match=message):
        compile_onnx(tmp_path, chain_of_functions(length, body))


@pytest.mark.parametrize("depth", [65, 5000])
def test_deep_subgraphs(depth: int, tmp_path: Path) -> None:
    # Written as bytes, because protobuf's own recursion limit is lower.
    def field(number: int, payload: bytes) -> bytes:
        prefixed = onnx.TensorProto(raw_data=payload).SerializeToString()
        return bytes([number << 3 | 2]) + prefixed[1:]

    graph = field(1, onnx.helper.make_node("Neg", ["x"], ["y"]).SerializeToString())
    for _ in range(depth):
        node = onnx.helper.make_node("If", ["c"], ["y"]).SerializeToString()
        graph = field(1, node + field(5, field(1, b"then_branch") + field(6, graph)))
    path = tmp_path / "model.onnx"
    path.write_bytes(parse_onnx("g (bool c) => (y) {}").SerializeToString() + field(7, graph))
    with pytest.raises(Refused, match="past the limit of 64"):
        Program(path)
