"""Every public function explains itself, with an example that the doctests run."""

import importlib
import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest

import uslab

PACKAGES = "acoustics classification cluster datasets imaging io linear observers phantoms restoration"
PACKAGES += " segmentation segmentation.indices speckle"


@pytest.mark.parametrize("package", PACKAGES.split())
def test_public_functions_have_examples(package):
    module = importlib.import_module(f"uslab.{package}")
    public = {name: inspect.unwrap(getattr(module, name)) for name in module.__all__}
    callables = {name: each for name, each in public.items() if callable(each)}
    assert callables
    assert not [name for name, each in callables.items() if not each.__doc__]
    functions = {name: each for name, each in callables.items() if inspect.isfunction(each)}
    assert not [name for name, each in functions.items() if ">>>" not in each.__doc__]


def test_the_api_page_runs_and_names_what_exists():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    tour = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], tour)
    assert tour["law"].shape < 1 and tour["restored"].converged
    assert tour["dice"] > 0.9 and 0.5 < tour["auc"] < 1
    assert all(callable(attrgetter(name)(uslab)) for name in re.findall(r"`uslab\.([\w.]+)`", page))
