"""The `foldwise` command. The library is imported lazily, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable

from cyclopts import App, CycloptsError, Parameter

import foldwise as fw
from foldwise.cli import applying, describing, explaining, selecting, tune
from foldwise.cli.delivery import prepare_standard_output, to_standard_output
from foldwise.cli.options import TYPED
from foldwise.terminal import printable

app = App(
    name="foldwise",
    help="Tune prediction models on a table, compare them, and learn how well the winner will do.",
    version=fw.__version__,
    help_format="markdown",
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    describing.check,
    tune.tune,
    applying.predict,
    applying.evaluate,
    explaining.explain,
    explaining.effects,
    explaining.drift,
    selecting.importance,
    selecting.select,
    describing.models,
)
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)


def _say(message: object, *_: object) -> None:
    print(f"foldwise: {printable(str(message))}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A refusal is one message, and the exit status 2."""
    prepare_standard_output()
    if arguments is None:
        # Walking the libraries' objects, as they load and again at exit, is a fifth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    TYPED.set(sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _say  # type: ignore[assignment]
            app(arguments, print_error=False, exit_on_error=False)
        with to_standard_output():
            sys.stdout.flush()
    except (fw.FoldwiseError, CycloptsError) as error:
        _say(f"{error} See foldwise --help." if isinstance(error, CycloptsError) else error)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    return 0
