"""Finding a model's files, and the exact revision that they are."""

from pathlib import Path

from topology_recovery.digests import digest, file_checksum
from topology_recovery.errors import ModelUnavailable, StudyError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_REVISION = (
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"  # what the built-in heads were fitted on
)
DEFAULT_MAX_TOKENS = 1024


def resolve_revision(model: str, revision: str | None = None) -> str:
    """The commit of a Hugging Face model, or a digest of the files in a model folder."""
    folder = Path(model)
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise StudyError(f"The model folder {model} has no config.json.")
        files = (p.relative_to(folder) for p in sorted(folder.rglob("*")) if p.is_file())
        visible = [p for p in files if not any(part.startswith(".") for part in p.parts)]
        return digest([(p.as_posix(), file_checksum(folder / p)) for p in visible])
    if model == DEFAULT_ENCODER and revision in (None, DEFAULT_REVISION):
        return DEFAULT_REVISION

    from transformers.utils import cached_file

    try:
        return Path(cached_file(model, "config.json", revision=revision)).parent.name
    except (OSError, ValueError) as error:
        raise unavailable(model) from error


def unavailable(model: str) -> ModelUnavailable:
    return ModelUnavailable(
        f"The model {model} could not be loaded, and no other is used in its place. Check its "
        f"name and the network. If it is gated: accept its terms at https://huggingface.co/{model}"
        ", then run `hf auth login` or set HF_TOKEN. Without a network, name a folder that holds "
        "the model in study.toml."
    )


def optional_file(model: str, revision: str | None, name: str) -> Path | None:
    """A file that only some models have.

    A failed download raises. Taking it for a missing file would silently change the pooling.
    """
    if Path(model).is_dir():
        path = Path(model) / name
        return path if path.is_file() else None

    from transformers.utils import cached_file

    try:
        return Path(cached_file(model, name, revision=revision))
    except OSError as error:
        if error.__cause__ is None or _is_404(error):  # the hub, or a mirror, has no such file
            return None
        raise unavailable(model) from error


def _is_404(error: BaseException | None) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return error is not None and (status == 404 or _is_404(error.__cause__))
