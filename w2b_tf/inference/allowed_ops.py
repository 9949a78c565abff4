"""The TensorFlow ops that an export may have: those that only turn tensors into tensors.

None reaches a file, the network, Python or the log. TensorFlow's own "stateless" mark is no guide
to that, since ReadFile, PyFuncStateless and DebugIdentity all have it.
"""

_STRUCTURE = """
    Assert Case CheckNumerics Const EnsureShape FakeParam Identity IdentityN If NoOp
    OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone PartitionedCall Placeholder
    PlaceholderWithDefault PreventGradient Snapshot StatefulPartitionedCall StatelessCase
    StatelessIf StatelessWhile StopGradient ToBool While
"""
_IN_MEMORY = """
    AssignAddVariableOp AssignSubVariableOp AssignVariableOp DisableCopyOnRead EmptyTensorList
    HashTableV2 LookupTableFindV2 LookupTableImportV2 LookupTableSizeV2 ReadVariableOp
    ResourceGather ResourceGatherNd TensorListConcatV2 TensorListElementShape TensorListFromTensor
    TensorListGather TensorListGetItem TensorListLength TensorListPopBack TensorListPushBack
    TensorListReserve TensorListResize TensorListScatterIntoExistingList TensorListScatterV2
    TensorListSetItem TensorListSplit TensorListStack VarHandleOp VarIsInitializedOp VariableShape
"""
_ARRAYS = """
    BatchToSpaceND Bitcast BroadcastArgs BroadcastGradientArgs BroadcastTo Cast ConcatV2
    ConjugateTranspose DepthToSpace Diag DiagPart DynamicPartition DynamicStitch ExpandDims Fill
    Gather GatherNd GatherV2 InvertPermutation LinSpace ListDiff MatrixBandPart MatrixDiagPartV3
    MatrixDiagV3 MatrixSetDiagV3 MirrorPad OneHot OnesLike Pack Pad PadV2 RaggedGather RaggedRange
    RaggedTensorToTensor Range Rank Reshape ReverseSequence ReverseV2 Roll ScatterNd Select
    SelectV2 Shape ShapeN Size Slice SpaceToBatchND SpaceToDepth SparseTensorDenseMatMul
    SparseToDense Split SplitV Squeeze StridedSlice TensorScatterAdd TensorScatterMax
    TensorScatterMin TensorScatterSub TensorScatterUpdate TensorStridedSliceUpdate Tile Transpose
    Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 Unpack UnravelIndex Where ZerosLike
"""
_ELEMENTWISE = """
    Abs Acos Acosh Add AddN AddV2 Angle ApproximateEqual Asin Asinh Atan Atan2 Atanh BesselI0
    BesselI0e BesselI1 BesselI1e Betainc BitwiseAnd BitwiseOr BitwiseXor Bucketize Ceil ClipByValue
    Complex ComplexAbs Conj Cos Cosh Digamma Div DivNoNan Equal Erf Erfc Erfinv Exp Expm1 Floor
    FloorDiv FloorMod Greater GreaterEqual Igamma Igammac Imag Invert IsFinite IsInf IsNan
    LeftShift Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod
    Mul MulNoNan Ndtri Neg NextAfter NotEqual Pow Real RealDiv Reciprocal RightShift Rint Round
    Rsqrt Sigmoid Sign Sin Sinh Sqrt Square SquaredDifference Sub Tan Tanh TruncateDiv TruncateMod
    Xdivy Xlog1py Xlogy
"""
_REDUCTIONS = """
    All Any ApproxTopK ArgMax ArgMin Bincount Cumprod Cumsum CumulativeLogsumexp DenseBincount
    EuclideanNorm HistogramFixedWidth InTopKV2 L2Loss LowerBound Max Mean Min NthElement Prod
    SegmentMax SegmentMaxV2 SegmentMean SegmentMin SegmentMinV2 SegmentProd SegmentProdV2
    SegmentSum SegmentSumV2 Sum TopKV2 UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd
    UnsortedSegmentSum UpperBound
"""
_ALGEBRA = """
    BatchMatMul BatchMatMulV2 BatchMatMulV3 Cholesky Cross Eig Einsum FFT FFT2D FFT3D IFFT IFFT2D
    IFFT3D IRFFT IRFFT2D IRFFT3D LogMatrixDeterminant Lu MatMul MatrixDeterminant MatrixInverse
    MatrixSolve MatrixSolveLs MatrixSquareRoot MatrixTriangularSolve Qr RFFT RFFT2D RFFT3D
    SelfAdjointEigV2 Svd
"""
_LAYERS = """
    AvgPool AvgPool3D BiasAdd CombinedNonMaxSuppression Conv Conv2D Conv2DBackpropInput Conv3D
    Conv3DBackpropInputV2 CropAndResize CudnnRNN CudnnRNNV3 DepthwiseConv2dNative Dilation2D Elu
    ExtractImagePatches ExtractVolumePatches FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsPerChannel FusedBatchNormV3 ImageProjectiveTransformV3 LRN LeakyRelu
    LogSoftmax MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax NonMaxSuppressionV3
    NonMaxSuppressionV4 NonMaxSuppressionV5 Relu Relu6 ResizeArea ResizeBicubic ResizeBilinear
    ResizeNearestNeighbor ScaleAndTranslate Selu Softmax Softplus Softsign
"""
_RANDOM = """
    Multinomial RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt
    StatelessMultinomial StatelessRandomGetKeyCounter StatelessRandomNormalV2
    StatelessRandomUniformFullIntV2 StatelessRandomUniformIntV2 StatelessRandomUniformV2
    StatelessShuffle StatelessTruncatedNormalV2 TruncatedNormal
"""
_GROUPS = _STRUCTURE, _IN_MEMORY, _ARRAYS, _ELEMENTWISE, _REDUCTIONS, _ALGEBRA, _LAYERS, _RANDOM

COMPUTING = frozenset(op for group in _GROUPS for op in group.split())
# Every SavedModel also has a function that saves its weights, and one that restores them.
SAVING = frozenset(
    ("MergeV2Checkpoints", "SaveV2", "ShardedFilename", "StaticRegexFullMatch", "StringJoin")
)
RESTORING = frozenset(("RestoreV2",))
