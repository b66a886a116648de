"""Ray actors of one kind, and the dealing out of jobs to them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from protfad_dist.common.errors import InputError, RunError

ATTEMPTS = 4  # of a job whose actors die


class ActorGroup:
    """Actors are added only while all are busy, and get jobs only once they answer.

    Ray's own restarts are not used: after the loss of a node, a job would wait for an actor that fits nowhere.
    """

    def __init__(self, make: Callable[[], Any], most: Callable[[], int], jobs_each: int = 1) -> None:
        self._make, self._most, self._jobs_each = make, most, jobs_each
        self._members: set[Any] = set()
        self._free: list[Any] = []  # an actor stands here once for each job that it can take
        self._asked: dict[Any, Any] = {}  # likewise, those that have yet to answer
        self._silent = 0  # actors that died since the last answer

    def map(self, method: str, jobs: Iterable[Any]) -> Iterator[Any]:
        import ray

        jobs = iter(jobs)
        waiting = list[tuple[Any, int]]()
        busy = dict[Any, tuple[Any, Any, int]]()
        while True:
            if not waiting and (job := next(jobs, None)) is not None:
                waiting.append((job, 1))
            if waiting and self._free:
                actor, (job, attempt) = self._free.pop(), waiting.pop()
                busy[getattr(actor, method).remote(job)] = actor, job, attempt
                continue
            if not (waiting or busy):
                return
            if waiting and not self._asked and not (busy and ray.wait(list(busy), timeout=0)[0]):
                self._grow()
            (done,), _ = ray.wait([*busy, *self._asked])
            actor, job, attempt = busy.pop(done) if done in busy else (self._asked.pop(done), None, 0)
            try:
                result = ray.get(done)
            except ray.exceptions.RayError as error:
                self._lose(actor, attempt, error)
                waiting += [(job, attempt + 1)] if attempt else []
                continue
            self._free += [actor] * (actor in self._members)
            self._silent = 0
            if attempt:
                yield result

    def dismiss(self) -> None:
        import ray

        for actor in self._members:
            ray.kill(actor)

    def _grow(self) -> None:
        for _ in range(min(self._most() - len(self._members), max(2, 3 * len(self._members)))):
            self._members.add(actor := self._make())
            self._ask([actor] * self._jobs_each)

    def _ask(self, actors: list[Any]) -> None:
        self._asked |= {actor.__ray_ready__.remote(): actor for actor in actors}

    def _lose(self, actor: Any, attempt: int, error: Exception) -> None:
        import ray

        if isinstance(error, ray.exceptions.RayTaskError):  # the job failed, and not the actor
            if isinstance(error.cause, InputError | RunError | OSError):
                raise error.cause from None
            raise error
        self._silent += 1
        if attempt >= ATTEMPTS or self._silent > ATTEMPTS * self._most() * self._jobs_each:
            raise RunError(f"workers keep dying; a rerun keeps the finished shards. {error}") from None
        ray.kill(actor)
        self._members.discard(actor)
        # Its node may be gone, and others with it.
        self._ask([other for other in self._free if other in self._members])
        self._free = []
