"""Takes results through JSON, and compares what is stored."""

import json


def through_json(result):
    return json.loads(json.dumps(result.to_dict(), allow_nan=False))


def assert_holds(new, old):
    """Everything in the old dict is in the new one, which has a format of its own."""
    if isinstance(old, dict):
        for key in old.keys() - {"format", "version"}:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old
