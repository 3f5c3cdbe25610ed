# The example of a placement table.
markers=openvino
setup() {
    environment openvino 3.11 -e '.[test]' onnx
    uv pip install -q -p "$work/openvino/bin/python" --no-deps openvino  # without its telemetry
}
check() { tests openvino -m "$markers"; }
