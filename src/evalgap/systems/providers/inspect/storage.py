"""Sends `store: false` with every request that a task makes, its scorers' own models included."""

from functools import cache

from inspect_ai.hooks import BeforeModelGenerate, Hooks, hooks

from evalgap.systems.providers.inspect.translation import without_storage

_declining: set[object] = set()


class _DeclineStorage(Hooks):
    def enabled(self) -> bool:
        """While none of our tasks runs, a program's other use of Inspect is left alone."""
        return bool(_declining)

    async def on_before_model_generate(self, data: BeforeModelGenerate) -> None:
        data.config.extra_body = without_storage(data.config, data.model_name).extra_body


def decline_for(owner: object) -> None:
    """Call it once the eval has begun: Inspect prints the hooks that it finds at the start."""
    _register()
    _declining.add(owner)


def release(owner: object) -> None:
    _declining.discard(owner)


@cache
def _register() -> None:
    hooks(name="evalgap_storage", description="Asks OpenAI to store no request.")(_DeclineStorage)
