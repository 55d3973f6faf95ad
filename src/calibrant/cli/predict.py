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
@click.option(
    "--library",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Give no value for a spectrum that this library does not confirm as --material.",
)
@click.option("--material", metavar="NAME", help="The material that the model is for.")
@table_options
@reading_options
def command(
    model: Path,
    data: tuple[Path, ...],
    details: bool,
    library: Path | None,
    material: str | None,
    out: Path | None,
    reader: "Reader",
) -> None:
    """Predict new spectra, with 95 % intervals and flags.

    A flag says why a value is in doubt; the flags column is empty when there is none.

    \b
    Example:
      calibrant predict results/model.json new.csv --out predictions.xlsx
    """
    from calibrant.workflows.model import load

    if (library is None) != (material is None):
        raise click.UsageError("--library and --material go together. Give both, or neither.")
    loaded, spectra = load(model), reader.spectra(data)
    predictions = loaded.predict(spectra, resample=reader.resample, details=details)
    if library and material is not None:
        from calibrant.workflows.identify import load_library

        gate = load_library(library).gate
        predictions = gate(predictions, spectra, material, resample=reader.resample)
    deliver(predictions.columns(), out)
