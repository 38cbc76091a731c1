"""The `puma-fast` command, and its exit codes."""

from __future__ import annotations

import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress

from puma_fast._app import commands
from puma_fast._app.flags import parser
from puma_fast._app.signals import interruptible
from puma_fast._app.vocabulary import Flags, NoEffectWarning
from puma_fast._messages import InputError, InputTypeError, MissingExtraError, speaking
from puma_fast._results.markup import terminal_text

BAD_INPUT = 2
# Python's own code for a crash is 1, which here means "regressed". The others are customary.
CRASHED, INTERRUPTED, BROKEN_PIPE = 70, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments`, this is the process's own command."""
    if arguments is None:
        # Collections would scan every module, and every row of a file, again and again.
        gc.freeze()
        gc.set_threshold(200_000)
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            flags = vars(parser().parse_args(arguments))
        except SystemExit as stop:
            return BAD_INPUT if stop.code else 0
        with interruptible(), speaking(Flags(flags)), warnings.catch_warnings(record=True) as told:
            # The library's warnings are also in its results' notes, which are printed.
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", NoEffectWarning)
            text, code = getattr(commands, flags.pop("command"))(**flags)
        for warning in dict.fromkeys(str(w.message) for w in told if w.category is NoEffectWarning):
            _complain(f"warning: {terminal_text(warning)}")
        print(text, flush=True)
        return int(code)
    except KeyboardInterrupt:
        if arguments is None:
            # Python would wait for ever for a pool's thread that was interrupted while starting.
            os._exit(INTERRUPTED)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (InputError, InputTypeError, OSError, MissingExtraError) as error:
        _complain(terminal_text(_message(error)))
        return BAD_INPUT
    except BaseException:  # A panic in Rust is no Exception.
        _complain(f"a fault in puma_fast, not a verdict on your data.\n{traceback.format_exc()}")
        return CRASHED


def _complain(text: str) -> None:
    # Failing to say why must not become a crash, with code 1.
    with suppress(OSError):
        print(f"puma-fast: {text}", file=sys.stderr)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
