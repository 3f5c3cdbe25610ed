markers="webgpu or old_webgpu"
setup() {
    debian chromium libvulkan1  # Chromium brings a Vulkan driver that needs no GPU
    environment webgpu 3.11 -e '.[test,onnx]' onnxruntime-ep-webgpu
    environment old-webgpu 3.11 -e '.[test]' onnx onnxruntime-webgpu==1.27.0  # writes the GPU's own times
}
check() {
    tests webgpu -m webgpu
    tests old-webgpu -m old_webgpu
}
