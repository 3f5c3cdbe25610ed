"""Which values of compilers' options may be shown. Any other may be a key or a password."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from opmap.graph.vocabulary import name_set

# Options that only choose hardware, precision or an optimisation.
_HARMLESS = name_set(
    # Vela
    """arena-cache-size config cop-format cpu-tensor-alignment debug-force-legacy-core debug-force-regor
    disable-buffering disable-cascading disable-chaining disable-fwd disable-ifm-reuse force-symmetric-int-weights
    hillclimb-max-iterations ignore-ops max-block-dependency memory-mode optimise separate-io-regions system-config
    tensor-allocator """
    # LiteRT's plug-ins
    """compiler_options_max_partitions intel_openvino_graph_backends mediatek_sdk_version_type partition_strategy
    qualcomm_backend qualcomm_log_level qualcomm_num_hvx_thread qualcomm_optimization_level qualcomm_use_conv_hmx
    qualcomm_use_fold_relu qualcomm_use_int64_bias_as_int32 qualcomm_vtcm_size subgraphs """
    # TVM
    "arch disabled-pass input-shapes mcpu mtriple opt-level target-host "
    # ONNX Runtime's sessions
    """optimization-level ep.context_embed_mode ep.context_enable ep.share_ep_contexts session.disable_cpu_ep_fallback
    session.disable_prepacking session.disable_quant_qdq session.qdqisint8allowed """
    # QNN
    """backend_type enable_htp_fp16_precision enable_htp_shared_memory_allocator enable_htp_spill_fill_buffer htp_arch
    htp_graph_finalization_optimization_mode htp_performance_mode offload_graph_io_quantization profiling_level
    qnn_context_priority rpc_control_latency soc_model vtcm_mb """
    # OpenVINO, CUDA and TensorRT
    """device_id device_type disable_dynamic_shapes enable_qdq_optimizer model_priority num_of_threads precision
    arena_extend_strategy cudnn_conv_algo_search cudnn_conv_use_max_workspace enable_cuda_graph gpu_mem_limit
    prefer_nhwc use_tf32 trt_builder_optimization_level trt_dla_core trt_dla_enable trt_fp16_enable trt_int8_enable
    trt_max_partition_iterations trt_max_workspace_size trt_min_subgraph_size trt_op_types_to_exclude """
    # RKNN
    """auto_hybrid compress_weight compute_order disable_rules do_quantization dynamic_input enable_flash_attention
    float_dtype input_size_list inputs inputs_yuv_fmt mean_values memory_plan_strategy mini_rknn model_pruning op_target
    optimization_level outputs quant_img_RGB2BGR quantize_weight quantized_algorithm quantized_dtype
    quantized_hybrid_level quantized_method remove_reshape remove_weight rknn_batch_size single_core_mode sparse_infer
    std_values """
    # Core ML, WebGPU and XNNPACK
    """EnableOnSubgraphs MLComputeUnits ModelFormat RequireStaticInputShapes enableGraphCapture powerPreference
    preferredLayout intra_op_num_threads"""
)
_HARMLESS_PREFIXES = ("dimension ", "experimental-softmax-")
_DIGEST = re.compile(r"hidden:[0-9a-f]{4}")
_ROUNDS = 200_000
_DISTINCTIVE = 6  # characters; a shorter value, such as `1`, is also found in text that does not quote it


def is_harmless(name: str) -> bool:
    return name in _HARMLESS or name.startswith(_HARMLESS_PREFIXES)


def is_hidden(value: str) -> bool:
    return _DIGEST.fullmatch(value) is not None


def secrets(options: Mapping[str, str]) -> dict[str, str]:
    """The options whose values must not be shown."""
    return {name: value for name, value in options.items() if value and not (is_harmless(name) or is_hidden(value))}


def secrets_in_arguments(arguments: Sequence[str]) -> dict[str, str]:
    """The same for the `KEY=VALUE` words after `--`. The names of files stay, for messages about them."""
    words = [word for flag, word in pairwise(["", *arguments]) if flag != "--dimension"]
    pairs = [word.removeprefix("--config=").partition("=") for word in words]
    return secrets({key: value for key, _, value in pairs if not re.search(r"^-|^dataset$|_(?:path|dir)$", key)})


@lru_cache
def digest(name: str, value: str) -> str:
    """What stands for a secret value, the same on every machine so that builds can be compared.

    It is slow to compute, and so short that one in 65,536 of all guesses fits it: a search cannot tell which is right.
    """
    from hashlib import pbkdf2_hmac

    key, salt = (text.encode(errors="replace") for text in (value, f"opmap option {name}"))
    return f"hidden:{pbkdf2_hmac('sha256', key, salt, _ROUNDS, 2).hex()}"


def secret_remover(hidden: Mapping[str, str]) -> Callable[[str], str]:
    """A function that takes these options' values out of a message, in which a compiler may have repeated them."""
    patterns = []
    for name, value in sorted(hidden.items(), key=lambda option: -len(option[1])):
        if len(value) >= _DISTINCTIVE:
            patterns.append(re.compile(f"(){re.escape(value)}"))
        else:  # after its option's name on the same line, or in quotes
            patterns.append(re.compile(rf"""({re.escape(name)}\b.{{0,40}}?|['"`])(?<!\w){re.escape(value)}(?!\w)"""))

    def remove(text: str) -> str:
        for pattern in patterns:
            text = pattern.sub(r"\1(hidden)", text)
        return text

    return remove
