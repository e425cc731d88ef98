import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

PARAMETERS = 'profile = "quick"\nseed = 0\ngain = 1.0\nloud = False\ninput = ""\nlabel = ""'


@pytest.fixture(scope="session")
def write_notebook():
    def write(path, *sources):
        cells = [
            new_markdown_cell("# Is $a < b$?"),
            new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
            *map(new_code_cell, sources),
        ]
        kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
        nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
        return path

    return write
