"""The entry point of `reqlang` and of `python -m reqlang`."""

import gc
import signal


def run() -> None:
    # Until the command has loaded and can answer Ctrl-C itself, that must end it quietly.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(50_000)  # Importing makes many objects, and little garbage.

    from reqlang.cli import main

    try:
        main(prog_name="reqlang")
    finally:
        gc.freeze()  # Searching all that has loaded for garbage would only delay the exit.


if __name__ == "__main__":
    run()
