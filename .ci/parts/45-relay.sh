markers=relay
setup() { environment relay 3.10 -e '.[test]' hhb-tvm tqdm tflite==2.10.0 'setuptools<70'; }
check() { tests relay -n 2 -m "$markers"; }
