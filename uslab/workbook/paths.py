"""Where the notebooks and the reference live: inside a wheel, or beside the package in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
IN_CHECKOUT = not (_PACKAGE / "_notebooks").is_dir()
NOTEBOOKS = _PACKAGE.parent / "notebooks" if IN_CHECKOUT else _PACKAGE / "_notebooks"
REFERENCE = _PACKAGE.parent / "results" / "reference" if IN_CHECKOUT else _PACKAGE / "_reference"
# Every claim's measurement in full runs with several seeds, beside the two profiles in the reference.
SEEDS = "seeds.csv"
PROFILES = ("full", "quick")
# Each calibration's module, which holds its declaration and `search`, and where the outcomes are stored.
STUDIES = {
    "phantoms": "uslab.classification.calibration",
    "lesions": "uslab.observers.calibration",
    "hearts": "uslab.segmentation.calibration",
    "reader": "uslab.observers.reader_calibration",
}
CALIBRATIONS = REFERENCE / "calibration"

# The runner tells each kernel where its notebook's folder is through this environment variable.
CHAPTER_FOLDER = "USLAB_CHAPTER_FOLDER"
# The modules that a kernel imports ahead of time.
PRELOAD = "USLAB_PRELOAD"
# Python looks for garbage after every 700 new objects, and an import or a figure makes tens of thousands.
OBJECTS_BETWEEN_COLLECTIONS = 50_000
# The address of a Dask scheduler, if there is one, travels the same way.
SCHEDULER = "USLAB_SCHEDULER"
# What a notebook recorded: its figures, tables and measurements.
RECORD = "record.json"
# An output names the results that it shows under this key of its metadata. That leads the report to their
# cell, and nbval to their tolerances.
RESULTS = "uslab_results"
# The same for the output that shows a notebook's verdicts.
LEDGER = "uslab_ledger"
# What every kernel starts with, in a batch run or in JupyterLab.
KERNEL_ENVIRONMENT = {
    # One thread a notebook: sums add up in the same order, and no idle thread spins on a core that another
    # notebook, or the browser, needs.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # On Linux, keep freed arrays for the next ones. Fetching their pages anew costs the book about 4 %.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
