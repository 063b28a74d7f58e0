"""How the engine reports a bad row to the tokenizer, which knows where that row stood in the input."""


class BadRow(Exception):
    """Row `index` of a flat batch holds `value`, which is not valid text."""

    def __init__(self, index: int, value: object) -> None:
        self.index, self.value = index, value
