"""Bad input."""


class InputError(ValueError):
    """Something that the user can put right. Commands print it and exit with status 2."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
