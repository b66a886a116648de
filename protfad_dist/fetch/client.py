"""HTTP that waits out busy servers, broken connections and replies that are not what they claim."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from protfad_dist.common.console import say
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.common.threads import in_threads

ATTEMPTS = 8
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 300.0
CONNECTIONS = 4  # polite for public services
T = TypeVar("T")


class Incomplete(Exception):
    """A reply that asking again may improve."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class Refused(InputError):
    """The server will not answer this request, however often it is asked."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def connect() -> httpx.Client:
    timeout = httpx.Timeout(120, connect=20)
    return httpx.Client(follow_redirects=True, timeout=timeout, headers={"User-Agent": "protfad-dist"})


def retrying(url: str, attempt: Callable[[], T]) -> T:
    """Call `attempt` until it stops failing in ways that may pass."""
    url = url.partition("?")[0]
    for number in range(ATTEMPTS):
        try:
            return attempt()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise InputError(f"{url}: not a web address ({error})") from error
        except (Incomplete, httpx.RequestError) as error:
            cause = str(error) or type(error).__name__
            if number + 1 < ATTEMPTS:
                wait = min(max(FIRST_WAIT_SECONDS * 2**number, getattr(error, "wait", 0)), LONGEST_WAIT_SECONDS)
                say(f"{url}: {cause}; asking again in {wait:.0f} s")
                time.sleep(wait)
    raise RunError(f"{url}: {cause}, after {ATTEMPTS} attempts. The same command goes on from here.")


def ask(client: httpx.Client, url: str, read: Callable[[httpx.Response], T], body: Any = None) -> T:
    """GET, or POST `body` as JSON. A reply that `read` cannot make sense of is asked for again."""

    def attempt() -> T:
        with opened(client, url, json=body) as response:
            response.read()
        try:
            return read(response)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Incomplete(f"unexpected reply {response.text[:80]!r}") from error

    return retrying(url, attempt)


@contextmanager
def opened(client: httpx.Client, url: str, json: Any = None, **options: Any) -> Iterator[httpx.Response]:
    with client.stream("GET" if json is None else "POST", url, json=json, **options) as response:
        status = response.status_code
        if status in (408, 429) or status >= 500:
            raise Incomplete(f"status {status}", _retry_after(response.headers.get("retry-after", "")))
        if status >= 400:
            response.read()
            cause = response.reason_phrase
            with suppress(ValueError, KeyError, TypeError):
                cause = " ".join(response.json()["messages"])[:300]
            raise Refused(f"{url.partition('?')[0]}: status {status}: {cause}", status)
        yield response


def in_parallel(work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """Results in order. Enough are started ahead that one slow answer does not hold up the others."""
    return in_threads(work, items, CONNECTIONS, ahead=7 * CONNECTIONS)


def _retry_after(value: str) -> float:
    with suppress(ValueError, TypeError):
        return int(value) if value.isdecimal() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return 0.0
