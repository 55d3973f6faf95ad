import pytest

from calibrant.errors import DataError
from calibrant.tasks.declaration import command_of
from calibrant.web.typed_numbers import plain_number

OPTIONS = command_of("curve").all_options


@pytest.mark.parametrize(
    ("name", "typed", "plain"),
    [("uloq", " 12 500,5 ", "12500.5"), ("bottom", "− 0,1", "-0.1"), ("level", "95 %", "0.95")],
)
def test_spaces_that_a_number_may_have(name, typed, plain):
    assert plain_number(typed, OPTIONS[name]) == plain


@pytest.mark.parametrize("typed", ["2 5", "1, 2", "10 20 30"])
def test_several_numbers_are_not_joined(typed):
    with pytest.raises(DataError, match="not a number"):
        plain_number(typed, OPTIONS["uloq"])
