import pytest

from relkit.system.errors import InputError
from relkit.system.parsing import parse_toml


@pytest.mark.parametrize(
    "place", ["{} = 1", "[{}]", "[[ {} ]]", "x = {{ {} = 1 }}", "x = [{{ y = 1, {} = 1 }}]"]
)
@pytest.mark.parametrize("part", ["a", '"a"', " 'a' ", r'"\""', '""'])
def test_a_key_with_too_many_parts_is_refused_wherever_it_stands(place, part):
    assert parse_toml(place.format(".".join([part] * 32)).encode(), "Cargo.lock")
    with pytest.raises(InputError, match="line 1: a key has more than the limit of 32 parts"):
        parse_toml(place.format(".".join([part] * 40_000)).encode(), "Cargo.lock")


def test_many_dots_in_values_are_no_long_key():
    text = f'versions = [{"1.5, " * 100}]\nurl = "{"a." * 100}"'
    assert parse_toml(text.encode(), "uv.lock") == {"versions": [1.5] * 100, "url": "a." * 100}
