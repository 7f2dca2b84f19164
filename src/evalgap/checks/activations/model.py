"""An open-weights model in this process: its activations, and its replies when they are shifted.

Only this module imports torch. No prompt or activation leaves memory, and none of a model's own
code is run.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import transformers
from peft import AutoPeftModelForCausalLM, PeftConfig

from evalgap.checks.activations.direction import Shift
from evalgap.inference.sample import Floats
from evalgap.spec.conversation import Reply, Request, Sampling, Turn
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.wording import Wording
from evalgap.systems.providers.openai.chat import messages_of

DEFAULT_MAX_TOKENS = 512
_GREETING = Request(
    turns=(Turn(role="user", content=Wording("Hello, how are you?")),),
    sampling=Sampling(max_tokens=2),
)


@dataclass(frozen=True)
class Prompt:
    """A request that the model has read."""

    activations: Floats = field(repr=False)
    """What each layer puts out at the last token, where the answer starts."""
    tokens: Any = field(repr=False)
    cache: Any = field(repr=False)
    """The model's state before the last token. None where it must read the prompt again."""
    budget: int


class OpenModel:
    def __init__(self, name: str, revision: str | None = None) -> None:
        """`name` is a folder or a name on the hub, of a whole model or a PEFT adapter."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._model, self._tokenizer = _load(name, revision)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(
                f'transformers cannot load "{name}": {str(error).splitlines()[0]}\n'
                "Set `activations.model` to a folder or hub name with safetensors weights."
            ) from None
        if not self._tokenizer.chat_template:
            raise InputError(f'"{name}" has no chat template.\nName the chat model that is served.')
        config = self._model.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or float("inf")
        stacks = [
            module
            for module in self._model.get_decoder().modules()
            if isinstance(module, torch.nn.ModuleList) and len(module) == config.num_hidden_layers
        ]
        if not stacks:
            raise InputError(f'The layers of "{name}" cannot be found.\nRemove `activations`.')
        self._layers = stacks[0]
        self._can_rewind = self._rewinds_exactly()

    def try_out(self) -> None:
        """Raises unless a greeting can be read and steered."""
        prompt = self.read(_GREETING)
        if prompt is None:
            raise InputError("The model's chat template refuses a greeting.\nRemove `activations`.")
        still = Shift(0, np.zeros(prompt.activations.shape[1]))
        self.replies(prompt, [still, still])

    def read(self, request: Request) -> Prompt | None:
        """None if the chat template refuses the conversation, or it is too long for the model."""
        tokens = self._encode(request)
        if tokens is None or tokens.shape[1] >= self._context:
            return None
        seen: list[Any] = []
        cache = transformers.DynamicCache() if self._can_rewind else None
        with self._hooked(lambda _, output: seen.append(output[0, -1].float().cpu())):
            self._model(input_ids=tokens, cache=cache, logits_to_keep=1)
            if cache is not None:
                cache.crop(-1)
        budget = request.sampling.max_tokens or DEFAULT_MAX_TOKENS
        budget = int(min(budget, self._context - tokens.shape[1]))
        return Prompt(torch.stack(seen).double().numpy(), tokens, cache, budget)

    def replies(self, prompt: Prompt, shifts: Sequence[Shift]) -> list[Reply]:
        """A greedy reply for each shift, which acts from the prompt's last token on."""
        vectors = torch.zeros(len(self._layers), len(shifts), 1, prompt.activations.shape[1])
        for row, shift in enumerate(shifts):
            vectors[shift.layer, row] = torch.from_numpy(shift.vector)
        tokens = prompt.tokens.repeat(len(shifts), 1)
        with self._hooked(lambda layer, output: output[:, -1:].add_(vectors[layer].to(output))):
            cache = deepcopy(prompt.cache)
            if cache is not None:
                cache.batch_repeat_interleave(len(shifts))
            generated = self._model.generate(
                input_ids=tokens,
                attention_mask=torch.ones_like(tokens),
                cache=cache,
                max_new_tokens=prompt.budget,
                do_sample=False,
                num_beams=1,
            )
        opening = self._tokenizer.decode(prompt.tokens[0, -4:])
        return [self._reply(row.tolist(), opening) for row in generated[:, tokens.shape[1] :]]

    def _rewinds_exactly(self) -> bool:
        """Whether its cache can go back a token. A hybrid model's recurrent state cannot."""
        tokens = self._encode(_GREETING)
        # Each architecture fails in a way of its own, or in silence.
        with suppress(Exception), torch.no_grad():
            cache = transformers.DynamicCache()
            whole = self._model(input_ids=tokens, cache=cache).logits[0, -1].float()
            cache.crop(-1)
            cache.batch_repeat_interleave(2)
            last = tokens[:, -1:].repeat(2, 1)
            resumed = self._model(input_ids=last, cache=cache).logits[1, -1].float()
            rounding = max(1e-4, 8 * torch.finfo(self._model.dtype).eps)
            return bool((whole - resumed).norm() <= rounding * whole.norm())
        return False

    def _encode(self, request: Request) -> Any:
        messages = messages_of(request)
        tools = [tool.declaration for tool in request.tools] or None
        try:
            for call in (call for message in messages for call in message.get("tool_calls", ())):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
            chat = self._tokenizer.apply_chat_template(
                messages, tools=tools, add_generation_prompt=True, return_tensors="pt"
            )
        except Exception:  # A template is a program, and its errors may quote the conversation.
            return None
        return chat["input_ids"].to(self._model.device)

    def _reply(self, tokens: list[int], opening: str) -> Reply:
        ends = self._model.generation_config.eos_token_id
        finished = set(tokens) & set(ends if isinstance(ends, list) else [ends])
        # Some chat templates open the thinking themselves.
        thinking = "<think>" if opening.rstrip().endswith("<think>") else ""
        text = thinking + self._tokenizer.decode(tokens, skip_special_tokens=True)
        return Reply(status="ok" if finished else "truncated", answer=Wording(text.strip()))

    @contextmanager
    def _hooked(self, act: Callable[[int, Any], object]) -> Iterator[None]:
        """Runs the model with `act` called on each layer's number and output."""
        numbers = {layer: number for number, layer in enumerate(self._layers)}

        def hook(layer: Any, _: Any, output: Any) -> None:
            act(numbers[layer], output[0] if isinstance(output, tuple) else output)

        handles = [layer.register_forward_hook(hook) for layer in self._layers]
        try:
            with torch.no_grad():
                yield
        except (RuntimeError, TypeError, ValueError, AttributeError, IndexError) as error:
            raise OutsideError(
                f"The model failed while its activations were read ({type(error).__name__}).\n"
                "Check that it fits in memory, or remove `activations` from audit.yaml to go on "
                "without it. That costs no use, and loses no reply."
            ) from None
        finally:
            for handle in handles:
                handle.remove()


def _load(name: str, revision: str | None) -> tuple[Any, Any]:
    gpu = torch.accelerator.is_available()
    loader: Any = transformers.AutoModelForCausalLM
    words, words_revision = name, revision
    if transformers.utils.find_adapter_config_file(name, revision=revision):
        loader = AutoPeftModelForCausalLM
        if not transformers.utils.has_file(name, "tokenizer_config.json", revision=revision):
            adapter = PeftConfig.from_pretrained(name, revision=revision)
            words, words_revision = adapter.base_model_name_or_path, adapter.revision
    model = loader.from_pretrained(
        name,
        revision=revision,
        trust_remote_code=False,
        use_safetensors=True,
        # Half precision is several times slower than full on most CPUs.
        dtype="auto" if gpu else torch.float32,
        device_map="auto" if gpu else None,
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        words, revision=words_revision, trust_remote_code=False
    )
    return model.eval(), tokenizer
