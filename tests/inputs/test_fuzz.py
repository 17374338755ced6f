"""Only a parser's declared error may escape it."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inputs.parsers import PARSERS

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w.-]+|\s+|.')
_NUMBERS = ("0", "-1", "00", "1e999", "1e308", "NaN", "0.5", "2147483647", "9" * 30, "9" * 5000, "²", "٣")
_DEEP = tuple(a * n + "1" + b * n for a, b in ("[]", ('{"a":', "}")) for n in (70, 600, 9000))
ODD = (*_NUMBERS, *(f'"{each}"' for each in _NUMBERS), *_DEEP, "null", "true", "[]", "{}", '""', '"\\ud800"')
_SYNTAX = ("", *"[]{},:\"'\\\n\r\0\ufeff-#", "&a ", "*a", "!!x ", "? ", "<<", "[null]")


def read(parser, text):
    with contextlib.suppress(*parser.errors):
        parser.read(text)


@pytest.mark.parametrize("name", PARSERS)
def test_any_one_value_may_be_huge_deep_or_of_another_type(name):
    parser = PARSERS[name]
    assert parser.read(parser.sample)
    for token in _TOKEN.finditer(parser.sample):
        is_key = parser.sample[token.end() :].startswith(":")
        if not is_key and re.match(r'["\w]', token[0]):
            for value in ODD:
                read(parser, parser.sample[: token.start()] + value + parser.sample[token.end() :])


@settings(max_examples=5 * settings.default.max_examples)
@given(
    st.sampled_from(list(PARSERS)),
    st.lists(
        st.tuples(st.integers(0, 999), st.sampled_from(ODD + _SYNTAX) | st.text(max_size=5)),
        min_size=1,
        max_size=4,
    ),
)
def test_any_tokens_may_be_replaced(name, edits):
    tokens = _TOKEN.findall(PARSERS[name].sample)
    for place, text in edits:
        tokens[place % len(tokens)] = text
    read(PARSERS[name], "".join(tokens))
