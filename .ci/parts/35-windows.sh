# The commands on Windows' Python and Windows' builds of the compilers, under Wine.
markers=windows
setup() {
    newest
    debian wine wine64
    CONDA_OVERRIDE_WIN=10 micromamba create -q -y --platform win-64 -p "$work/windows" -c conda-forge python=3.11
    uv pip install -q --target "$work/windows/Lib/site-packages" --python-version 3.11 \
        --python-platform x86_64-pc-windows-msvc '.[vela,litert,fix]' onnxruntime-qnn
}
check() { OPMAP_WINDOWS_PYTHON=$work/windows/python.exe tests newest -m "$markers"; }
