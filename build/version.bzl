"""Tercet's version, which is written once, in pyproject.toml."""

def with_version(name, template, **kwargs):
    """The file `name`: `template`, with the version in place of `@VERSION@`."""
    native.genrule(
        name = "generate_" + name,
        srcs = [template, "//:pyproject.toml"],
        outs = [name],
        cmd = """
            version=$$(sed -n 's/^version = "\\(.*\\)"$$/\\1/p' $(location //:pyproject.toml))
            sed "s/@VERSION@/$${version:?}/" $(location %s) >$@
        """ % template,
        **kwargs
    )
