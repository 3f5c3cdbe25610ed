setup() { newest; }
check() { PATH="$work/newest/bin:$PATH" bash -ec 'ruff check; ruff format --check; mypy; lint-imports --no-cache'; }
