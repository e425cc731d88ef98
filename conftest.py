import os
from pathlib import Path

import pytest

# Notebooks whose stored outputs come from the public data.
NEED_DATA = {
    "13_real_rf.ipynb": ("rf_tissue", "breast_lesions"),
    "14_real_hearts.ipynb": ("mri_sunnybrook", "echo_short_axis"),
}


@pytest.fixture(scope="session")
def data_folder():
    """The folder with every data set, including those that only the tests use."""
    folder = Path(os.environ.get("USLAB_DATA", ""))
    if not (folder / "mri_acdc").is_dir():
        pytest.skip("USLAB_DATA does not hold the test data")
    return folder


def pytest_collection_modifyitems(items):
    from uslab import datasets

    for item in items:
        if not all(map(datasets.available, NEED_DATA.get(item.path.name, ()))):
            item.add_marker(pytest.mark.skip(reason="the public data has not been fetched"))
