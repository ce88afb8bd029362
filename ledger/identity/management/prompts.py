from collections.abc import Callable
from getpass import getpass

from ledger.errors import Invalid


def ask(read: Callable[[str], str], question: str) -> str:
    try:
        return read(question)
    except EOFError:
        raise Invalid(f"The input ended at “{question.strip()}”") from None


def ask_new_password() -> str:
    password = ask(getpass, "Password: ")
    if ask(getpass, "Password (again): ") != password:
        raise Invalid("The two passwords differ.")
    return password
