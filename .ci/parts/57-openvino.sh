# LiteRT's plug-ins for Qualcomm's and Intel's NPUs, and the example of a placement table.
markers="litert_npu or openvino"
setup() {
    debian gcc libc6-dev
    # Each plug-in loads only the releases of its vendor's libraries that it was built for.
    environment openvino 3.11 -e '.[test]' onnx ai-edge-litert==2.3.0 'onnxruntime-qnn==2.7.*'
    uv pip install -q -p "$work/openvino/bin/python" --no-deps openvino==2026.3.1  # without its telemetry
}
check() { tests openvino -n 2 -m "$markers"; }
