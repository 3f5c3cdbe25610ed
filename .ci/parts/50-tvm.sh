# TVM Relax, and the newest ONNX Runtime with QNN.
markers="tvm or onnxruntime"
setup() { environment tvm 3.11 -e '.[test,tvm,onnx,fix]' onnxruntime-qnn; }
check() { tests tvm -n 2 -m "$markers"; }
