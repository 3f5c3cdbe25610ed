# The oldest Vela and typer. The oldest Python also scores the corpus, and runs Relay's tests.
setup() { environment oldest 3.10 -e '.[test]' 'ethos-u-vela==4.*' typer==0.16.0; }
check() { tests oldest -n 2 tests/compile/test_vela.py tests/tflite/test_vela{,_memory}.py tests/product/test_{views,interface}.py; }
