"""Small models from transformers, diffusers and peft, with their inputs, for the probe's trial."""

from functools import partial

import torch

TEXT = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
ENCODER = {k: v for k, v in TEXT.items() if k not in ("num_key_value_heads", "head_dim")}
PLAIN = {k: v for k, v in ENCODER.items() if k != "intermediate_size"}
VISION = {k: v for k, v in ENCODER.items() if "token" not in k and k != "vocab_size"}
VISION |= {"image_size": 32, "patch_size": 8}
SEQ2SEQ = {"vocab_size": 128, "d_model": 64, "pad_token_id": 0, "decoder_start_token_id": 1} | {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 96))
}
T5 = {"vocab_size": 128, "d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4}
AUDIO = ENCODER | {
    "conv_dim": (32, 32),
    "conv_stride": (4, 2),
    "conv_kernel": (8, 3),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 4,
}
EXPERTS = TEXT | {"num_experts_per_tok": 2, "moe_intermediate_size": 48}


def tokens():
    return {"input_ids": torch.randint(3, 128, (4, 12)), "attention_mask": torch.ones(4, 12).long()}


def labelled():
    return (inputs := tokens()) | {"labels": inputs["input_ids"]}


def pairs():
    return tokens() | {"decoder_input_ids": torch.randint(3, 128, (4, 8))}


def pixels(size=32):
    return {"pixel_values": torch.randn(4, 3, size, size)}


def sound():
    return {"input_values": torch.randn(4, 400)}


def speech():
    return {"input_features": torch.randn(4, 80, 40), "decoder_input_ids": tokens()["input_ids"]}


def captioned():
    return tokens() | pixels()


def transformer(name, settings, inputs):
    import transformers

    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings)), inputs()


def diffuser(name, settings, inputs):
    import diffusers

    return getattr(diffusers, name)(**settings), inputs()


def adapted(name, settings):
    import peft

    base, inputs = transformer("LlamaForCausalLM", TEXT, tokens)
    return peft.get_peft_model(base, getattr(peft, name)(**settings)), inputs


DECODERS = (
    "Llama Mistral Qwen2 Qwen3 Gemma Gemma2 Phi Phi3 Olmo Olmo2 StableLm Starcoder2 Cohere Granite "
    "Glm Helium Nemotron SmolLM3 Exaone4"
)
ENCODERS = "Bert Roberta Electra Deberta DebertaV2 MPNet RoFormer ConvBert Ernie ModernBert"
TRANSFORMERS = {
    **{f"{name}ForCausalLM": (TEXT, tokens) for name in DECODERS.split()},
    **{f"{name}ForMaskedLM": (ENCODER, tokens) for name in ENCODERS.split()},
    **{f"{name}ForCausalLM": (PLAIN, labelled) for name in ("Bloom", "Falcon", "Mpt", "Rwkv")},
    "GPT2LMHeadModel": (PLAIN, labelled),
    "GPTNeoXForCausalLM": (ENCODER, tokens),
    "GPTJForCausalLM": (PLAIN | {"rotary_dim": 8}, tokens),
    "OPTForCausalLM": (PLAIN | {"ffn_dim": 96}, tokens),
    "MambaForCausalLM": (PLAIN, tokens),
    "MixtralForCausalLM": (EXPERTS | {"num_local_experts": 4}, tokens),
    "Qwen2MoeForCausalLM": (
        EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 48},
        tokens,
    ),
    "AfmoeForCausalLM": (EXPERTS | {"num_experts": 4}, tokens),
    "GptOssForCausalLM": (EXPERTS | {"num_local_experts": 4}, tokens),
    "BertForSequenceClassification": (ENCODER, tokens),
    "AlbertModel": (ENCODER | {"embedding_size": 32}, tokens),
    "DistilBertModel": (PLAIN | {"hidden_dim": 96}, tokens),
    "XLNetModel": ({"vocab_size": 128, "d_model": 64, "n_layer": 2, "n_head": 4}, tokens),
    "T5ForConditionalGeneration": (T5, pairs),
    "MT5ForConditionalGeneration": (T5, pairs),
    "BartForConditionalGeneration": (SEQ2SEQ, pairs),
    "MarianMTModel": (SEQ2SEQ, pairs),
    "PegasusModel": (SEQ2SEQ, pairs),
    "WhisperModel": (SEQ2SEQ | {"max_source_positions": 20}, speech),
    "Wav2Vec2ForCTC": (AUDIO, sound),
    "HubertModel": (AUDIO, sound),
    "WavLMModel": (AUDIO, sound),
    "CLIPModel": ({"text_config": ENCODER, "vision_config": VISION}, captioned),
    "SiglipModel": ({"text_config": ENCODER, "vision_config": VISION}, captioned),
    **{
        f"{name}ForImageClassification": (VISION, pixels)
        for name in ("ViT", "DeiT", "Beit", "Dinov2")
    },
    "ViTMAEForPreTraining": (
        VISION | {"decoder_hidden_size": 64, "decoder_num_hidden_layers": 1},
        pixels,
    ),
    "SwinForImageClassification": (
        {
            "image_size": 32,
            "embed_dim": 32,
            "depths": [2, 2],
            "num_heads": [2, 4],
            "window_size": 4,
        },
        pixels,
    ),
    "ConvNextForImageClassification": (
        {"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 2, 1]},
        partial(pixels, 64),
    ),
    "ConvNextV2Model": ({"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 2, 1]}, pixels),
    "ResNetForImageClassification": ({"hidden_sizes": [32, 64, 96, 128]}, partial(pixels, 64)),
    "RegNetModel": (
        {"hidden_sizes": [32, 64], "depths": [2, 2], "groups_width": 16},
        partial(pixels, 64),
    ),
    "MobileNetV2ForImageClassification": ({"depth_multiplier": 0.35}, partial(pixels, 64)),
    "MobileViTForImageClassification": ({"hidden_sizes": [32, 48, 64]}, partial(pixels, 64)),
    "SegformerForSemanticSegmentation": ({}, partial(pixels, 64)),
    "PoolFormerModel": ({"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 2, 1]}, pixels),
}


def noisy(channels=4, name="sample", **shapes):
    others = {key: torch.randn(2, *shape) for key, shape in shapes.items()}
    return {name: torch.randn(2, channels, 16, 16), "timestep": torch.tensor([700, 20])} | others


def flux_inputs():
    return {
        "hidden_states": torch.randn(2, 16, 8),
        "encoder_hidden_states": torch.randn(2, 6, 32),
        "pooled_projections": torch.randn(2, 32),
        "timestep": torch.tensor([0.7, 0.1]),
        "img_ids": torch.arange(48.0).view(16, 3),
        "txt_ids": torch.zeros(6, 3),
    }


BLOCKS = {"block_out_channels": (32, 64), "layers_per_block": 1}
CROSS = BLOCKS | {
    "cross_attention_dim": 32,
    "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
}
CODEC = BLOCKS | {
    "down_block_types": ("DownEncoderBlock2D",) * 2,
    "up_block_types": ("UpDecoderBlock2D",) * 2,
}
HEADS = {"num_attention_heads": 4, "attention_head_dim": 16, "num_layers": 2}
JOINT = HEADS | {"joint_attention_dim": 32, "pooled_projection_dim": 32}
DIFFUSERS = {
    "UNet2DModel": (
        BLOCKS
        | {
            "down_block_types": ("DownBlock2D", "AttnDownBlock2D"),
            "up_block_types": ("AttnUpBlock2D", "UpBlock2D"),
        },
        partial(noisy, 3),
    ),
    "UNet2DConditionModel": (
        CROSS | {"up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D")},
        partial(noisy, encoder_hidden_states=(6, 32)),
    ),
    "ControlNetModel": (
        CROSS | {"conditioning_embedding_out_channels": (16, 32)},
        partial(noisy, encoder_hidden_states=(6, 32), controlnet_cond=(3, 32, 32)),
    ),
    "AutoencoderKL": (CODEC, lambda: {"sample": torch.randn(2, 3, 16, 16)}),
    "VQModel": (CODEC, lambda: {"sample": torch.randn(2, 3, 16, 16)}),
    "DiTTransformer2DModel": (
        HEADS | {"sample_size": 16},
        lambda: noisy(name="hidden_states") | {"class_labels": torch.tensor([3, 7])},
    ),
    "SD3Transformer2DModel": (
        JOINT | {"sample_size": 16, "caption_projection_dim": 64},
        partial(
            noisy, 16, "hidden_states", encoder_hidden_states=(6, 32), pooled_projections=(32,)
        ),
    ),
    "FluxTransformer2DModel": (
        JOINT | {"in_channels": 8, "num_single_layers": 2, "axes_dims_rope": (4, 6, 6)},
        flux_inputs,
    ),
}

ATTENTION = {"target_modules": ["q_proj", "v_proj"]}
ADAPTERS = {
    "LoRA": ("LoraConfig", {"target_modules": "all-linear"}),
    "DoRA": ("LoraConfig", ATTENTION | {"use_dora": True}),
    "LoRA on embeddings": ("LoraConfig", {"target_modules": ["embed_tokens"]}),
    "AdaLoRA": ("AdaLoraConfig", ATTENTION | {"total_step": 10}),
    "IA3": ("IA3Config", {}),
    "LoHa": ("LoHaConfig", ATTENTION),
    "LoKr": ("LoKrConfig", ATTENTION),
    "OFT": ("OFTConfig", ATTENTION | {"oft_block_size": 8}),
    "VeRA": ("VeraConfig", ATTENTION | {"r": 16}),
    "prompt tuning": ("PromptTuningConfig", {"task_type": "CAUSAL_LM", "num_virtual_tokens": 4}),
}

MODELS = {
    **{name: partial(transformer, name, *entry) for name, entry in TRANSFORMERS.items()},
    **{name: partial(diffuser, name, *entry) for name, entry in DIFFUSERS.items()},
    **{name: partial(adapted, *entry) for name, entry in ADAPTERS.items()},
}
