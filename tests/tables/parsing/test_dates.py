import pytest

from gpudisc.tables.parsing.dates import from_value_up


@pytest.mark.parametrize(
    ("earlier", "later", "value"),
    [
        ("2023-12-31", "2024-01-01T00:00", "2024-01"),
        ("31.12.2023", "01.01.2024", "2024-01-01"),
        ("31.01.2024", "01.02.2024", "01.02.2024"),
        ("1/31/2024 9:30", "2/1/2024 10:00", "2024-02-01"),
        ("Jan-2024", "Feb-2024", "Feb-2024"),
        ("Sep-2023", "Apr-2024", "2024-01"),
        ("12/2023", "01/2024", "01/2024"),
        ("March", "April", "April"),
        ("2023-Q4", "2024-Q1", "2024-Q1"),
        ("Q4 2023", "Q1 2024", "Q1 2024"),
        ("Sept", "Oct", "Oct"),
        ("June", "Nov.", "Sept"),
        ("Sept 2024", "October 2024", "2024-10"),
        ("12.2023", "01.2024", "01.2024"),
        ("wave 9", "wave 10", "wave 10"),
        ("2024-W9", "2024-W10", "2024-W10"),
        ("2023-12-31", "2024-01-01", "2024-01-01 00:00"),
        ("2024-01-01 9:30", "2024-01-01 10:00", "2024-01-01 10:00"),
        ("2024-01-01 12:30 PM", "2024-01-01 01:30 PM", "2024-01-01 13:00"),
        ("2024-01-01T01:00+02:00", "2023-12-31T23:00-02:00", "2024-01-01T00:00Z"),
    ],
)
def test_the_order_is_that_of_time(earlier, later, value):
    assert from_value_up([later, earlier], value).tolist() == [True, False]


@pytest.mark.parametrize(
    ("labels", "value"),
    [
        (["01/03/2024", "03/01/2024"], "2024-02-01"),
        (["31/12/23", "01/01/24"], "01/01/24"),
        (["Q4 23", "Q1 24"], "Q1 24"),
        (["12/23", "01/24"], "01/24"),
        (["train", "test"], "test"),
        (["Mai", "Okt", "Dez"], "Okt"),
        (["Okt-2023", "Mai-2024"], "Mai-2024"),
    ],
)
def test_an_order_that_cannot_be_told_is_not_guessed(labels, value):
    assert from_value_up(labels, value) is None
