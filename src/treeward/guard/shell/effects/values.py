"""The values of words, as far as they are known without running anything.

A value is a string in which a marker stands for each computed piece. The markers are lone surrogates, which
no command line can hold, so a value can be sliced, compared and even parsed again like any other text.
"""

TEXT = "\ud800"  # any text, within one word
WORDS = "\ud801"  # any text, in any number of words
NAME = "\ud802"  # any text that does not start with a dash, such as a path that find gives
TOKEN = "\ud803"  # a NAME without spaces or wildcards, such as a commit id
NUMBER = "\ud804"
MANY = "\ud805"  # adds no text, but says that the word may repeat
MARKERS = TEXT + WORDS + NAME + TOKEN + NUMBER + MANY

PIPE = "/dev/fd/" + TOKEN  # what a process substitution expands to


def is_literal(value: str) -> bool:
    return value.isascii() or not any(marker in value for marker in MARKERS)


def readable(value: str) -> str:
    """The value with a question mark for each computed piece."""
    return "".join("?" if "\ud800" <= character < "\udc80" else character for character in value)


def literal_prefix(value: str) -> str:
    for marker in MARKERS:
        value = value.partition(marker)[0]
    return value


def with_digits(value: str) -> str:
    """The value with a digit for each computed number, for text where any number would do the same."""
    return value.replace(NUMBER + MANY, "1").replace(NUMBER, "1")


def is_number(value: str) -> bool:
    digits = with_digits(value).removeprefix("-")
    return not digits or digits.isdecimal()


def hides_option(value: str) -> bool:
    """Whether the value may turn out to be an option that the text does not show."""
    if WORDS in value:
        return True
    rest = value.lstrip(NAME + TOKEN + NUMBER + MANY)  # a failed substitution leaves nothing
    return rest.startswith(TEXT) or (rest != value and rest.startswith("-") and value[0] != NAME)


def either(values: list[str]) -> str:
    """A value that covers all of these."""
    if len(set(values)) == 1:
        return values[0]
    if all(map(is_number, values)):
        return NUMBER
    if any(hides_option(value) or value.startswith("-") for value in values):
        return TEXT
    return NAME if any(map(may_split, values)) else TOKEN


def may_split(value: str) -> bool:
    return any(character in value for character in " \t\n*?[" + TEXT + WORDS + NAME)


def has_subscript_code(value: str) -> bool:
    """Whether it is like `a[$(command)]`, which runs if a shell takes it for a number or a name."""
    subscript = value.partition("[")[2]
    return "$(" in subscript or "`" in subscript
