"""Compiling, loading and calling, as a user of the package does."""

import ctypes
import gc
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import tercet
from conformance.harness.programs import normal, parse_onnx

DEVICES = ["cpu", "vulkan", "hopper-sim"]
LAYER = """g (float[N, K] x, float[K, M] w) => (float[N, M] y, float[N] total) {
  product = MatMul(x, w)
  y = Relu(product)
  axes = Constant<value = int64[1] {1}>()
  total = ReduceSum<keepdims = 0>(y, axes)
}"""
UPDATE = """g (float[N, 4] cache, int64[M, 1] at, float[M, 4] rows) => (float[N, 4] updated) {
  updated = ScatterND(cache, at, rows)
}"""


def address(array):
    return np.asarray(array).ctypes.data


@pytest.fixture(scope="module")
def layer():
    return tercet.compile(parse_onnx(LAYER), ["cpu", "vulkan", "hopper"], flags=["--hopper=ptx"])


@pytest.fixture(scope="module")
def update():
    return tercet.compile(parse_onnx(UPDATE), donate={"cache": "updated"})


def test_inputs_and_outputs_go_by_position_or_name(layer):
    x, w = normal(3, 5), normal(5, 2)
    for outputs in layer(x, w), layer(x, w=w), layer(w=w, x=x):
        y, total = outputs
        assert (outputs["y"], outputs[-1], len(outputs)) == (y, total, 2)
        assert (y.shape, y.dtype) == ((3, 2), np.float32)
        np.testing.assert_allclose(y, np.maximum(x @ w, 0), 1e-5)
    assert layer.inputs[0] == tercet.Parameter("x", np.dtype("f4"), ("N", "K"), None)
    assert layer(x[:0], w)["y"].numpy().shape == (0, 2)


@pytest.mark.parametrize("device", DEVICES)
def test_saved_model_keeps_tensors_on_each_device(layer, device, tmp_path):
    layer.save(tmp_path / "a model.tct")
    model = tercet.load(tmp_path / "a model.tct", device)
    (tmp_path / "a model.tct").unlink()
    w = normal(4, 4)
    x, on_device = normal(2, 4), model.put("w", w)
    y = model(model(x, on_device)["y"], on_device)["y"]
    assert model.describe_devices()[0].split(",")[0] in tercet.devices()[f"{device}:0"]
    # Another model takes it too, and it outlives its own.
    del model
    gc.collect()
    expected = np.maximum(np.maximum(x @ w, 0) @ w, 0)
    np.testing.assert_allclose(np.from_dlpack(y), expected, 1e-5)
    np.testing.assert_allclose(layer(y, np.eye(4, dtype="f4"))["y"], expected, 1e-5)


def test_arrays_of_any_layout_give_the_same_result(layer):
    x, w = normal(3, 5), normal(5, 2)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(3, 5)
    strided = np.repeat(x, 2, 1)[:, ::2]
    for same in np.asfortranarray(x), x.astype(">f4"), misaligned, strided, x.tolist():
        np.testing.assert_array_equal(layer(same, w)["y"], layer(x, w)["y"])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("int4", ml_dtypes.int4),
        ("uint4", ml_dtypes.uint4),
        ("float4e2m1", ml_dtypes.float4_e2m1fn),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("bfloat16", ml_dtypes.bfloat16),
        ("bool", np.bool_),
    ],
)
def test_narrow_types(name, dtype):
    text = f"""g ({name}[N, M] x) => (float[N, M] wide, {name}[M, N] y) {{
      wide = Cast<to = 1>(x)
      y = Transpose(x)
    }}"""
    x = (np.arange(15).reshape(3, 5) % 7 - 3 * (name != "uint4")).astype(dtype)
    wide, y = tercet.compile(parse_onnx(text, 23))(x)
    np.testing.assert_array_equal(wide, x.astype(np.float32))
    assert y.numpy().dtype == y.dtype == dtype
    np.testing.assert_array_equal(y.numpy().astype(np.float32), x.T.astype(np.float32))
    assert "MISMATCH" not in tercet.check(parse_onnx(text, 23), [x], devices="cpu")


class Foreign:
    """An array of some other library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_shares_memory(layer):
    x, w = normal(3, 5), normal(5, 2)
    y = layer(Foreign(x), Foreign(np.asfortranarray(w)))["y"]
    np.testing.assert_array_equal(y, layer(x, w)["y"])
    assert address(np.from_dlpack(y)) == address(y.numpy()) == address(y)
    assert address(np.from_dlpack(y, copy=True)) != address(y)
    view, expected = np.from_dlpack(y), np.array(y)
    del y
    layer(-x, w)
    np.testing.assert_array_equal(view, expected)


@pytest.fixture(scope="module")
def saved(layer, tmp_path_factory):
    layer.save(path := tmp_path_factory.mktemp("saved") / "layer.tct")
    return path


def is_marked_as_copy(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    managed = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return bool(ctypes.c_uint64.from_address(managed + 24).value & 2)


@pytest.mark.parametrize("device", DEVICES)
def test_dlpack_copies_only_where_it_may(saved, device):
    x = tercet.load(saved, device).put("x", normal(3, 5))
    if device == "cpu":
        np.from_dlpack(x, copy=False)[0, 0] = 7
        assert np.asarray(x, copy=False)[0, 0] == 7
    else:
        with pytest.raises(BufferError, match="only as a copy"):
            np.from_dlpack(x, copy=False)
        with pytest.raises(ValueError, match="only as a copy"):
            np.asarray(x, copy=False)
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu")[1:], normal(3, 5)[1:])
    assert is_marked_as_copy(x.__dlpack__(max_version=(1, 0))) == (device != "cpu")
    assert is_marked_as_copy(x.__dlpack__(max_version=(1, 0), copy=True))
    for options in {"dl_device": (2, 0)}, {"dl_device": (1, 1)}, {"stream": 1}:
        with pytest.raises(BufferError, match="only to the CPU"):
            x.__dlpack__(**options)


def compile_addition(weight):
    model = parse_onnx("g (float[4096] x) => (float[4096] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(4096, weight, "f4"), "w"))
    return model, tercet.compile(model)


def test_a_loaded_model_is_unaffected_by_writes_to_its_file(tmp_path):
    path, other, again = (tmp_path / name for name in ("a.tct", "b.tct", "c.tct"))
    compile_addition(1)[1].save(path)
    compile_addition(2)[1].save(other)
    model, original, x = tercet.load(path), path.read_bytes(), np.zeros(4096, "f4")
    for contents in other.read_bytes(), b"":
        path.write_bytes(contents)
        assert set(model(x)[0].numpy()) == {1}
    model.save(again)
    assert again.read_bytes() == original
    mapped = tercet.load(other, mmap=True)
    assert set(mapped(x)[0].numpy()) == {2} and str(other) in Path("/proc/self/maps").read_text()


def test_save_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(compile_addition(1)[0], "m.onnx", save_as_external_data=True, location="m.data")
    model = tercet.compile("m.onnx")
    os.link("m.data", "linked")
    os.mkfifo("pipe")
    before = Path("m.onnx").read_bytes(), Path("m.data").read_bytes()
    monkeypatch.chdir("/")
    for name in "m.onnx", "m.data", "linked", "pipe":
        with pytest.raises(tercet.Error, match=r"would replace|not a regular file"):
            model.save(tmp_path / name)
    assert ((tmp_path / "m.onnx").read_bytes(), (tmp_path / "m.data").read_bytes()) == before
    assert (tmp_path / "pipe").is_fifo()
    (private := tmp_path / "private.tct").touch(0o600)
    model.save(private)
    tercet.load(private).save(private)
    assert private.stat().st_mode & 0o777 == 0o600 and tercet.load(private).inputs == model.inputs


def test_donated_array_is_updated_in_place_and_kept_alive(update):
    cache = np.zeros((1 << 16, 4), np.float32)
    place = address(cache)
    (updated,) = update(cache, [[2]], [[1, 2, 3, 4]])
    assert cache[2].tolist() == [1, 2, 3, 4]
    del cache
    (again,), traffic = update.measure(updated, [[0]], [[5, 5, 5, 5]])
    assert (address(again), traffic.copied_bytes, again.numpy().sum()) == (place, 0, 30)
    with pytest.raises(tercet.Error, match="donated to a call"):
        updated.numpy()


def test_donation_spares_what_must_not_change(update):
    frozen, foreign = np.zeros((3, 4), np.float32), np.zeros((3, 4), np.float32)
    frozen.flags.writeable = False
    viewed = update.put("cache", frozen)
    view = viewed.numpy()
    for cache in frozen, Foreign(foreign), viewed:
        assert update(cache, [[1]], [[1, 1, 1, 1]])[0].numpy().sum() == 4
    assert not frozen.any() and not foreign.any() and not view.any()

    both = update.put(0, np.arange(8, dtype="f4").reshape(2, 4))
    assert update(both, [[1], [0]], both)[0].numpy()[:, 0].tolist() == [4, 0]


def test_failed_call_leaves_the_donated_tensor(update):
    cache = update.put("cache", np.ones((3, 4), np.float32))
    with pytest.raises(tercet.Error, match="index 3 is out of range"):
        update(cache, [[3]], [[0, 0, 0, 0]])
    assert update(cache, [[0]], [[0, 0, 0, 0]])[0].numpy().sum() == 8


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ([normal(2, 4)], {}, "missing input 'at'"),
        ([0] * 4, {}, "expected 3 inputs, got 4"),
        ([normal(2, 4)], {"cache": normal(2, 4)}, "input 'cache' is given twice"),
        ([], {"row": 0}, "no input 'row'"),
        ([np.zeros((2, 4)), [[0]], normal(1, 4)], {}, r"expected f32\[N, 4\], got f64\[2, 4\]"),
        ([normal(2, 4), [[0.5]]], {}, "input 'at': its values are not all of type i64"),
        ([normal(2, 4), [[0], [1, 2]]], {}, "input 'at': .*inhomogeneous"),
        (["text"], {}, "input 'cache': the element type <U4 is not supported"),
    ],
)
def test_bad_calls(update, inputs, named, message):
    with pytest.raises(tercet.Error, match=message):
        update(*inputs, **named)


def test_errors_have_the_messages_of_the_command(layer, tmp_path):
    with pytest.raises(tercet.Error, match=r"^the model uses operators that are not supported"):
        tercet.compile(parse_onnx("g (float[2, 2] x) => (float y) { y = RegexFullMatch(x) }"))
    with pytest.raises(tercet.Error, match=r"absent\.onnx"):
        tercet.compile(tmp_path / "absent.onnx")
    (tmp_path / "text.tct").write_text("text")
    with pytest.raises(tercet.Error, match=r"text\.tct"):
        tercet.load(tmp_path / "text.tct")
    layer.save(tmp_path / "model.tct")
    with pytest.raises(tercet.Error, match="abacus"):
        tercet.load(tmp_path / "model.tct", "abacus")


def test_check_gives_the_table_of_every_device():
    table = tercet.check(parse_onnx(LAYER), {"w": normal(5, 2)}, dims={"N": 3})
    assert all(device in table for device in DEVICES) and "f32[3, 2]" in table


def test_check_raises_if_it_compares_nothing():
    with pytest.raises(tercet.Undecided, match="no values were compared") as raised:
        tercet.check(parse_onnx(LAYER), dims={"N": 0}, devices="cpu")
    assert "empty" in raised.value.__notes__[0] and isinstance(raised.value, tercet.Error)


def test_split_over_two_devices():
    model = tercet.compile(parse_onnx(LAYER), device=["cpu", "vulkan"], split="tensor")
    x, w = normal(6, 5), normal(5, 8)
    outputs, traffic = model.measure(x, w)
    np.testing.assert_allclose(outputs["y"], np.maximum(x @ w, 0), 1e-5, 1e-6)
    assert len(model.describe_devices()) == 2 and traffic.transferred_bytes > 0


def test_forked_child_is_refused(update):
    update(normal(2, 4), [[0]], normal(1, 4))
    if (child := os.fork()) == 0:
        try:
            update(normal(2, 4), [[0]], normal(1, 4))
        except tercet.Error as error:
            os._exit(7 if "fork" in str(error) else 1)
        os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_other_threads_run_during_a_call():
    """The call ends only when another thread has changed its input."""
    spin = Path(os.environ["TEST_TMPDIR"], "spin.mlir")
    spin.write_text("""func.func @main(%flag: tensor<?xi64>) -> i64 {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i64
      %last = scf.while (%seen = %zero) : (i64) -> i64 {
        %waits = arith.cmpi eq, %seen, %zero : i64
        scf.condition(%waits) %seen : i64
      } do {
      ^bb0(%seen: i64):
        %at = arith.index_cast %seen : i64 to index
        %now = tensor.extract %flag[%at] : tensor<?xi64>
        scf.yield %now : i64
      }
      return %last : i64
    }""")
    model, flag = tercet.compile(spin), np.zeros(1, np.int64)
    setter = threading.Thread(target=lambda: (time.sleep(0.2), flag.fill(5)))
    setter.start()
    assert model(flag)[0].numpy() == 5
    setter.join()


def test_many_calls_from_four_threads_stay_right_and_do_not_grow(layer):
    def call(seed):
        random = np.random.default_rng(seed)
        n, k, m = random.integers(0, 96, 3)
        x, w = (random.integers(-4, 5, shape).astype("f4") for shape in [(n, k), (k, m)])
        y, total = layer(x, w)
        expected = np.maximum(np.einsum("nk,km", x, w).T, 0)
        assert np.array_equal(y, expected) and np.array_equal(total, expected.sum(1))

    def run(seeds):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda first: [call(seed) for seed in seeds[first::4]], range(4)))
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    warm = run(range(2_000))
    # One leaked result in each call would take 90 MB, and one leaked tensor 3 MB.
    assert run(range(2_000, 12_000)) - warm < 2 << 20
