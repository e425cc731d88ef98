"""What each kernel of ``uslab lab`` runs as it starts. It shares the reader's names, so it leaves none."""


def _start() -> None:
    import os
    from importlib import import_module
    from pathlib import Path

    from IPython import get_ipython
    from IPython.display import Markdown, display

    from uslab.workbook import catalogue, paths

    shell = get_ipython()
    if shell is None:  # A plain Python in one of JupyterLab's terminals.
        return
    # While the reader reads, load what the book's own copy of this chapter needs. Its number names it.
    chapters = {name[:2]: path for name, path in catalogue.book().items()}
    if path := chapters.get(Path(os.environ.get("JPY_SESSION_NAME", "")).name[:2]):
        os.environ[paths.PRELOAD] = " ".join(sorted(catalogue.imports(catalogue.read(path))))
        import_module("uslab.workbook._preload")

    def explain(result: object) -> None:
        if isinstance(getattr(result, "error_in_exec", None), NameError) and "book" not in shell.user_ns:
            display(Markdown("**Have the cells above this one run?** Choose *Run > Run All Cells* first."))

    shell.events.register("post_run_cell", explain)


_start()
del _start
