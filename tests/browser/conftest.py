"""One ``uslab lab`` and one browser for all the tests."""

import sys

import pytest
from private_lab import open_lab, serve, window

from uslab.workbook import cli

# Otherwise cells off the screen are not laid out.
SETTINGS = {"notebook-extension/tracker": {"windowingMode": "none"}}


@pytest.fixture(scope="session")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    assert cli.main(["init", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def server(book, tmp_path_factory):
    command = [sys.executable, "-m", "uslab", "lab", book]
    with serve(command, book, tmp_path_factory.mktemp("jupyter"), SETTINGS) as found:
        yield found


@pytest.fixture(scope="session")
def browser():
    with window() as context:
        yield context


@pytest.fixture(scope="session")
def lab(server, browser):
    return open_lab(server, browser)
