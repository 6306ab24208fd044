"""From an exported program to ONNX."""

import contextlib
import logging
import re
import warnings
from collections.abc import Iterator

import torch
from torch.export import ExportedProgram

from tercet._native import Error
from tercet._torch.mutations import list_state
from tercet._torch.rewrites import list_decompositions
from tercet._torch.rewrites.table import aten

# Tercet's random numbers would be the same in every call, and not those of PyTorch's generator.
RANDOM = re.compile("Random|Bernoulli|Multinomial")


@contextlib.contextmanager
def keep_quiet() -> Iterator[None]:
    """The exporter warns of libraries that are absent, and of its own deprecations."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def explain(error: BaseException) -> str:
    """The op that the exporter was at, and the first line of the innermost cause."""
    names = []
    while True:
        names += re.findall(r"target=torch\.ops\.([\w.]+)|op='(\w+\.\w+)", str(error))
        if not error.__cause__:
            break
        error = error.__cause__
    where = f"the op {''.join(names[0])} is not supported" if names else "it cannot be exported"
    return f"{where}: {str(error).strip().partition(chr(10))[0][:300]}"


@contextlib.contextmanager
def relax_views(program: ExportedProgram) -> Iterator[None]:
    """A view was chosen for strides that decomposing then changes. Where nothing is written, a
    reshape means the same."""
    views = [
        node
        for module in program.graph_module.modules()
        if isinstance(module, torch.fx.GraphModule)
        for node in module.graph.nodes
        if node.target == aten.view.default
    ]
    try:
        for node in views:
            node.target = aten.reshape.default
        yield
    finally:
        for node in views:
            node.target = aten.view.default


def to_onnx(program: ExportedProgram) -> torch.onnx.ONNXProgram:
    try:
        from tercet._torch import translations
    except ImportError as error:
        raise Error(f"{error}; run `pip install 'tercet[torch]'`") from None
    for node in program.graph.nodes:
        if getattr(node.meta.get("val"), "layout", torch.strided) != torch.strided:
            raise Error(f"{node.name!r} is a sparse tensor, which is not supported")
    try:
        with keep_quiet(), relax_views(program):
            plain = program.run_decompositions(list_decompositions())
            state = list_state(plain)
            weights = {
                spec.arg.name: state[spec.target]
                for spec in plain.graph_signature.input_specs
                if spec.target in state
            }
            # Its optimiser would dequantise small weights, and the compiler folds the rest.
            result = torch.onnx.export(
                plain,
                opset_version=18,
                optimize=False,
                verbose=False,
                custom_translation_table=translations.list_translations(weights),
            )
            translations.raise_opset(result.model)
    except Error:
        raise
    except Exception as error:
        raise Error(explain(error)) from error
    for node in result.model.graph.all_nodes():
        if RANDOM.match(node.op_type):
            name = re.search(
                r"torch\.ops\.([\w.]+)", node.metadata_props.get("pkg.torch.onnx.fx_node", "")
            )
            raise Error(
                f"the op {name[1] if name else node.op_type} draws from PyTorch's generator, which"
                " a compiled model cannot; call `eval()`, or pass the numbers as an input"
            )
    return result
