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
_THREADS = (
    "a Penstock handler cannot start threads; call the function directly, or wait for several "
    "things at once with `async def handle` and asyncio.gather"
)
_PROCESSES = "a Penstock handler cannot start processes or get signals"
_ONE_LOOP = (
    "Penstock runs the event loop, and only for an async handler; "
    "make the handler `async def`, and use await"
)
_MEMORY = "a handler's files are read-only; keep the data in io.BytesIO or io.StringIO"
_LOOKUPS = ("getaddrinfo", "gethostbyaddr", "gethostbyname", "gethostbyname_ex", "getnameinfo")
_LOOP_CONTROL = "close run_forever run_until_complete stop"
_LOOP_THREADS = "run_in_executor set_default_executor"
_LOOP_PROCESSES = "add_signal_handler remove_signal_handler subprocess_exec subprocess_shell"
_LOOP_SOCKETS = """
    add_reader add_writer connect_accepted_socket connect_read_pipe connect_write_pipe
    create_connection create_datagram_endpoint create_server create_unix_connection
    create_unix_server getaddrinfo getnameinfo sock_accept sock_connect start_tls
"""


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
    replace(threading.Thread, "start", _raising(RuntimeError, _THREADS))

    def wait(condition: object, timeout: float | None = None) -> bool:
        """The guest's locks never block, so `Event.wait(5)` would return at once."""
        if timeout is None:
            raise RuntimeError(f"this wait would never end, as {_THREADS}")
        time.sleep(max(timeout, 0))
        return False

    replace(threading.Condition, "wait", wait)


def patch_asyncio(asyncio: Any, replace: Replace) -> None:
    refuse = _raising(RuntimeError, _ONE_LOOP)
    replace(asyncio, "new_event_loop", refuse)
    replace(asyncio.events, "new_event_loop", refuse)


def limit_loop(loop: type) -> None:
    """`AbstractEventLoop` would raise a NotImplementedError with no message for each of these."""
    for names, kind, message in (
        (_LOOP_CONTROL, RuntimeError, _ONE_LOOP),
        (_LOOP_THREADS, RuntimeError, _THREADS),
        (_LOOP_PROCESSES, RuntimeError, _PROCESSES),
        (_LOOP_SOCKETS, PermissionError, _SOCKETS),
    ):
        for name in names.split():
            setattr(loop, name, _raising(kind, message))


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
        case RuntimeError() if str(error).startswith(("no running event", "There is no current")):
            return _ONE_LOOP
        case AttributeError(name="tzset"):
            return "local time in the sandbox is always UTC; use zoneinfo.ZoneInfo"
    if "closed file" in str(error) or "closed database" in str(error):
        return "what top-level code opens is closed when that code ends; open it in the handler"
    return None
