# The corpus's score, with no compiler installed.
setup() { wheel; }
score() { python3 ../shared/score.py -v --opmap "$work/wheel/bin/opmap" "$@"; }
check() {
    for goal in relay=100 relax=99 onnxruntime=98 fusion=98 fixed-shapes=99.5 rknn=98 litert-npu=100; do
        score --at-least "${goal#*=}" "../shared/corpus/${goal%=*}"
    done
    for family in vela vela-releases neutron edgetpu; do
        score --at-least 95 --targets 99.5 "../shared/corpus/$family"
    done
}
