"""The standard modules that the guest lacks, and what to do. The build reads this too."""

_COMPRESSION = "use gzip or zlib"
_SYSTEM = "remove it; a handler has no terminal, screen, users or processes"

_ADVICE = {
    "bz2": _COMPRESSION,
    "compression.bz2": _COMPRESSION,
    "compression.lzma": _COMPRESSION,
    "compression.zstd": _COMPRESSION,
    "lzma": _COMPRESSION,
    "ctypes": "use struct for binary data; a handler cannot load native libraries",
    "mmap": "read the file with open()",
    "ssl": "use requests, httpx or urllib with no TLS options; the host makes the connections, "
    "and the processor's `http.ca_file` adds authorities",
    "syslog": "use print or logging, which go to the host's log",
    **dict.fromkeys(("curses", "fcntl", "grp", "pty", "pwd", "readline", "resource"), _SYSTEM),
    **dict.fromkeys(("termios", "tkinter", "tty", "turtle", "venv"), _SYSTEM),
    **dict.fromkeys(
        """
        aifc asynchat asyncore audioop cgi cgitb chunk crypt distutils imghdr imp lib2to3 mailcap
        nis nntplib pipes smtpd sndhdr sunau telnetlib uu xdrlib
        """.split(),  # noqa: SIM905
        "Python 3.14 no longer has it; add a dependency that provides it, or do without",
    ),
}


def advice(module: str) -> str | None:
    return _ADVICE.get(module) or _ADVICE.get(module.partition(".")[0])
