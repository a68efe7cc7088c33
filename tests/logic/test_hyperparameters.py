"""A bad hyperparameter is reported with its key, its value and the valid range."""

import math
import re

import numpy as np
import pytest

from rrl import RrlError
from rrl.core.hyperparameters import (
    PositiveFloat,
    PositiveInt,
    Probability,
    validate_hyperparameters,
)


@validate_hyperparameters
def configure(
    epsilon: Probability = 0.1, size: PositiveInt | None = None, rate: PositiveFloat = 1.0
):
    return epsilon, size, rate


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epsilon": 1.5}, "epsilon must be a number from 0 to 1, not 1.5"),
        ({"epsilon": math.nan}, "epsilon must be a number from 0 to 1, not nan"),
        ({"epsilon": "0.5"}, "epsilon must be a number from 0 to 1, not '0.5'"),
        ({"size": 2.5}, "size must be an integer of at least 1 or null, not 2.5"),
        ({"size": True}, "size must be an integer of at least 1 or null, not True"),
        ({"size": np.int64(0)}, "size must be an integer of at least 1 or null, not 0"),
        ({"rate": math.inf}, "rate must be a finite number above 0, not inf"),
    ],
)
def test_invalid_values_are_refused(arguments, message):
    with pytest.raises(RrlError, match=re.escape(message)):
        configure(**arguments)


def test_valid_values_pass_unconverted():
    values = configure(1, np.int64(3), rate=2)
    assert [type(value) for value in values] == [int, np.int64, int]
