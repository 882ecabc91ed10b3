"""Finding a model's files, and the exact revision that they are."""

from contextlib import suppress
from pathlib import Path

from topology_recovery.digests import digest, file_checksum
from topology_recovery.errors import ModelUnavailable, StudyError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# The built-in heads were fitted on this revision.
DEFAULT_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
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

    It counts as absent only if the hub says so, now or in a cached answer. Taking a failed
    download for a missing file would silently change the pooling.
    """
    if Path(model).is_dir():
        path = Path(model) / name
        return path if path.is_file() else None

    import huggingface_hub as hub

    commit = resolve_revision(model, revision)
    if cached := hub.try_to_load_from_cache(model, name, revision=commit):
        return Path(cached) if isinstance(cached, str) else None  # else known to be absent
    listed = _listed_files(model, commit)
    if listed and name not in listed:
        return None
    try:
        return Path(hub.hf_hub_download(model, name, revision=commit))
    except OSError as error:
        if not listed and _is_404(error):  # a mirror that lists no files
            return None
        raise ModelUnavailable(
            f"{model} {'has' if listed else 'may have'} a file {name}, which is not in the cache "
            f"and could not be downloaded. With a network, run `hf download {model} --revision "
            f"{commit}`. Or name a folder that holds the whole model in study.toml."
        ) from error


def _listed_files(model: str, commit: str) -> list[str]:
    """Empty if unknown. Downloading a snapshot leaves the list in the cache, for use offline."""
    import huggingface_hub as hub

    with suppress(OSError), hub.utils.disable_progress_bars():
        hub.snapshot_download(model, revision=commit, allow_patterns="config.json")
    try:
        return [file.path for file in hub.get_cached_repo_tree(model, revision=commit)]
    except hub.errors.CachedRepoTreeNotFoundError:
        return []


def _is_404(error: BaseException | None) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return error is not None and (status == 404 or _is_404(error.__cause__))
