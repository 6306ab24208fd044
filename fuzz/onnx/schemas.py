"""The schemas of ONNX's operators and of ONNX Runtime's, in one form."""

import functools
from collections import defaultdict

import numpy as np
import onnx
from onnx.defs import OpSchema
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

OLDEST_OPSET = 7
NEWEST_OPSET = onnx.defs.onnx_opset_version()
VENDOR = "com.microsoft"

# The element types that Tercet imports, by their names in a schema.
DTYPES: dict[str, np.dtype] = {
    f"tensor({name.lower()})": onnx.helper.tensor_dtype_to_np_dtype(code)
    for name, code in onnx.TensorProto.DataType.items()
    if name not in ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
}


def convert(schema: runtime.schemadef.OpSchema) -> OpSchema:
    def list_parameters(given: list[runtime.schemadef.OpSchema.FormalParameter]) -> list:
        options = OpSchema.FormalParameterOption
        return [
            OpSchema.FormalParameter(
                p.name, p.typeStr, param_option=getattr(options, p.option.name)
            )
            for p in given
        ]

    attributes = []
    for name, attribute in schema.attributes.items():
        default = onnx.AttributeProto.FromString(attribute._default_value)
        kind = getattr(OpSchema.AttrType, attribute.type.name)
        attributes.append(
            OpSchema.Attribute(name, default)
            if default.type
            else OpSchema.Attribute(name, kind, required=attribute.required)
        )
    return OpSchema(
        schema.name,
        schema.domain,
        schema.since_version,
        inputs=list_parameters(schema.inputs),
        outputs=list_parameters(schema.outputs),
        type_constraints=[
            (each.type_param_str, each.allowed_type_strs, "") for each in schema.type_constraints
        ],
        attributes=attributes,
    )


def name_operator(schema: OpSchema) -> str:
    return f"{schema.domain}.{schema.name}".lstrip(".")


@functools.cache
def list_histories() -> dict[str, list[OpSchema]]:
    """Each operator's versions, oldest first."""
    vendors = [
        convert(schema)
        for schema in runtime.get_all_operator_schema()
        if schema.domain == VENDOR or name_operator(schema) == "SimplifiedLayerNormalization"
    ]
    histories = defaultdict(list)
    for schema in *onnx.defs.get_all_schemas_with_history(), *vendors:
        histories[name_operator(schema)].append(schema)
    return {
        name: sorted(history, key=lambda schema: schema.since_version)
        for name, history in histories.items()
    }


def list_versions(operator: str) -> list[tuple[OpSchema, range]]:
    """The versions that are in force at some opset from the oldest on, each with those opsets."""
    history = list_histories()[operator]
    if not onnx.defs.has(history[0].name, history[0].domain):
        return [(history[-1], range(17, 22))]
    if history[0].domain:
        return [(history[-1], range(NEWEST_OPSET - 1, NEWEST_OPSET))]
    ends = [schema.since_version for schema in history[1:]] + [NEWEST_OPSET + 1]
    spans = [
        (schema, range(max(schema.since_version, OLDEST_OPSET), end))
        for schema, end in zip(history, ends, strict=True)
    ]
    return [
        (schema, opsets)
        for schema, opsets in spans
        if opsets
        and not schema.deprecated
        and all(list_types(schema, x.type_str) for x in schema.inputs)
    ]


def list_types(schema: OpSchema, variable: str) -> list[np.dtype]:
    """What a type variable, or a parameter's one type, may be."""
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    return [
        DTYPES[name] for name in sorted(constraints.get(variable, [variable])) if name in DTYPES
    ]


def get_main_variable(schema: OpSchema) -> str:
    """The type of the first input or output that has a choice of types."""
    variables = [parameter.type_str for parameter in (*schema.inputs, *schema.outputs)]
    return next((v for v in variables if len(list_types(schema, v)) > 1), variables[0])


def is_float(dtype: np.dtype) -> bool:
    return "float" in dtype.name


def is_numpy_type(dtype: np.dtype) -> bool:
    """False for those of ml_dtypes."""
    return dtype.type.__module__ == "numpy"
