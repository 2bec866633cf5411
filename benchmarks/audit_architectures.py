"""Build every architecture that shrinks, and save it fresh and after brief training.

Usage: python benchmarks/audit_architectures.py FOLDER

Takes whatever transformers offers for four tasks, so the set is not one that we picked.
"""

import contextlib
import logging
import sys
import warnings
from functools import partial
from pathlib import Path

import diffusers
import peft
import torch
import transformers
from safetensors.torch import save_file
from transformers.models.auto import modeling_auto as auto

STEPS = 30
MOST_PARAMETERS = 3_000_000
SMALL = {
    64: "hidden_size d_model n_embd dim embed_dim emb_dim embedding_size embedding_dim hidden_dim "
    "word_embed_proj_dim pooler_hidden_size lru_width input_embedding_size output_embedding_size",
    160: "intermediate_size d_ff ffn_dim n_inner encoder_ffn_dim decoder_ffn_dim dff d_inner "
    "ffn_hidden_size intermediate_size_mlp shared_intermediate_size",
    48: "moe_intermediate_size shared_expert_intermediate_size",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads attention_heads "
    "decoder_attention_heads num_key_value_heads num_hidden_layers n_layer n_layers num_layers "
    "encoder_layers decoder_layers num_decoder_layers num_experts num_local_experts "
    "n_routed_experts",
    16: "head_dim d_kv d_head kv_lora_rank q_lora_rank rotary_dim chunk_size mamba_chunk_size "
    "mamba_d_state state_size",
    2: "num_experts_per_tok eos_token_id",
    1: "n_group topk_group first_k_dense_replace bos_token_id decoder_start_token_id",
    0: "pad_token_id",
    250: "vocab_size",
    128: "max_position_embeddings n_positions",
    32: "image_size",
    8: "patch_size",
}
SIZES = {key: size for size, keys in SMALL.items() for key in keys.split()}
TASKS = {
    "causal": (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, transformers.AutoModelForCausalLM),
    "masked": (auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, transformers.AutoModelForMaskedLM),
    "seq2seq": (
        auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
        transformers.AutoModelForSeq2SeqLM,
    ),
    "image": (
        auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES,
        transformers.AutoModelForImageClassification,
    ),
}


def small_config(model_type, task):
    kind = transformers.CONFIG_MAPPING[model_type]
    defaults = kind().to_dict()
    changes = {key: size for key, size in SIZES.items() if type(defaults.get(key)) is int}
    if task == "image":
        changes["num_labels"] = 12
        if "num_hidden_layers" not in defaults or "depths" in defaults:
            changes = {"num_labels": 12, "image_size": 64}
        if isinstance(defaults.get("depths"), (list, tuple)):
            changes["depths"] = [2] * len(defaults["depths"])
    return kind(**changes)


def from_transformers(model_type, task):
    config, build = small_config(model_type, task), TASKS[task][1].from_config
    with torch.device("meta"):
        size = sum(parameter.numel() for parameter in build(config).parameters())
    if size > MOST_PARAMETERS * (5 if task == "image" else 1):
        raise ValueError("it stays too large")
    if task != "image":
        return build(config), token_loss
    side = config.image_size if isinstance(config.image_size, int) else 64
    prototypes = torch.randn(12, 3, side, side)

    def loss(model):
        labels = torch.randint(12, (4,))
        images = prototypes[labels] + torch.randn(4, 3, side, side)
        return model(pixel_values=images, labels=labels).loss

    return build(config), loss


def token_loss(model):
    ids = 3 + (torch.randint(200, (8, 1)) + torch.randint(1, 4, (8, 1)) * torch.arange(16)) % 200
    return model(input_ids=ids, labels=ids).loss


def with_adapter(config):
    model, loss = from_transformers("llama", "causal")
    return peft.get_peft_model(model, config(target_modules=["q_proj", "v_proj"])), loss


def denoiser(kind, channels, **arguments):
    def loss(model):
        noise = torch.randn(2, channels, 8, 8)
        return (model(noise, **arguments).sample - noise).square().mean()

    return kind(), loss


def builders():
    seen = set()
    for task, (mapping, _) in TASKS.items():
        for model_type in mapping:
            if model_type not in seen:
                seen.add(model_type)
                yield model_type, partial(from_transformers, model_type, task)
    for method in ("Lora", "LoHa", "LoKr", "OFT", "Vera", "HRA"):
        yield f"peft_{method}", partial(with_adapter, getattr(peft, f"{method}Config"))
    blocks = {"block_out_channels": (32, 64), "layers_per_block": 1}
    down, up = ("DownBlock2D", "AttnDownBlock2D"), ("AttnUpBlock2D", "UpBlock2D")
    unet = partial(diffusers.UNet2DModel, down_block_types=down, up_block_types=up, **blocks)
    yield "unet", partial(denoiser, unet, 3, timestep=5)
    down, up = ("DownEncoderBlock2D",) * 2, ("UpDecoderBlock2D",) * 2
    vae = partial(diffusers.AutoencoderKL, down_block_types=down, up_block_types=up, **blocks)
    yield "vae", partial(denoiser, vae, 3)
    dit = partial(diffusers.DiTTransformer2DModel, 4, 16, num_layers=3, sample_size=8)
    labels = torch.tensor([1, 2])
    yield "dit", partial(denoiser, dit, 4, timestep=labels, class_labels=labels)


def snapshot(model):
    return {name: t.detach().clone().contiguous() for name, t in model.state_dict().items()}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    for name, build in builders():
        if (folder / f"{name}.trained.safetensors").exists():
            continue
        torch.manual_seed(0)
        # Many configs need more than smaller sizes before they will run; those are left out.
        with contextlib.suppress(Exception):
            model, loss = build()
            fresh, optimiser = snapshot(model), torch.optim.AdamW(model.parameters(), lr=1e-3)
            for _ in range(STEPS):
                optimiser.zero_grad()
                value = loss(model.train())
                value.backward()
                optimiser.step()
            if value.isfinite():
                save_file(fresh, folder / f"{name}.init.safetensors")
                save_file(snapshot(model), folder / f"{name}.trained.safetensors")
                print(name, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
