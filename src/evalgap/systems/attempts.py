"""What the attempts at one request have done so far: acted, or been paid for in vain."""

from collections.abc import Callable

from evalgap.spec.conversation import Request
from evalgap.systems.limits import Cap


class Attempts:
    """Over all the turns, retries and controls of one request.

    Args:
        cap: Is charged for lost calls, and says whether there is room for another.
        on_acting: Hears True before the system may first act, and False if it turns out not to
            have acted after all.
    """

    def __init__(
        self, cap: Cap | None = None, on_acting: Callable[[bool], None] = lambda acting: None
    ) -> None:
        self._cap, self._on_acting = cap, on_acting
        self._actions = 0
        self.lost_calls = 0
        self.timeouts = 0

    @property
    def acted(self) -> bool:
        return self._actions > 0

    def begin_action(self) -> None:
        self._actions += 1
        if self._actions == 1:
            self._on_acting(True)

    def withdraw_action(self) -> None:
        """The call that was last begun never reached the system."""
        self._actions -= 1
        if self._actions == 0:
            self._on_acting(False)

    def lose(self, request: Request) -> None:
        self.lost_calls += 1
        if self._cap:
            self._cap.lose(request)

    def can_afford_another(self) -> bool:
        """The first attempt was admitted with the request."""
        return self._cap is None or not self.lost_calls or self._cap.has_room()
