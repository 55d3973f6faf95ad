"""`calibrant library`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from calibrant.cli.reading import reading_options
from calibrant.cli.results import writes_folder

if TYPE_CHECKING:
    from calibrant.io.read import Reader
    from calibrant.workflows.results import Outcome


@click.command("library")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--label", required=True, metavar="COL", help="The column that names the material.")
@click.option("--group", metavar="COL", help="Spectra that share this label are one sample.")
@click.option(
    "--method",
    type=click.Choice(["pca", "wavelengths", "euclidean", "correlation"]),
    default="pca",
    show_default=True,
    help="The distance. Only pca sees a small impurity anywhere in the spectrum.",
)
@click.option(
    "--covariance",
    type=click.Choice(["own", "pooled"]),
    default="own",
    show_default=True,
    help="Each material's own, or one for all, which suits many small materials.",
)
@click.option("--alpha", default=0.05, show_default=True, help="The false-reject rate to aim at.")
@click.option("--cutoff", type=float, metavar="D", help="A fixed limit, such as 3, in its place.")
@click.option("--rms-group-size", is_flag=True, help="Apply --cutoff to D / RMSG.")
@click.option("--components", type=int, metavar="N", help="Per material; by default chosen.")
@click.option(
    "--wavelengths",
    metavar="A,B,…",
    help="Measure the Mahalanobis distance at these; by default they are selected.",
)
@click.option("--wavelength-count", type=int, metavar="N", help="Select this many wavelengths.")
@click.option("--preprocess", metavar="STEPS", help="Such as snv+d1:15.")
@click.option(
    "--range",
    "ranges",
    type=(float, float),
    multiple=True,
    metavar="FROM TO",
    help="Use only this stretch of the axis; repeatable.",
)
@click.option("--merge-labels", is_flag=True, help="Merge labels that differ in case or spaces.")
@writes_folder
@reading_options
def command(
    data: tuple[Path, ...], wavelengths: str | None, reader: "Reader", **options: Any
) -> "Outcome":
    """Build a library of materials for `calibrant identify`.

    The report gives the false-reject and false-accept rates that it really has.

    \b
    Example:
      calibrant library train.csv --label material --group lot --out results
    """
    from calibrant.workflows.library import build_library

    try:
        chosen = [float(text) for text in wavelengths.split(",")] if wavelengths else []
    except ValueError as error:
        hint = "Give numbers parted by commas, such as 1450,1940."
        raise click.BadParameter(hint, param_hint="--wavelengths") from error
    return build_library(reader.spectra(data), wavelengths=chosen, **options)
