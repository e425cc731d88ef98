"""``python -m uslab`` is the ``uslab`` command."""

from uslab.workbook.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
