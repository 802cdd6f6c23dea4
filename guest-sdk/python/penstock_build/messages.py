"""Makes the compiler's message point at the user's files."""

import re

# The compiler mounts the project as /0, the SDK as /1 and the dependencies as /2.
_OTHER_FRAME = re.compile(r'(?m)^  File "(?!/[02]/).*\n(?:    .*\n)*')
_WRAPPER = re.compile(r"(?s)Traceback \(most recent call last\):\n.*?AssertionError: ")


def readable(message: str) -> str:
    message = _WRAPPER.sub("", message, count=1)
    if "Traceback" in message:
        # The cause only repeats the traceback's last line.
        message = _OTHER_FRAME.sub("", message).rsplit("\nCaused by:", 1)[0]
    message = message.replace('File "/0/', 'File "')
    return message.replace('File "/2/', 'File ".penstock/deps/').rstrip()
