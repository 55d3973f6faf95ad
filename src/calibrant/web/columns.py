"""The account of the columns, as far as it can be given before the run."""

from collections.abc import Mapping
from typing import Any

from calibrant.errors import collecting_warnings
from calibrant.io.account import Account, spelled_as
from calibrant.io.arguments import as_names
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.spectra import Spectra
from calibrant.tasks.columns import account_of, also_using, meaning_of
from calibrant.tasks.declaration import command_of
from calibrant.web.fields import Task


def foreseen_account(task: Task, data: Spectra | Table, given: Mapping[str, Any]) -> Account:
    """Return what the task will make of the columns, or raise what it would of them."""
    options = ColumnOptions(columns=given.get("columns"), ignore=given.get("ignore", ()))
    meanings = list(options.columns or ())  # The run itself refuses one that the task lacks.
    if isinstance(data, Spectra):
        data, account = account_of(data, options, meanings=meanings)
    else:
        account = Account.of(data.name, data.header, options, meanings, units=data.units)
    named = {
        meaning_of(name): [h for text in as_names(value) for h in spelled_as(text, account.unused)]
        for name, value in given.items()
        if name != "ignore" and task.options[name].kind in ("column", "numeric column")
    }
    account = also_using(account, named)
    if not (finder := command_of(task.command).finds_columns):
        return account
    with collecting_warnings():  # The run will give them.
        found: Account = task.part(finder)(data, account, given)
    return found
