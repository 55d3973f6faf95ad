"""The jobs that the page offers. Options not described here appear under "More options"."""

from dataclasses import replace

from calibrant.web.fields import READING, Example, Field, Task

_SPECTRA = "A table with a spectrum in each row, instrument files, or a folder of them."
_MODEL = Field("model", "Model", "One built here, or a model.json.", kind="model")
_REFERENCES = Field(
    "references",
    "Reference values in a separate table",
    "Only if they are not beside the spectra. Rows are matched by sample id.",
    kind="table",
)
_GROUP = Field(
    "group",
    "Samples that belong together",
    "A column that marks replicates or batches, so that they are never parted.",
    blank="Only those with the same id",
)
_TARGET = Field("target", "Target", "The reference values to calibrate for.", kind="numbers")
_TECATOR = "Fat in meat (NIR)"
_GRAIN = "Protein in grain (simulated)"
_SPECTRA_ONLY = tuple(
    READING.keys() - {"sheet", "header_row", "decimal", "separator", "encoding"} | {"references"}
)
_SELECTION_METHOD = Field(
    "method",
    "Method",
    "Kennard-Stone covers the range of the spectra evenly.",
    choices={
        "kennard-stone": "Kennard-Stone",
        "duplex": "Duplex: two sets that cover alike",
        "spxy": "SPXY: also spreads a target's values",
        "shenk-westerhaus": "Shenk-Westerhaus: one from each neighbourhood",
    },
)


def _spectra(label: str, name: str = "data", help: str = _SPECTRA) -> Field:
    return Field(name, label, help, kind="spectra")


_BUILD = Task(
    name="build",
    title="Build a calibration",
    purpose="Find the model that predicts best from your spectra, and learn how far to trust it.",
    button="Build",
    fields=(
        _spectra("Calibration spectra"),
        _REFERENCES,
        _spectra(
            "Validation spectra",
            "validation",
            "Independent samples with reference values. They never influence the choice of model.",
        ),
        _TARGET,
        _GROUP,
        Field("units", "Unit", "Of the target, such as %. For several, one on each line: fat=%"),
        Field("single", "A single model"),
        Field(
            "families",
            "Model families",
            "Leave all empty for the usual search.",
            choices={
                "pls": "PLS",
                "pcr": "PCR",
                "ridge": "Ridge",
                "stepwise": "Stepwise MLR",
                "mlr": "MLR",
                "regions": "Regions",
                "transform": "Transformed target",
                "kernel": "Kernel",
                "gp": "Gaussian process",
                "local": "Local",
                "network": "Network",
            },
            joined=True,
            place="more",
        ),
        Field(
            "exclude",
            "Samples to exclude",
            "One on each line, as id=reason. You can also click them in a build's charts.",
            place="more",
        ),
        Field("keep", "Outliers to keep", "One id on each line.", place="more"),
    ),
    examples=(
        Example(
            label=_TECATOR,
            values={"data": "tecator/train.csv", "validation": "tecator/test.csv", "target": "fat"},
        ),
        Example(label=_GRAIN, values={"data": "instruments/train.csv", "target": "protein"}),
    ),
)
_PREDICT = Task(
    name="predict",
    title="Predict",
    purpose="Apply a model to new spectra. Each value gets an interval and a pass or doubt mark.",
    button="Predict",
    fields=(
        _MODEL,
        _spectra("New spectra"),
        Field("library", "Confirm the material first", kind="library", place="more"),
    ),
    without=("references", "references_sheet"),
    table="predictions.csv",
    examples=(Example(label=_TECATOR, values={"data": "tecator/test.csv"}),),
)
_CURVE = Task(
    name="curve",
    title="Calibration curve",
    purpose="Fit standards, and read the concentrations of samples with their uncertainty.",
    button="Fit the curve",
    fields=(
        Field(
            "table",
            "Standards and samples",
            "A column of concentrations and one of responses. A row without a concentration is "
            "an unknown. Columns for analyte, sample, role and dilution are optional.",
            kind="table",
        ),
        Field("x", "Concentration", "Its column.", kind="numbers", blank="By its heading"),
        Field(
            "y",
            "Response",
            "Usual headings are recognised. Tick several if each analyte has its own column.",
            kind="numbers",
        ),
        Field(
            "degree",
            "Shape",
            "A quadratic is chosen only if the data show curvature.",
            blank="Let the data decide",
            choices={"1": "Straight line", "2": "Quadratic"},
        ),
        Field(
            "weights",
            "Weights",
            "For scatter that grows with concentration.",
            blank="Let the data decide",
            choices={
                "none": "Unweighted",
                "1/x": "1/x",
                "1/x^2": "1/x²",
                "1/y": "1/y",
                "1/y^2": "1/y²",
                "sd": "From a column of SDs",
                "two-component": "Constant plus proportional noise",
            },
        ),
        Field(
            "rules",
            "Acceptance rules",
            "Judge the batch by limits in the style of a guideline.",
            blank="None",
            choices={
                "ich-m10": "ICH M10",
                "ich-q2": "ICH Q2",
                "epa-8000d": "EPA 8000D",
                "iso-8466": "ISO 8466",
            },
        ),
        Field("unit", "Unit", "Of concentration, such as mg/L."),
        Field("method", "Method file", "The method.toml of an earlier run.", place="more"),
        Field("sd0", "Constant SD", place="more"),
        Field("k", "Proportional SD", place="more"),
        Field("known_sd", "Known SDs", place="more"),
        Field("others", "Other columns", place="more"),
    ),
    examples=(
        Example(label="Nitrate (simulated)", values={"table": "curve/nitrate.csv"}),
        Example(
            label="LC-MS batch (simulated)",
            values={"table": "curve/batch.csv", "rules": "ich-m10", "weights": "1/x^2"},
        ),
    ),
)
_PAIRS = Task(
    name="linearity",
    title="Linearity of a response",
    purpose="Test whether a response is linear, by how much it is not, and over what range.",
    button="Test linearity",
    fields=(
        Field("data", "Table of pairs", "A column of x and a column of y.", kind="table"),
        Field(
            "x",
            "x",
            "The better known value, such as concentration.",
            kind="numbers",
            required=True,
        ),
        Field("y", "y", "The response.", kind="numbers", required=True),
        Field("tolerance", "Tolerance (%)"),
    ),
    without=("target", "analysis", "sources", "seed", *_SPECTRA_ONLY),
    examples=(
        Example(
            label="Nitrate (simulated)",
            values={"data": "curve/nitrate.csv", "x": "concentration (mg/L)", "y": "absorbance"},
        ),
    ),
)
_WAVELENGTHS = Task(
    name="wavelengths",
    command="linearity",
    title="Linearity of spectra",
    purpose="Find the wavelengths at which the spectra respond linearly.",
    button="Test linearity",
    fields=(
        _spectra("Spectra"),
        _REFERENCES,
        replace(_TARGET, help="The constituents that vary.", required=True),
    ),
    without=("x", "y", "weights", "order", "analyte", "tolerance"),
    examples=(
        Example(
            label="Sugars (simulated)",
            values={"data": "sugars/train.csv", "target": "sucrose\nglucose\nfructose"},
        ),
    ),
)
_EXPLORE = Task(
    name="explore",
    title="Explore spectra",
    purpose="See the main patterns, the outliers and the faults of a set before you calibrate.",
    button="Explore",
    fields=(
        _spectra("Spectra"),
        _REFERENCES,
        Field("colour", "Colour by", "Each column gets its own plot of the scores."),
        _GROUP,
        Field("repeat", "Blind duplicates", "Two headings, as in: fat fat_again", place="more"),
    ),
    examples=(Example(label=_TECATOR, values={"data": "tecator/train.csv"}),),
)
_SELECT = Task(
    name="select",
    title="Choose samples",
    purpose="Pick the samples that are most worth sending for reference analysis.",
    button="Choose",
    fields=(
        _spectra("Spectra"),
        replace(_MODEL, label="A model to extend", help="Chooses what this model most lacks."),
        Field("count", "Number of samples"),
        _SELECTION_METHOD,
        _GROUP,
    ),
    table="selection.csv",
    examples=(Example(label=_TECATOR, values={"data": "tecator/train.csv", "count": "40"}),),
)
_SPLIT = Task(
    name="split",
    command="select",
    title="Split a set",
    purpose="Divide samples into a calibration set and a validation set.",
    button="Split",
    fields=(
        _spectra("Spectra"),
        _REFERENCES,
        Field("share", "Share for calibration", "Such as 0.75.", required=True),
        _SELECTION_METHOD,
        _GROUP,
    ),
    without=("model", "count"),
    also_writes=("--split={}",),
    table="selection.csv",
    examples=(Example(label=_TECATOR, values={"data": "tecator/train.csv", "share": "0.75"}),),
)
_VALIDATE = Task(
    name="validate",
    title="Validate",
    purpose="Test a model on independent samples, or compare several.",
    button="Validate",
    fields=(
        replace(_MODEL, name="models", label="Models"),
        _spectra("Spectra with reference values"),
        _REFERENCES,
    ),
    examples=(Example(label=_TECATOR, values={"data": "tecator/test.csv"}),),
)
_MONITOR = Task(
    name="monitor",
    title="Monitor",
    purpose="Chart check samples over time, and learn whether the model needs attention.",
    button="Chart",
    fields=(
        _MODEL,
        _spectra("Check samples"),
        _REFERENCES,
        Field("date", "Date or run number", "By default, a column headed “date”."),
        Field(
            "date_order",
            "Order in dates",
            choices={"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year first"},
        ),
        Field("sep", "SEP", place="more"),
    ),
    examples=(Example(label=_GRAIN, values={"data": "instruments/checks.csv"}),),
)
_TRANSFER = Task(
    name="transfer",
    title="Transfer",
    purpose="Carry a model to a second instrument, or to the same one after a repair.",
    button="Transfer",
    fields=(
        _MODEL,
        _spectra("On the first instrument", "primary", "20 to 30 samples, scanned on both."),
        _spectra("On the second instrument", "secondary", "The same samples, with the same ids."),
        _spectra("The model's calibration spectra", "calibration", "With them it can be rebuilt."),
        _REFERENCES,
    ),
    examples=(
        Example(
            label=_GRAIN,
            values={"primary": "instruments/primary.csv", "secondary": "instruments/secondary.csv"},
        ),
    ),
)
_LIBRARY = Task(
    name="library",
    title="Build a library",
    purpose="Learn what each material looks like from spectra of known lots.",
    button="Build the library",
    fields=(
        _spectra("Spectra of known materials"),
        replace(_REFERENCES, label="Names in a separate table"),
        Field("label", "Material", "The column that names each spectrum's material."),
        replace(_GROUP, label="Lot", help="Lots are tested apart, as new deliveries will be."),
        Field(
            "ranges", "Ranges", "Use only these; one on each line, as in: 1100-1800", place="more"
        ),
    ),
    examples=(
        Example(
            label="Raw materials (simulated)",
            values={"data": "materials/train.csv", "label": "material"},
        ),
    ),
)
_IDENTIFY = Task(
    name="identify",
    title="Identify",
    purpose="Say which of a library's materials each spectrum is, or that it is none of them.",
    button="Identify",
    fields=(
        Field("library", "Library", "One built here, or a library.json.", kind="library"),
        _spectra("Spectra to identify"),
        Field(
            "claimed",
            "Claimed identity",
            "With a claim, each sample passes or fails. By default, a column headed “claimed”.",
        ),
    ),
    table="identities.csv",
    also_writes=("--report={}/report.html",),
    examples=(Example(label="Raw materials (simulated)", values={"data": "materials/test.csv"}),),
)

MENU = {
    "Calibrate spectra": (_BUILD, _PREDICT),
    "Curves and linearity": (_CURVE, _PAIRS, _WAVELENGTHS),
    "Prepare samples": (_EXPLORE, _SELECT, _SPLIT),
    "Maintain a model": (_VALIDATE, _MONITOR, _TRANSFER),
    "Identify materials": (_LIBRARY, _IDENTIFY),
}
TASKS = {task.name: task for tasks in MENU.values() for task in tasks}
