# ONNX Runtime before the assignment record, with OpenVINO.
markers=old_onnxruntime
setup() { environment old-onnxruntime 3.11 -e '.[test]' onnx onnxruntime-openvino==1.22.0; }
check() { tests old-onnxruntime -m "$markers"; }
