#!/usr/bin/env bash
# Tries fastsim on Windows and on Arm, from x86-64 Linux:  tools/other_platforms.sh windows|arm FOLDER
#
# It needs micromamba, and Debian's wine64 or qemu-user-static. FOLDER keeps the other platform's
# Python, packages and compiled code between runs. Further arguments go to pytest under Wine.
set -euo pipefail
platform=$1
mkdir -p "$2"
folder=$(realpath "$2")
shift 2
project=$(realpath "$(dirname "$0")/..")
version=$(cat "$project/.python-version")

# Installs conda-forge's packages for one platform, and then wheels of what pyproject.toml lists.
install() {
    local subdir=$1 site=$2 tags=$3
    shift 3
    [ -e "$folder/installed" ] && return
    CONDA_OVERRIDE_GLIBC=2.34 CONDA_OVERRIDE_WIN=10 micromamba create -qy -p "$folder/python" \
        --platform "$subdir" -c conda-forge "python=$version" "$@"
    python3 - "$project/pyproject.toml" > "$folder/requirements.txt" <<'PYTHON'
import sys, tomllib
project = tomllib.load(open(sys.argv[1], "rb"))["project"]
extras = project["optional-dependencies"]
wanted = [*project["dependencies"], *extras["dask"], *extras["test"], "colorama", "tzdata"]
print(*(each for each in wanted if not each.startswith("fastsim")), sep="\n")
PYTHON
    # shellcheck disable=SC2086
    python3 -m pip install -q --target "$folder/python/$site" --python-version "$version" \
        --only-binary=:all: $tags -r "$folder/requirements.txt"
    touch "$folder/installed"
}

windows() {
    install win-64 Lib/site-packages "--platform win_amd64" ucrt
    # Microsoft's own C library, which lacks functions that Wine's has.
    export WINEDLLOVERRIDES=ucrtbase=n,b WINEDEBUG=-all WINEPREFIX="$folder/wine"
    export PYTHONPATH="Z:$project" NUMBA_CACHE_DIR="Z:$folder/cache" WINEPATH="Z:$folder/python/Library/bin"
    wine winecfg -v win10 2> /dev/null
    rm -f "$folder/python/DLLs/_wmi.pyd"  # Wine lacks what it calls, and Python does without it.
    python() { wine "$folder/python/python.exe" "$@" < /dev/null 2>&1 | cat; }
    cd "$(mktemp -d)"
    python -m fastsim init
    python -m fastsim run study.toml -o study.h5 --replications 20
    python -m fastsim run study.toml -o study.h5 --replications 40
    python -m fastsim table study.h5
    cd "$project"
    [ $# -gt 0 ] || set -- tests/store tests/cli tests/simulate/test_{runner,own_code}.py \
        tests/test_platforms.py tests/fitting/test_fit_inputs.py
    python -m pytest -q -p no:cacheprovider "$@"
}

arm() {
    install linux-aarch64 "lib/python$version/site-packages" \
        "--platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64" \
        sysroot_linux-aarch64=2.34 libstdcxx
    cd "$(mktemp -d)"
    export PYTHONPATH="$project"
    python3 -m fastsim run -q "$project/tools/every_solver.toml" -o here.h5 > /dev/null
    NUMBA_CACHE_DIR="$folder/cache" LD_LIBRARY_PATH="$folder/python/lib" \
        qemu-aarch64-static -cpu neoverse-n1 -L "$folder/python/aarch64-conda-linux-gnu/sysroot" \
        "$folder/python/bin/python$version" -m fastsim run "$project/tools/every_solver.toml" -o there.h5
    python3 - <<'PYTHON'
import fastsim
here, there = (fastsim.load(name).to_frame() for name in ("here.h5", "there.h5"))
gaps = (there.risk / here.risk - 1).abs().groupby(here.estimator).max()
print(fastsim.info("there.h5")["platform"], gaps.to_string(), sep="\n")
assert (there.status == "converged").all() and gaps.max() < 2e-5
PYTHON
}

"$platform" "$@"
