# Every test that no other part claims.
setup() { newest; }
check() { tests newest -n 2 -m "not ($(claimed_markers))"; }
