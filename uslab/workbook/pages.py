"""HTML that needs no network: a notebook as a page, with its mathematics as MathML."""

from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from uslab.workbook.report import TEMPLATES


class _MathML(IPythonRenderer):
    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")


def _markdown(source: str) -> str:
    return MarkdownWithMath(renderer=_MathML(escape=False, exclude_anchor_links=True)).render(source)


class _Exporter(HTMLExporter):
    def default_filters(self):  # type: ignore[no-untyped-def]
        yield from super().default_filters()
        yield "markdown2html", _markdown


def notebook_page(notebook: NotebookNode, name: str) -> str:
    """A whole HTML page for an executed notebook."""
    body, _ = _Exporter(template_name="basic").from_notebook_node(notebook)
    return TEMPLATES.get_template("notebook.html").render(name=name, body=body)
