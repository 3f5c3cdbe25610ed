"""What `print` and a notebook show of a result. `opmap.showing` gives the results the methods that call these."""

from opmap.locking import exclusive


@exclusive
def text(result: object) -> str:
    """What the command prints, without the last line's end, which `print` adds."""
    from opmap.render.results import render_result

    return render_result(result, "text").removesuffix("\n")


@exclusive
def summary(result: object) -> str:
    from opmap.render import notebook

    return notebook.render(result)


@exclusive
def explorer(result: object, height: int) -> str:
    from opmap.render import notebook
    from opmap.render.results import render_result

    return notebook.frame(render_result(result, "html"), height)
