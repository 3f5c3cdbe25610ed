"""What ONNX Runtime's optimisers do to a graph before its providers choose their nodes."""

from operator import attrgetter

from opmap.formats.onnx.costs import COSTS
from opmap.graph.rules import Rules
from opmap.graph.vocabulary import name_set

_CONVOLUTIONS = name_set("Conv FusedConv")
_PRODUCTS = name_set("Gemm FusedGemm FusedMatMul MatMul")
_REWRITABLE = name_set("""Acos Acosh AffineGrid ArgMax ArgMin Asin Asinh Atanh Attention AveragePool BatchNormalization
    BitShift BitwiseAnd BitwiseOr BitwiseXor Celu CenterCropPad Clip Col2Im Compress ConcatFromSequence Cosh CumSum DFT
    DepthToSpace Einsum Elu EyeLike GRU Gather GatherElements GatherND Gelu GlobalLpPool GroupNormalization HardSigmoid
    HardSwish Hardmax InstanceNormalization IsInf IsNaN LSTM LayerNormalization LogSoftmax LpNormalization LpPool
    MaxPool MaxUnpool Mean MeanVarianceNormalization Mish Mod OneHot Pad Pow RMSNormalization RNN Reciprocal ReduceL1
    ReduceL2 ReduceLogSum ReduceLogSumExp ReduceProd ReduceSumSquare Resize ReverseSequence RotaryEmbedding
    ScatterElements ScatterND Selu SequenceAt Shrink Sinh Softplus Softsign SpaceToDepth Split Sum Tan TensorScatter
    ThresholdedRelu Tile Trilu Upsample Xor""")

RULES = Rules(
    macs=COSTS,
    tensor_name=attrgetter("tensor"),
    annotations=name_set("Cast CastLike Dropout Identity"),
    insertable=name_set("Cast DequantizeLinear Identity QuantizeLinear Reshape Squeeze Transpose Unsqueeze"),
    removable=name_set("Cast Dropout Expand Identity Slice"),
    folds_into_consumer={
        "MatMul": name_set("Gemm"),
        "Pad": _CONVOLUTIONS | name_set("AveragePool MaxPool"),
        "Relu": name_set("Clip QuantizeLinear"),
        "Clip": name_set("QuantizeLinear"),
        "Not": name_set("Where"),
        "Reshape": name_set("Reshape"),
        "Transpose": _PRODUCTS | name_set("Transpose"),
    },
    folds_into_producer={
        "Add": _CONVOLUTIONS | name_set("Gemm"),
        "BatchNormalization": _CONVOLUTIONS | name_set("Gemm"),
        "Mul": _CONVOLUTIONS,
        "Sum": name_set("Gemm"),
        "Transpose": name_set("Gemm"),
    },
    rewritable=_REWRITABLE,
    shape_readers=name_set("Shape"),
    random=name_set("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"),
)
