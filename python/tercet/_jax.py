"""What `jax.export` gives, as a StableHLO file and as a model."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
from jax.export import Exported
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tercet._compiling import Compiler
from tercet._model import Model, Outputs
from tercet._native import Error, Profile


def list_names(tree: jax.tree_util.PyTreeDef, skipped: int) -> list[str]:
    """The path of each leaf, as "0.weight", without its first steps."""
    leaves = jax.tree.leaves_with_path(tree.unflatten(range(tree.num_leaves)))
    return [jax.tree_util.keystr(path[skipped:], simple=True, separator=".") for path, _ in leaves]


def describe(name: str, aval: jax.core.ShapedArray) -> ir.DictAttr:
    """Sizes that are spelled alike are equal."""
    sizes = [ir.StringAttr.get("" if isinstance(size, int) else str(size)) for size in aval.shape]
    described = {"tercet.dims": ir.ArrayAttr.get(sizes)}
    return ir.DictAttr.get(described | ({"tercet.name": ir.StringAttr.get(name)} if name else {}))


def write_module(exported: Exported, file: Path) -> dict[int, int]:
    """Its inputs are all the leaves of the function's arguments. Gives the donations."""
    if len(exported.platforms) > 1 or exported.ordered_effects or exported.nr_devices > 1:
        raise Error("export the function for one platform and one device, and with no effects")
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(exported.mlir_module())
        main = ir.SymbolTable(module.operation)["main"]
        block, kept = main.regions[0].blocks[0], list(exported.module_kept_var_idx)
        attributes = main.attributes.get("arg_attrs", [])
        donations = {
            position: each["tf.aliasing_output"].value
            for position, each in zip(kept, attributes, strict=False)
            if "tf.aliasing_output" in each
        }
        # JAX may leave out the arguments that are not used.
        given = dict(zip(kept, list(block.arguments), strict=True))
        for position, aval in enumerate(exported.in_avals):
            sizes = [
                s if isinstance(s, int) else ir.ShapedType.get_dynamic_size() for s in aval.shape
            ]
            type = (
                given[position].type
                if position in given
                else ir.RankedTensorType.get(sizes, mlir.dtype_to_ir_type(aval.dtype))
            )
            argument = block.add_argument(type, ir.Location.unknown())
            if position in given:
                given[position].replace_all_uses_with(argument)
        for _ in kept:
            block.erase_argument(0)
        signature = ir.FunctionType.get([each.type for each in block.arguments], main.type.results)
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        for key, names, avals in [
            ("arg_attrs", list_names(exported.in_tree, 1), exported.in_avals),
            ("res_attrs", list_names(exported.out_tree, 0), exported.out_avals),
        ]:
            # A name that is only a number would be taken for a position.
            names = [re.sub(r"^\d+$", "", name) for name in names]
            main.attributes[key] = ir.ArrayAttr.get(list(map(describe, names, avals)))
        with file.open("wb") as stream:
            module.operation.print(
                file=stream, binary=True, print_generic_op_form=True, enable_debug_info=True
            )
    return donations


class JaxModel(Model):
    """It also takes the function's own arguments, with their trees."""

    def __init__(self, compiler: Compiler, exported: Exported) -> None:
        with tempfile.TemporaryDirectory(prefix="tercet-") as directory:
            donations = write_module(exported, file := Path(directory, "model.mlir"))
            self._become(compiler.compile(file, donations))
        self._tree = exported.in_tree

    def _call(
        self, inputs: Sequence[object], named: Mapping[str, object], seen: Profile | None
    ) -> Outputs:
        leaves, tree = jax.tree.flatten((tuple(inputs), named))
        return (
            super()._call(leaves, {}, seen)
            if tree == self._tree
            else super()._call(inputs, named, seen)
        )
