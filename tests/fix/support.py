"""Applying one rule to a small model, as the tests of each rule do."""

import tempfile
from pathlib import Path


def rewrite(model, rule, sizes=None):
    """Apply a rule wherever it matches in a ModelProto, or in ONNX's text format. Returns the model and the proofs."""
    import onnx
    import onnx_ir as ir

    from opmap.formats.onnx.fixing import applying, proof
    from opmap.formats.onnx.fixing.facts import Facts

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(onnx.parser.parse_model(model) if isinstance(model, str) else model, path)
        facts = Facts(path, sizes or {})
    proofs = []
    for node in list(facts.graph):
        if node.graph is not None and (application := applying.match(facts, rule, node)):
            proofs.append(proof.prove(application))
            if not proofs[-1].failure:
                applying.apply(application)
    result = ir.to_proto(facts.model)
    onnx.checker.check_model(result, full_check=True)
    return result, proofs
