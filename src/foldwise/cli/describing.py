"""`foldwise check` and `foldwise models`."""

from foldwise.cli.options import File, Reading, Roles
from foldwise.errors import FoldwiseError
lazy from foldwise.cli import output
lazy from foldwise.inspection.checking import Check


def check(
    file: File, /, *, roles: Roles = Roles(), json: bool = False, reading: Reading = Reading()
) -> None:
    """Show how a file is read, how each column will be used, and all that is wrong with it.

    For example:

        foldwise check churn.csv --target churn
        foldwise check export.xlsx --sheet 2 --json

    Args:
        file: A CSV, TSV, Excel or Parquet file, or - for standard input.
        json: Print the result as JSON.
    """
    frame, how = reading.read(file, roles, lenient=True)
    found = Check.of(frame, how, roles.asked(frame))
    output.checked(found, json)
    if count := len(found.problems):
        which = "" if count == 1 else f"There are {count:,} problems. The first: "
        raise FoldwiseError(which + found.problems[0])


def models(*, json: bool = False) -> None:
    """List the models and steps, with their parameters.

    For example:

        foldwise models --json

    Args:
        json: Print the list as JSON.
    """
    output.catalogue(json)
