from types import SimpleNamespace

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def meat(examples):
    """Tecator as a user's frames: `x` and `new` are headed by their wavelengths, as text."""
    train, test = (pd.read_csv(examples / "tecator" / f"{n}.csv") for n in ("train", "test"))
    channels = [name for name in train if name[0].isdigit()]
    return SimpleNamespace(
        x=train[channels],
        y=train["fat"],
        ys=train[["fat", "protein"]],
        new=test[channels],
        truth=test["fat"],
        axis=pd.Index(channels).str.removesuffix(" nm").astype(float).to_numpy(),
    )
