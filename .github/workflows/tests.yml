name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, scripts: bin }
          - { os: macos-latest, scripts: bin }
          - { os: windows-latest, scripts: Scripts }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: The README's test command
        shell: bash
        env:
          SCRIPTS: .venv/${{ matrix.scripts }}
        run: python -m venv .venv && "$SCRIPTS/pip" install ".[test]" && "$SCRIPTS/pytest" -n auto
