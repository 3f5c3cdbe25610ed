markers=executorch
setup() {
    environment executorch 3.11 pip  # pip honours a machine's choice of a CPU build of torch
    "$work/executorch/bin/python" -m pip install -q --no-compile torch==2.13.0
    "$work/executorch/bin/python" -m pip install -q --no-compile -e '.[test,executorch]'
}
check() { tests executorch -n 2 --dist loadfile -m "$markers"; }
