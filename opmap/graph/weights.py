"""Which attributes hold what a model has learned. A report does not show them, and retraining does not edit them."""

import re

from opmap.graph.vocabulary import name_set

WEIGHTS = "weights"  # stands for the value of such an attribute

# ONNX's classical models and text operators keep their coefficients, trees, labels and vocabularies in lists.
_TRAINED_OPERATORS = name_set(
    """CategoryMapper DictVectorizer Imputer LabelEncoder LinearClassifier LinearRegressor OneHotEncoder Scaler
    SVMClassifier SVMRegressor StringNormalizer TfIdfVectorizer TreeEnsemble TreeEnsembleClassifier
    TreeEnsembleRegressor ZipMap"""
)
_TRAINED_NUMBERS = name_set("n_supports value_floats value_string value_strings")
_SETTINGS = name_set("activation_alpha activation_beta activation_params activations scales split")
_SHAPE = re.compile(r"\[(?:-?\d+|True|False)?(?:, (?:-?\d+|True|False)){0,15}\]")
_FRACTIONS = re.compile(r"\[[-\d, ]*\d[.e]")
_LONGEST_SETTING = 200  # characters; more is a table or a tokeniser's vocabulary


def is_weight(op: str, name: str, value: str) -> bool:
    """Judge an ONNX attribute by its text, which is all that a saved report has of it.

    Assumes that a single number, a word and a short list of integers are settings, and other lists are weights.
    """
    if name in _SETTINGS or name == "body" or name.endswith("_branch"):
        return False
    if name in _TRAINED_NUMBERS or value.startswith("crc:") or len(value) > _LONGEST_SETTING:
        return True
    if not value.startswith("["):
        return False
    if op == "Constant":
        return not _SHAPE.fullmatch(value)
    return op in _TRAINED_OPERATORS or (op != "ConstantOfShape" and bool(_FRACTIONS.match(value)))
