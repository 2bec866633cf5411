"""Facts about frameworks, as tables."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
