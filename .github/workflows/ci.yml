name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  book:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make install
      - run: .venv/bin/uslab fetch
      - run: make lint
      - run: make test
      # The runner's image comes with Chrome; Ubuntu's own Chromium is a snap.
      - run: CHROMIUM="$(command -v google-chrome)" make test-browser
      - run: make verify
