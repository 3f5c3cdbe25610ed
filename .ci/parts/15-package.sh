# A wheel and a git URL, used outside the checkout. And the tests must load without any compiler.
setup() {
    wheel
    git init -q "$work/repository"
    cp -r pyproject.toml README.md LICENSE .gitignore opmap "$work/repository"
    git -C "$work/repository" add .
    git -C "$work/repository" -c user.name=ci -c user.email=ci@localhost commit -q -m copy
    environment cloned 3.12 "git+file://$work/repository"
    environment bare 3.12 -e '.[test]'
}
check() {
    "$work/bare/bin/python" -m pytest -p no:cacheprovider --collect-only -q | tail -n 1
    cd "$work"
    for name in wheel cloned; do
        "$name/bin/opmap" report "$root"/examples/doorbell-v2/{source,partitioned}.relay -o "$name.html"
    done
    cmp wheel.html cloned.html
}
