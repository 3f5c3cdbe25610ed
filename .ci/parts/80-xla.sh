markers=xla
setup() {
    micromamba create -q -y -p "$work/xla" -c conda-forge python=3.11 'pytorch=2.9.1=cpu*'
    uv pip install -q -p "$work/xla/bin/python" torch-xla==2.9.0 -e '.[test]'
}
check() { tests xla -m "$markers"; }
