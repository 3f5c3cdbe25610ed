"""The multiply-accumulates and the roles of ONNX's operators, and of those that ONNX Runtime contributes."""

from collections.abc import Sequence

from opmap.graph.macs import CallShapes, Costs, convolution, einsum, matmul, recurrent
from opmap.graph.vocabulary import integers, product

_FREE = """
Abs Acos Acosh Adagrad Adam Add Affine AffineGrid And ArgMax ArgMin ArrayFeatureExtractor Asin Asinh Atan Atanh
AveragePool BatchNormalization Bernoulli BiasAdd BiasDropout BiasGelu BiasSoftmax BiasSplitGelu BifurcationDetector
Binarizer BitCast BitmaskBiasDropout BitmaskDropout BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow
BranchwiseRMSNorm Cast CastLike CastMap CategoryMapper Ceil Celu CenterCropPad Clip Col2Im ComplexMul ComplexMulConj
Compress Concat ConcatFromSequence Constant ConstantOfShape Cos Cosh Crop CropAndResize CumProd CumSum DepthToSpace
DequantizeBFP DequantizeLinear DequantizePacked DequantizeWithOrder Det DFT DictVectorizer Div Dropout
DynamicQuantizeLinear DynamicSlice DynamicTimeWarping Elu EmbedLayerNormalization Equal Erf Exp Expand ExpandDims Expm1
EyeLike FastGelu FeatureVectorizer Flatten Floor GatedAdd GatedRMSNorm Gather GatherBlockQuantized GatherElements
GatherND GeGLU Gelu GivenTensorFill GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample
GroupNorm GroupNormalization HammingWindow HannWindow Hardmax HardSigmoid HardSwish Identity If ImageDecoder ImageScaler
Imputer InstanceNormalization Irfft IsAllFinite IsInf IsNaN LabelEncoder LayerNormalization LeakyRelu Less LessOrEqual
Log Log1p LogCumSumExp LogSoftmax Loop LpNormalization LpPool LRN Max MaxPool MaxpoolWithMask MaxRoiPool MaxUnpool Mean
MeanVarianceNormalization MelWeightMatrix MemcpyFromHost MemcpyToHost Min Mish Mod Momentum MRotaryEmbedding Mul
MulInteger Multinomial MurmurHash3 Neg NegativeLogLikelihoodLoss NGramRepeatBlock NhwcMaxPool NonMaxSuppression NonZero
Normalizer Not OneHot OneHotEncoder Optional OptionalGetElement OptionalHasElement Or Pack Pad ParametricSoftplus Pow
PRelu QEmbedLayerNormalization QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu
QLinearMul QLinearReduceMean QLinearSigmoid QLinearSoftmax QLinearWhere QOrderedGelu QOrderedLayerNormalization
QuantizeBFP QuantizeLinear QuantizeWithOrder QuickGelu RandomNormal RandomNormalLike RandomUniform RandomUniformLike
Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
ReduceSumInteger ReduceSumSquare RegexFullMatch Relu RemovePadding Reshape Resize RestorePadding ReverseSequence Rfft
RMSNormalization RMSNormRotary RoiAlign RotaryEmbedding Round Scale ScaledSiLU ScaledTanh Scaler Scan Scatter
ScatterElements ScatterND Selu SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength
SequenceMap Shape Shrink Sigmoid Sign SimplifiedLayerNormalization Sin Sinh Size SkipGroupNorm SkipLayerNormalization
SkipSimplifiedLayerNormalization Slice Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split
SplitToSequence Sqrt Squeeze STFT StringConcat StringNormalizer StringSplit Sub Sum SwiGLU Swish Tan Tanh TensorScatter
TfIdfVectorizer ThresholdedRelu Tile Tokenizer TopK TorchEmbedding Transpose TreeEnsemble TreeEnsembleClassifier
TreeEnsembleRegressor Trilu UnfoldTensor Unique Unpack Unsqueeze Upsample Where Xor ZipMap
"""


def _attention(call: CallShapes) -> Sequence[int | None]:
    """Each element of the result sums over the keys, and so does each of the queries. A mask is not taken off."""
    query, result = call.shape(0), call.shape()
    second = (call.inputs[1] if len(call.inputs) > 1 else None) or ()
    if len(call.outputs) > 1:  # the cache, with the past keys
        keys = (call.outputs[1] or [None, None])[-2]
    else:
        keys = second[-2] if len(second) == 4 else second[1] if len(second) > 2 else query[1]
    values = product(result)
    if keys is None or values is None:
        return [None]
    if len(second) != 2 or call.attrs.get("kv_num_heads"):
        queries = product(query) if len(second) in (3, 4) else values  # or else they are packed with the keys
        return [keys, queries and queries + values]
    # ONNX Runtime's `Attention` projects its input first, with one matrix for queries, keys and values.
    sizes = integers(call.attrs, "qkv_hidden_sizes", 1, 1, 1)
    projection = product([*query, second[1]])
    return [projection and projection + keys * (values + values * sizes[0] // sizes[2])]


COSTS = Costs(
    (convolution(), "Conv ConvInteger DeformConv FusedConv"),
    (convolution(channels_last=True), "NhwcConv NhwcFusedConv"),
    (convolution(weight=3), "QLinearConv"),
    (convolution(transposed=True), "ConvTranspose ConvTransposeWithDynamicPads"),
    (matmul(), "DynamicQuantizeMatMul FusedGemm FusedMatMul FusedMatMulActivation Gemm GemmFastGelu GemmFloat8 MatMul"),
    (matmul(), "MatMulBnb4 MatMulInteger MatMulInteger16 MatMulIntegerToFloat MatMulNBits QGemm QLinearMatMul"),
    (_attention, "Attention GroupQueryAttention MultiHeadAttention QAttention"),
    (einsum, "Einsum"),
    (recurrent(1, 2), "DynamicQuantizeLSTM GRU LSTM RNN"),
    ("quantize", "QuantizeLinear"),
    ("dequantize", "DequantizeLinear"),
    ("prologue", "Cast CastLike Pad"),
    ("activation", "Clip Relu"),
    ("shape-reader", "Shape Size"),
    free="|".join(_FREE.split()),
    sizes="pads shape",
    libraries="dnnl xnnpack",
)
