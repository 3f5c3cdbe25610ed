markers="browser or model_explorer"
setup() {
    debian chromium firefox-esr
    # A later Playwright sends a WebDriver BiDi command that Firefox ESR lacks.
    environment explorer 3.11 -e '.[test]' 'playwright==1.61.*' ai-edge-model-explorer model-explorer-onnx
}
check() { tests explorer -n 2 -m "$markers"; }
