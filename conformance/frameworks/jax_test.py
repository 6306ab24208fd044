"""What `jax.export` gives. fuzz/jax has the ops whose results are exact."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import tercet
from conformance.harness.programs import normal

(BATCH,) = export.symbolic_shape("batch")


def to_export(function, *arguments, platforms=None, **options):
    return export.export(jax.jit(function, **options), platforms=platforms)(*arguments)


def spec(*shape):
    return jax.ShapeDtypeStruct(shape, "float32")


def assert_same(outputs, expected, tolerance=2e-5):
    for got, wanted in zip(outputs, jax.tree.leaves(expected), strict=True):
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(
            np.float32(got.numpy()), np.float32(wanted), tolerance, tolerance
        )


UNARY = """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log1p
    logistic sqrt rsqrt cbrt erf erfc erf_inv lgamma digamma bessel_i0e sign round
    is_finite square"""


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 2**-6)])
@pytest.mark.parametrize("device", ["cpu", "vulkan", "hopper-sim"])
def test_functions(dtype, tolerance, device):
    def apply(x, y):
        binary = lax.pow, lax.atan2, lax.nextafter, lax.rem
        return [getattr(lax, name)(x) for name in UNARY.split()] + [each(x, y) for each in binary]

    x, y = (jnp.asarray(np.append(each, [0, np.inf, np.nan]), dtype) for each in normal(2, 37))
    assert_same(
        tercet.compile(to_export(apply, x, y), device=device)(x, y), jax.jit(apply)(x, y), tolerance
    )


def test_trees_names_and_symbolic_sizes():
    def layer(weights, unused, x, *, shift):
        return {"y": x @ weights["w"] + shift, "rows": x.shape[0]}

    exported = to_export(
        lambda w, u, x, s: layer(w, u, x, shift=s),
        {"w": spec(3, 2)},
        spec(1),
        spec(2 * BATCH, 3),
        spec(2),
    )
    model = tercet.compile(exported)
    assert (model.inputs[0].name, model.inputs[2].shape) == ("0.w", ("2*batch", 3))
    for rows in 2, 6:
        arguments = {"w": normal(3, 2)}, normal(1), normal(rows, 3), normal(2)
        outputs = model(*arguments)
        assert_same(outputs, exported.call(*arguments))
        assert outputs["rows"].numpy() == rows
    with pytest.raises(tercet.Error, match="remainder 1"):
        model({"w": normal(3, 2)}, normal(1), normal(3, 3), normal(2))


def test_an_assertion_about_many_sizes():
    sizes = export.symbolic_shape("a, b, c, d, e", constraints=["a >= b"])
    model = tercet.compile(to_export(lambda x: x.sum(), spec(*sizes)))
    assert model(np.ones((3, 2, 1, 2, 2), "float32"))[0].numpy() == 24
    with pytest.raises(tercet.Error, match=r"a >= b.*found -1"):
        model(np.ones((2, 3, 1, 2, 2), "float32"))


def test_a_donated_cache_is_updated_in_place():
    exported = to_export(
        lambda row, cache: cache.at[3].set(row), spec(4), spec(4096, 4), donate_argnums=1
    )
    model = tercet.compile(exported)
    (cache,), traffic = model.measure(normal(4), model.put(1, np.zeros((4096, 4), "float32")))
    assert (model.inputs[1].donated_to, traffic.copied_bytes) == (0, 0)
    np.testing.assert_array_equal(cache.numpy()[3], normal(4))


def test_a_scaled_dot_is_one_kernel(tmp_path):
    x, w = (jnp.asarray(normal(*shape), jnp.float8_e4m3fn) for shape in [(16, 128), (128, 32)])
    scales = [
        jnp.asarray(2.0 ** np.round(normal(*shape)), jnp.float8_e8m0fnu)
        for shape in [(16, 4), (4, 32)]
    ]

    def multiply(x, w, of_x, of_w):
        return lax.scaled_dot(
            x, w, lhs_scale=of_x, rhs_scale=of_w, preferred_element_type="float32"
        )

    model = tercet.compile(to_export(multiply, x, w, *scales), flags=[f"--dump={tmp_path}"])
    assert_same(model(x, w, *scales), multiply(x, w, *scales), 1e-4)
    assert (tmp_path / "4-dispatches.mlir").read_text().count("tercet.dispatch") == 1


def test_a_scaled_matmul_for_cuda_is_one_kernel(tmp_path):
    factors = [jnp.asarray(normal(2, rows, 64), jnp.float8_e4m3fn) for rows in (16, 8)]
    scales = [
        jnp.asarray(2.0 ** np.round(normal(2, rows, 2)), jnp.float8_e8m0fnu) for rows in (16, 8)
    ]
    allowed = [export.DisabledSafetyCheck.custom_call("__op$block_scaled_dot")]
    exporter = export.export(
        jax.jit(jax.nn.scaled_matmul), platforms=["cuda"], disabled_checks=allowed
    )
    model = tercet.compile(exporter(*factors, *scales), flags=[f"--dump={tmp_path}"])
    x, w = (
        np.float32(each) * np.float32(scale).repeat(32, 2)
        for each, scale in zip(factors, scales, strict=True)
    )
    assert_same(model(*factors, *scales), x @ w.mT, 1e-4)
    assert (tmp_path / "4-dispatches.mlir").read_text().count("tercet.dispatch") == 1


@pytest.mark.parametrize("platform", ["cpu", "tpu"])
def test_solvers(platform):
    def solve(a, b):
        factor = jnp.linalg.cholesky(a @ a.mT + jnp.eye(5))
        return jax.scipy.linalg.cho_solve((factor, True), b), jnp.linalg.cholesky(a + a.mT)

    exported = to_export(solve, spec(BATCH, 5, 5), spec(BATCH, 5, 2), platforms=[platform])
    a, b = normal(3, 5, 5), normal(3, 5, 2)
    a[0] += 6 * np.eye(5)
    outputs = tercet.compile(exported)(a, b)
    # Only for a CPU does JAX promise NaN in all of a factor that does not exist.
    count = 3 if platform == "cpu" else 1
    for got, wanted in zip(outputs, solve(a, b), strict=True):
        np.testing.assert_allclose(got.numpy()[:count], wanted[:count], 2e-5, 2e-5)


def test_approximate_top_k_is_exact():
    def select(x, model):
        return lax.approx_max_k(x, model.shape[0], 0), lax.approx_min_k(x, 2)

    rows, k = export.symbolic_shape("rows, k", constraints=["rows >= k"])
    model, x = tercet.compile(to_export(select, spec(rows, 6), spec(k))), normal(300, 6)
    assert_same(model(x, normal(7)), select(x, normal(7)), 0)


def test_buffers_and_their_places_on_a_gpu():
    def fill(x):
        held = jax.device_put(jax.device_put(x, jax.memory.Space.Host), jax.memory.Space.Device)
        return lax.empty((2, 3), "float32").at[0].set(held).at[1].set(-held)

    x = normal(3)
    assert_same(tercet.compile(to_export(fill, x, platforms=["cuda"]))(x), np.stack([x, -x]), 0)


def test_random_bits_of_another_generator():
    draw = to_export(lambda seed: jax.random.uniform(jax.random.key(seed, impl="rbg"), [9999]), 1)
    first, second = (tercet.compile(draw)(seed)[0].numpy() for seed in (1, 2))
    assert abs(first.mean() - 0.5) < 0.02 and abs(np.corrcoef(first, second)[0, 1]) < 0.05


@pytest.mark.parametrize("form", ["pretty", "portable", "lowered"])
def test_files_go_through_jaxlib(tmp_path, form):
    def function(x):
        return lax.top_k(lax.erf(x), 2)

    exported, file = to_export(function, x := normal(3, 4)), tmp_path / "model.mlir"
    if form == "portable":
        (file := file.with_suffix(".mlirbc")).write_bytes(exported.mlir_module_serialized)
    else:
        file.write_text(
            exported.mlir_module() if form == "pretty" else jax.jit(function).lower(x).as_text()
        )
    assert_same(tercet.compile(file)(x), function(x))


@pytest.mark.parametrize(
    ("function", "message"),
    [(jnp.fft.fft, "complex numbers"), (jnp.linalg.det, "custom call @lapack_sgetrf")],
)
def test_refusals(function, message):
    with pytest.raises(tercet.Error, match=message):
        tercet.compile(to_export(function, spec(4, 4)))
