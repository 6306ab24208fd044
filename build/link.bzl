"""A file or a program under a second name."""

def _link(ctx):
    file = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = file, target_file = ctx.file.target)
    runfiles = ctx.runfiles([file]).merge(ctx.attr.target[DefaultInfo].default_runfiles)
    return DefaultInfo(files = depset([file]), runfiles = runfiles)

link = rule(
    _link,
    doc = "A symbolic link. The target's name is the link's.",
    attrs = {"target": attr.label(allow_single_file = True)},
)
