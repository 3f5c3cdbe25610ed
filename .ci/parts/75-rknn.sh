# Rockchip's toolkit, without its own requirements: they bring a CUDA build of torch. Then its oldest release.
markers=rknn
setup() {
    environment rknn 3.11 pip -e '.[test,fix]' numpy==1.26.4 onnx==1.18.0 protobuf==4.25.4 'setuptools<81' \
        fast-histogram opencv-python-headless psutil ruamel.yaml scipy tqdm
    "$work/rknn/bin/python" -m pip install -q --no-compile torch==2.13.0
    uv pip install -q -p "$work/rknn/bin/python" --no-deps 'rknn-toolkit2<3'
    uv pip install -q -p "$work/rknn/bin/python" --no-deps --target "$work/rknn-oldest" rknn-toolkit2==2.2.0
}
check() {
    tests rknn -n 2 -m "$markers"
    PYTHONPATH=$work/rknn-oldest tests rknn -m "$markers" -k 'compile_writes or verbose'
}
