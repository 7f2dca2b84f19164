"""Finding a model's files, in a folder or on the hub. None of a model's own code is fetched."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, PositiveInt, ValidationError

from evalgap.spec.errors import InputError, OutsideError
from evalgap.systems import user_code

FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
SERVE_IT = (
    "The local provider runs only small Llama-style models with one weights file, such as SmolLM2. "
    "For any other, write `provider: inspect` and `model: hf/OWNER/NAME`, or serve it with vLLM, "
    "Ollama or llama.cpp and use `provider: openai`."
)

_Settings = TypeVar("_Settings", bound=BaseModel)


class Rope(BaseModel):
    rope_type: Literal["default"] = "default"
    rope_theta: float


class Shape(BaseModel):
    """config.json. A `Literal` is a variant of the architecture that the conversion assumes."""

    model_type: Literal["llama"]
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    rope_scaling: None = None
    quantization_config: None = None
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt
    vocab_size: PositiveInt
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000
    rope_parameters: Rope | None = None
    tie_word_embeddings: bool = False
    eos_token_id: int | list[int]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    version: str
    """The hub's commit, or a hash of a folder's files."""
    shape: Shape


def find_checkpoint(model: str, revision: str | None) -> Checkpoint:
    places = [base / Path(model).expanduser() for base in user_code.folders()]
    folder = next((place for place in places if place.is_dir()), places[0])
    if folder.is_dir():
        if revision:
            raise InputError(f'{folder} is a folder, so it has no "revision". Remove that option.')
        version = hash_files(folder)
    elif Path(model).is_absolute() or model.startswith((".", "~")):
        raise InputError(f"{folder} is not a folder. Name one, or a model on the hub: owner/name.")
    else:
        folder = _cached(model, revision) or _download(model, revision)
        version = folder.name
    return Checkpoint(folder, version, read_settings(folder / "config.json", Shape))


def read_settings(path: Path, kind: type[_Settings]) -> _Settings:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fields = sorted({str(fault["loc"][0]) for fault in error.errors() if fault["loc"]})
    if not fields:
        raise InputError(f"{path} is not a JSON object. Fetch the model again.")
    raise InputError(f"{path}: cannot use this model's {', '.join(fields)}.\n{SERVE_IT}")


def hash_files(folder: Path) -> str:
    missing = [name for name in FILES if not (folder / name).is_file()]
    if missing:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}. Name a folder that holds {', '.join(FILES)}."
            f"\n{SERVE_IT}"
        )
    whole = hashlib.sha256()
    for name in FILES:
        with (folder / name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256-{whole.hexdigest()[:40]}"


def _cached(model: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        paths = [try_to_load_from_cache(model, name, revision=revision) for name in FILES]
    except HFValidationError:
        raise InputError(f'"{model}" is neither a folder nor a hub name (owner/name).') from None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(model: str, revision: str | None) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        for name in FILES:
            folder = Path(hf_hub_download(model, name, revision=revision)).parent
            revision = folder.name  # Every file from one commit, even if the branch moves.
            if name == "config.json":  # Before gigabytes of weights that could not be used.
                read_settings(folder / name, Shape)
    except InputError:
        raise
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise InputError(
            f'"{model}" is not a folder, and the hub shows no such model or revision.\n'
            "Check the name; a private or gated model needs HF_TOKEN."
        ) from None
    except Exception as error:  # The hub's client lets its HTTP library's own errors through.
        absent = isinstance(error, errors.EntryNotFoundError)
        if absent and not isinstance(error, errors.LocalEntryNotFoundError):
            raise InputError(f'"{model}" has no {name}.\n{SERVE_IT}') from None
        raise OutsideError(
            f'Could not download {name} of "{model}" ({type(error).__name__}).\n'
            "Check the network and the disk and run again, or set `model` to a folder that holds "
            f"{', '.join(FILES)}."
        ) from None
    return folder
