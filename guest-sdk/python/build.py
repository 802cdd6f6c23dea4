"""Builds the handler in the current folder: python3 .penstock/sdk/build.py [--draft] OUT.wasm"""

import sys

if __name__ == "__main__":
    # Checked before the import, which an older Python could not parse.
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(
            "error: Python 3.10 or later is needed\n"
            "  fix: sudo apt-get install python3 python3-venv, or brew install python"
        )
    from penstock_build.main import main

    main()
