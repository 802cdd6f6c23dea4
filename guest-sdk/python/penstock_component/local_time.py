"""Where the guest's C library treats dates and locales otherwise than Linux's does."""

import os
import re
import time
from typing import Any

from penstock_sdk import Retry
from penstock_sdk._patching import Replace

from .files import ZONES

_UTC = re.compile(r":?(?:Etc/)?(?:UTC|UCT|GMT|Universal|Zulu)(?:[+-]?0+(?::00)?)?|")
_DIRECTIVE = re.compile(r"%([-_0^#]*)(\d*)([EO]?)(.?)", re.DOTALL)
_PORTABLE = re.compile(r"(?:[^%]|%[aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%])*")
_NUMBERS = dict.fromkeys("CdgGHIjmMSuUVwWyY", "0") | dict.fromkeys("ekls", " ")
_TEXTS = "aAbBcDFhnpPrRtTxXzZ%"
_C_LOCALES = (None, "", "C", "POSIX", "C.UTF-8", "C.utf8")


def check() -> None:
    """The C library ignores TZ, so `datetime.now()` would quietly give UTC's time."""
    if not _UTC.fullmatch(zone := os.environ.get("TZ", "")):
        raise Retry(
            f"the environment has TZ={zone}, but local time in the sandbox is always UTC; "
            f"remove TZ, and name the zone in the code, as in datetime.now(ZoneInfo({zone!r}))"
        )


def patch_zoneinfo(zoneinfo: Any, replace: Replace) -> None:
    """dateutil 2 is left to its own copy of the zones: it would misread these compact files."""
    zoneinfo.reset_tzpath([ZONES])


def patch_locale(locale: Any, replace: Replace) -> None:
    """The C library accepts any locale's name, and then formats as "C" does."""
    plain = locale._setlocale

    def setlocale(category: int, name: str | None = None) -> Any:
        if name not in _C_LOCALES and not _is_composite(name):
            raise locale.Error(
                f"the sandbox has no locale {name}; format with the package Babel, or by hand"
            )
        return plain(category, name)

    replace(locale, "_setlocale", setlocale)


def _is_composite(name: str | None) -> bool:
    """As `setlocale(LC_ALL)` returns it, for callers that save and restore."""
    return all(part in _C_LOCALES for part in (name or "").split(";"))


def patch_time(module: Any, replace: Replace) -> None:
    """One GNU directive, such as %k or %P, makes the C library return an empty string."""
    plain = time.strftime

    def expand(match: re.Match[str], moment: Any) -> str:
        flags, width, _, code = match.groups()
        if code in _NUMBERS:
            if code == "s":
                digits = str(int(time.mktime(moment)))
            else:
                digits = plain("%" + {"k": "H", "l": "I"}.get(code, code), moment)
            padding = [flag for flag in flags if flag in "-_0"][-1:]
            fill = {"-": "", "_": " ", "0": "0"}[padding[0]] if padding else _NUMBERS[code]
            size = max(int(width or 0), len(digits) if fill else 0)
            return str(int(digits)).rjust(size, fill or " ")
        if not code or code not in _TEXTS:
            return match[0]
        text = plain("%p" if code == "P" else f"%{code}", moment)
        if code == "P" or ("#" in flags and code in "pZ"):
            text = text.lower()
        elif "^" in flags or ("#" in flags and code in "aAbBh"):
            text = text.upper()
        return text.rjust(int(width or 0), "0" if "0" in flags else " ")

    def strftime(layout: str, /, *given: Any) -> str:
        if _PORTABLE.fullmatch(layout):
            return plain(layout, *given)
        moment = given[0] if given else time.localtime()
        return _DIRECTIVE.sub(lambda match: expand(match, moment), layout)

    replace(module, "strftime", staticmethod(strftime))
