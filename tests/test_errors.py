"""Messages name their parameters, so that each interface can spell them its own way."""

import pickle

import pytest

from gpudisc.cli.terminal import with_options
from gpudisc.errors import InputError, Message, Parameter, argument, keyword, warn

SAID = (
    f'{argument("y")} has "shrinkage" and "l2=1". Set {keyword("shrinkage", "auto")} or '
    f"{keyword('l2', 0.5)}, give {keyword('in_sample', True)}, "
    f"or name it with {keyword('positive')}."
)


def test_python_sees_keywords():
    assert str(InputError(SAID)) == (
        'y has "shrinkage" and "l2=1". Set shrinkage="auto" or l2=0.5, give in_sample=True, '
        "or name it with positive=."
    )


def test_the_command_line_sees_options_and_the_users_text_as_it_was():
    assert with_options(Message(InputError(SAID))) == (
        'The target has "shrinkage" and "l2=1". Set --shrinkage auto or --l2 0.5, give '
        "--in-sample, or name it with --positive."
    )


@pytest.mark.parametrize("value", ["", ",", "two words"])
def test_a_value_keeps_the_quotes_that_a_shell_needs(value):
    assert with_options(Message(keyword("missing", value))) == f'--missing "{value}"'


def test_parameters_survive_pickling_warning_and_quoting():
    error = pickle.loads(pickle.dumps(InputError(f"Give {keyword('pooling')}.")))
    with pytest.warns(UserWarning, match="Give pooling=") as caught:
        warn(Message(error))
    quoting = InputError(f"No model fits. {Message(caught[0].message).template}")
    assert Message(quoting).parameters == [Parameter("pooling", "")]
