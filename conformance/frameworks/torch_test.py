"""Modules, exported programs and `torch.compile`. opinfo.py has the ops."""

import pytest
import safetensors.torch
import torch
import transformers
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

import tercet
from tercet._compiling import Compiler
from tercet._torch.backend import compile_graph

# The wheel's entry point does this, and conformance/python/wheel_test.py checks that.
if "tercet" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(compile_graph, "tercet")


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    """Gets an entry for each run of the compiler."""
    runs, original = [], Compiler.compile
    monkeypatch.setattr(
        Compiler, "compile", lambda *given: runs.append(original(*given)) or runs[-1]
    )
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield runs


def make_layers():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Linear(8, 2)).eval()


def through_the_backend(module, *inputs):
    return torch.compile(module, backend="tercet")


def directly(module, *inputs):
    model = tercet.compile(module, inputs)
    return lambda *given: torch.from_dlpack(model(*given)[0])


routes = pytest.mark.parametrize("route", [through_the_backend, directly])


def test_every_form_of_a_model():
    module, x, shapes = make_layers(), torch.randn(3, 4), ({0: Dim("batch", max=9)},)
    program = torch.export.export(module, (x,), dynamic_shapes=shapes)
    for model in (
        tercet.compile(torch.onnx.export(program, verbose=False)),
        tercet.compile(module, example_inputs=x, dynamic_shapes=shapes, device="hopper-sim"),
        tercet.compile(program),
    ):
        for given in torch.randn(1, 4), torch.randn(7, 4):
            assert_close(torch.from_dlpack(model(given)[0]), module(given))
    with pytest.raises(tercet.Error, match="a size is 10, but the model was exported for 0 to 9"):
        model(torch.randn(10, 4))
    assert "bounded" in tercet.check(program, [x], devices="cpu")


def test_dynamic_shapes_compile_once(compiled):
    def function(x, count, factor):
        return module(x).reshape(x.shape[0] * 2)[:count] * factor, x.shape[0] + count

    module = make_layers()
    fast = torch.compile(function, backend="tercet", dynamic=True)
    for rows, count in (3, 2), (7, 5), (12, 4):
        assert_close(fast(x := torch.randn(rows, 4), count, 0.5), function(x, count, 0.5))
    assert len(compiled) == 1 and len(compiled[0].inputs) <= 3
    for factor in 0.25, 3.0, -1.0:
        assert_close(fast(x, count, factor), function(x, count, factor))
    assert len(compiled) == 2


def test_floats_that_an_op_needs_as_constants():
    module = nn.Sequential(nn.LayerNorm(4), nn.Dropout(0.1), nn.LeakyReLU(0.3)).eval()
    fast = torch.compile(module, backend="tercet", dynamic=True)
    for rows, epsilon in (3, 1e-5), (5, 1e-5), (4, 2.0), (6, 3.0):
        module[0].eps = epsilon
        assert_close(fast(x := torch.randn(rows, 4)), module(x))


def replace_data(module, alias):
    module[0].weight.data = torch.randn(8, 4)


def replace_layer(module, alias):
    module[0] = nn.Linear(4, 8)


@routes
@pytest.mark.parametrize(
    "change",
    [
        lambda module, alias: module[0].weight.mul_(2),
        lambda module, alias: module[0].weight.data[1].zero_(),
        lambda module, alias: module[0].weight.detach().numpy().fill(1),
        lambda module, alias: alias.fill(3),
        lambda module, alias: module.load_state_dict(make_layers().state_dict()),
        replace_data,
        replace_layer,
    ],
)
def test_a_change_to_a_weight_is_never_ignored(compiled, route, change):
    module, x = make_layers(), torch.randn(3, 4)
    alias = module[2].bias.detach().numpy()
    fast = route(module, x)
    for _ in range(2):
        assert_close(fast(x), before := module(x))
    assert len(compiled) == 1
    change(module, alias)
    assert not torch.equal(module(x), before)
    assert_close(fast(x), module(x))


def test_weights_that_are_mapped_from_a_file_are_followed_too(tmp_path):
    module, x = make_layers(), torch.randn(3, 4)
    safetensors.torch.save_file(module.state_dict(), tmp_path / "weights")
    module.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    fast = directly(module, x)
    module[0].weight.data.neg_()
    assert_close(fast(x), module(x))


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(4096, 4))
        self.layer = nn.Linear(4, 4)

    def forward(self, x, place):
        self.rows.index_copy_(0, place, self.layer(x))
        place.add_(1)
        return self.rows[:3].sum(0)


@routes
def test_buffers_and_inputs_are_updated_in_place(compiled, route):
    module, eager, x = Cache(), Cache(), torch.randn(1, 4)
    eager.load_state_dict(module.state_dict())
    places = torch.tensor([0]), torch.tensor([0])
    fast, address = route(module, x, torch.tensor([0])), module.rows.data_ptr()
    for step in range(3):
        assert_close(fast(x + step, places[0]), eager(x + step, places[1]))
    assert_close((module.rows, places[0]), (eager.rows, places[1]))
    assert len(compiled) == 1 and module.rows.data_ptr() == address
    assert compiled[0].measure(x, places[0], module.rows)[1].copied_bytes == 0


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_share_memory_as_in_eager_mode(dynamic):
    def function(x):
        y = x * 2
        return x, x[1:, ::2].t(), y, y[-1], y.t() + 1, (y[:1] - 1).expand(x.shape)

    fast = torch.compile(function, backend="tercet", dynamic=dynamic)
    for rows, start in (3, 0), (5, 2):
        first = torch.randn(rows + start, 4)
        inputs = first[start:], first.clone()[start:]
        outcomes = fast(inputs[0]), function(inputs[1])
        for results in outcomes:
            results[1].add_(1)
            results[3].zero_()
        assert outcomes[0][0] is inputs[0]
        assert_close(*outcomes, check_stride=True)


class WritesOne(nn.Module):
    def forward(self, written, read):
        written.add_(1)
        return read * 2


@routes
@pytest.mark.parametrize("is_seen_first", [False, True])
def test_a_written_input_that_overlaps_another_is_refused(route, is_seen_first):
    x = torch.zeros(6)
    apart, overlapping = (x[:3], x[3:]), (x[:3], x[2:5])
    fast = route(WritesOne(), *(overlapping if is_seen_first else apart))
    for inputs in [overlapping] * is_seen_first + [apart, overlapping]:
        if inputs is apart:
            assert fast(*inputs).tolist() == [0, 0, 0]
            continue
        with pytest.raises(tercet.Error, match="shares memory"):
            fast(*inputs)
    assert x.tolist() == [1, 1, 1, 0, 0, 0]


@routes
def test_interleaved_inputs_do_not_overlap(route):
    x = torch.zeros(6)
    assert route(WritesOne(), x[::2], x[1::2])(x[::2], x[1::2]).tolist() == [0, 0, 0]
    assert x.tolist() == [1, 0] * 3


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("masks", ["", "keys", "causal", "keys causal"])
def test_the_fused_layers_of_an_encoder(norm_first, masks):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(
        16, 2, 24, activation=activation, batch_first=True, norm_first=norm_first
    ).eval()
    x, named = torch.randn(3, 5, 16), {}
    if "keys" in masks:
        named["src_key_padding_mask"] = torch.arange(5) >= torch.tensor([[5], [2], [3]])
    if "causal" in masks:
        named["src_mask"] = torch.ones(5, 5, dtype=torch.bool).triu(1)
    assert_close(torch.compile(layer, backend="tercet")(x, **named), layer(x, **named))


@pytest.mark.parametrize("need_weights", [False, True])
def test_fused_attention(need_weights):
    layer, x = nn.MultiheadAttention(16, 2, batch_first=True).eval(), torch.randn(3, 5, 16)
    named = {"need_weights": need_weights}
    assert_close(torch.compile(layer, backend="tercet")(x, x, x, **named), layer(x, x, x, **named))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_of_embeddings_of_any_number(compiled, mode):
    module = nn.EmbeddingBag(9, 4, mode=mode, padding_idx=3)
    fast = torch.compile(module, backend="tercet", dynamic=True)
    for count, offsets in (7, [0, 2, 5]), (12, [0, 3, 3, 4, 12]):
        inputs = torch.arange(count) % 9, torch.tensor(offsets)
        assert_close(fast(*inputs), module(*inputs))
    assert len(compiled) == 1


@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_generation_with_a_compiled_forward(family, cache):
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=50, initializer_range=1.0, **sizes
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    options = {"max_new_tokens": 5, "do_sample": False, "cache_implementation": cache}
    expected = model.generate(prompt := torch.randint(3, 50, (1, 5)), **options)
    model.forward = torch.compile(model.forward, backend="tercet")
    assert_close(model.generate(prompt, **options), expected)


class Quantized(nn.Module):
    def __init__(self, bits):
        super().__init__()
        whole, self.bits = torch.randint(16, (256, 512), dtype=torch.int32), bits
        is_int4 = bits == 4
        self.register_buffer(
            "weight",
            torch._convert_weight_to_int4pack_for_cpu(whole, 1) if is_int4 else (whole * 16).char(),
        )
        self.register_buffer("scales", torch.rand((16, 256, 2) if is_int4 else 256) / 99)

    def forward(self, x):
        if self.bits == 4:
            return torch._weight_int4pack_mm_for_cpu(x, self.weight, 32, self.scales)
        if self.bits == 8:
            return torch._weight_int8pack_mm(x, self.weight, self.scales)
        return nn.functional.linear(x, self.weight.to(x.dtype)) * self.scales


@routes
@pytest.mark.parametrize("bits", [4, 8, "8, spelled out"])
def test_quantised_weights_stay_packed(compiled, tmp_path, route, bits):
    module, x = Quantized(bits), torch.randn(3, 512)
    assert_close(route(module, x)(x), module(x), rtol=1e-4, atol=1e-4)
    compiled[0].save(tmp_path / "model.tct")
    stored = module.weight.nbytes + module.scales.nbytes
    assert (tmp_path / "model.tct").stat().st_size < stored + 100_000


class Invert(nn.Module):
    def forward(self, x):
        return torch.linalg.inv(x)


def test_a_singular_matrix_fails_the_call():
    fast = directly(Invert(), torch.eye(3))
    assert_close(fast(2 * torch.eye(3)), torch.eye(3) / 2)
    with pytest.raises(tercet.Error, match="out of range"):
        fast(torch.ones(3, 3))


def test_gradients_are_refused():
    with torch.enable_grad(), pytest.raises(Exception, match=r"needs gradients.*torch.no_grad"):
        torch.compile(make_layers(), backend="tercet")(torch.randn(3, 4))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (torch.linalg.eigvalsh, "aten.*linalg_eig"),
        (torch.rand_like, "rand_like.* generator"),
        (nn.Dropout(), "random dropout"),
    ],
)
def test_an_op_that_is_lacking_is_named(function, message):
    with pytest.raises(tercet.Error, match=message):
        torch.compile(lambda x: function(x) + 1, backend="tercet")(torch.randn(3, 3))


def test_a_graph_break_is_announced():
    with pytest.warns(UserWarning, match="runs in eager mode"):
        y = torch.compile(lambda x: x * 2 if x.sum() > 0 else x, backend="tercet")(torch.ones(2))
    assert y.tolist() == [2, 2]
