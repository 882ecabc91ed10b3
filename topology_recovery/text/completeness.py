"""Refusing a model whose files lack a part, since transformers makes one up and carries on."""

from collections.abc import Mapping
from typing import Any

from topology_recovery.errors import StudyError


def require_trained_weights(name: str, model: Any, loading: Mapping[str, Any]) -> None:
    """`loading` is what `from_pretrained` reports. It draws the weights that it lacks at random."""
    lacking = {*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])}
    untrained = [key for key, _ in model.named_parameters() if key in lacking]
    is_encoder = model.base_model is model
    if is_encoder:  # Embeddings come from the token states, which do not pass through the pooler.
        untrained = [key for key in untrained if not key.startswith("pooler.")]
    if not untrained:
        return
    listed = ", ".join(untrained[:3]) + (", ..." if len(untrained) > 3 else "")
    head = [key for key in untrained if not key.startswith(f"{model.base_model_prefix}.")]
    if head and not is_encoder:
        raise StudyError(
            f"{name} has no classification head for its labels, so its scores would be random "
            f"(no weights for {listed}). In the scorer's `models`, name a model that was "
            "fine-tuned to classify texts, or fit a head with `topology-recovery train`."
        )
    raise StudyError(
        f"{name} has no weights that fit {listed}, so its results would be random. Get a "
        "complete copy of the model, or name another in study.toml."
    )


def require_vocabulary(name: str, tokenizer: Any) -> None:
    """Without its files, a tokenizer is built from the special tokens alone."""
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise StudyError(
            f"{name} has no tokenizer files, so every word would be unknown to it. Get a "
            "complete copy of the model, or name another in study.toml."
        )
