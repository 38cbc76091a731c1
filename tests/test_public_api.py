"""What was once public stays as it is."""

from public_api import LIST, describe

LISTED = set(LIST.read_text(encoding="utf-8").splitlines())


def test_nothing_public_is_removed_or_changed():
    gone = sorted(LISTED - describe())
    assert not gone, "Users' code relies on these:\n" + "\n".join(gone)


def test_everything_public_is_listed():
    new = sorted(describe() - LISTED)
    assert not new, "If these are to be kept for ever, run `make api`:\n" + "\n".join(new)
