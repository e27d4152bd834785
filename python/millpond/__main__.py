"""The `millpond` command."""

import signal
import sys

from millpond import _native


def main() -> int:
    # The command has handlers of its own, and Python's would only note the signal for later.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["millpond", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
