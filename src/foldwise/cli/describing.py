"""`foldwise check` and `foldwise models`."""

from foldwise.cli.options import File, Reading, Roles


def check(
    file: File, /, *, roles: Roles = Roles(), json: bool = False, reading: Reading = Reading()
) -> None:
    """Show how a file is read, each column's role and type, and what to beware of.

    For example:

        foldwise check churn.csv --target churn
        foldwise check export.xlsx --sheet 2 --json

    Args:
        file: A CSV, TSV, Excel or Parquet file, or - for standard input.
        json: Print the result as JSON.
    """
    from foldwise.cli import output
    from foldwise.inspection.checking import Check

    frame, how = reading.read(file, roles)
    output.checked(Check(frame, how, roles.of(frame) if roles.target else None), json)


def models(*, json: bool = False) -> None:
    """List the models and steps, with their parameters.

    For example:

        foldwise models --json

    Args:
        json: Print the list as JSON.
    """
    from foldwise.cli import output

    output.catalogue(json)
