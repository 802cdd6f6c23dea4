"""What the sandbox cannot do raises an exception that names the fix."""

import errno
import time
from collections.abc import Callable
from typing import Any, NoReturn

from penstock_sdk._patching import Replace

from . import left_out, missing

_SOCKETS = (
    "a Penstock handler has no sockets; for an origin in allow_http use penstock_sdk.http, "
    "requests, httpx or urllib, and to reach Kafka return outputs"
)
_CONCURRENCY = "use plain functions, one after another; other records run while one waits"
_MEMORY = "a handler's files are read-only; keep the data in io.BytesIO or io.StringIO"
_LOOKUPS = ("getaddrinfo", "gethostbyaddr", "gethostbyname", "gethostbyname_ex", "getnameinfo")


def _raising(kind: type[Exception], message: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise kind(message)

    return refuse


def patch_socket(socket: Any, replace: Replace) -> None:
    """The C library would keep handles from the build, on which the instance would trap."""
    refuse = _raising(PermissionError, _SOCKETS)
    replace(socket.socket, "__init__", refuse)
    for name in _LOOKUPS:
        replace(socket, name, refuse)
        replace(socket._socket, name, refuse)


def patch_threading(threading: Any, replace: Replace) -> None:
    message = f"a Penstock handler cannot start threads; {_CONCURRENCY}"
    replace(threading.Thread, "start", _raising(RuntimeError, message))

    def wait(condition: object, timeout: float | None = None) -> bool:
        """The guest's locks never block, so `Event.wait(5)` would return at once."""
        if timeout is None:
            raise RuntimeError(f"this wait would never end, as {message}")
        time.sleep(max(timeout, 0))
        return False

    replace(threading.Condition, "wait", wait)


def patch_asyncio(asyncio: Any, replace: Replace) -> None:
    refuse = _raising(RuntimeError, f"a Penstock handler has no event loop; {_CONCURRENCY}")
    replace(asyncio, "new_event_loop", refuse)
    replace(asyncio.events, "new_event_loop", refuse)


def patch_tempfile(tempfile: Any, replace: Replace) -> None:
    message = f"there is no temporary folder: {_MEMORY}"
    replace(tempfile, "_get_default_tempdir", _raising(FileNotFoundError, message))


def advise(error: BaseException) -> str | None:
    """The fix for an error that Python raises itself."""
    match error:
        case ModuleNotFoundError(name=str(name)):
            return missing.advice(name.lstrip("_")) or (
                "if a package provides it, list that under dependencies in pyproject.toml"
            )
        case OSError(errno=errno.EROFS):
            return _MEMORY
        case FileNotFoundError() if "tool.penstock" not in str(error):
            return left_out.why_absent(error.filename)
        case AttributeError(name="scrypt"):
            return "the sandbox has no OpenSSL; use hashlib.pbkdf2_hmac"
        case OverflowError() if "C ssize_t" in str(error) or "C long" in str(error):
            return "lengths and indexes have 32 bits in the sandbox; keep them under 2**31"
        case AttributeError(name="tzset"):
            return "local time in the sandbox is always UTC; use zoneinfo.ZoneInfo"
    if "closed file" in str(error) or "closed database" in str(error):
        return "what top-level code opens is closed when that code ends; open it in the handler"
    return None
