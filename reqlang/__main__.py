"""The entry point of `reqlang` and of `python -m reqlang`."""

import signal


def run() -> None:
    # Until the command has loaded and can answer Ctrl-C itself, that must end it quietly.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    from reqlang.cli import main

    main(prog_name="reqlang")


if __name__ == "__main__":
    run()
