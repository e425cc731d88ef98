"""HTML that needs no network: a notebook as a page, with its mathematics as MathML."""

import re
from collections.abc import Collection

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


def notebook_page(notebook: NotebookNode, name: str, others: Collection[str]) -> str:
    """A whole HTML page for an executed notebook, with links to the pages of the `others` in its run."""
    body, _ = _Exporter(template_name="basic").from_notebook_node(notebook)
    body = re.sub(
        r'<a href="(\w+)\.ipynb">(.*?)</a>',
        lambda link: link.expand(r'<a href="../\1/\1.html">\2</a>') if link[1] in others else link[2],
        body,
    )
    return TEMPLATES.get_template("notebook.html").render(name=name, body=body)
