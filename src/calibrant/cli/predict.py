"""`calibrant predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from calibrant.cli.reading import reading_options
from calibrant.cli.results import deliver, table_options

if TYPE_CHECKING:
    from calibrant.io.read import Reader


@click.command("predict")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--details", is_flag=True, help="Add the distances behind the flags.")
@table_options
@reading_options
def command(
    model: Path, data: tuple[Path, ...], details: bool, out: Path | None, reader: "Reader"
) -> None:
    """Predict new spectra, with 95 % intervals and flags.

    A flag says why a value is in doubt; the flags column is empty when there is none.

    \b
    Example:
      calibrant predict results/model.json new.csv --out predictions.xlsx
    """
    from calibrant.workflows.model import load

    loaded = load(model)
    predictions = loaded.predict(reader.spectra(data), resample=reader.resample, details=details)
    deliver(predictions.columns(), out)
