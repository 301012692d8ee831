"""What the general rules need to know about one language."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..syntax import Shape

NEVER = r"(?!)"


@dataclass(frozen=True, eq=False)
class Language:
    """The strings are regular expressions."""

    name: str
    grammar: str  # module.function, imported when a file first needs it
    shapes: Mapping[str, Shape]
    collected_file: str  # paths that the usual runners pick up unasked
    under_test: str  # how production code would find out that a test is running it
    test_function: str = NEVER  # names that make a function a test, with no mark needed
    test_class: str = ""  # a class's methods are collected if `Name(Bases)` matches
    failure: str = r"fail"  # calls that fail the test, as `receiver.name` or `name`
    asserter: str = NEVER  # receivers all of whose methods are assertions
    # These two are matched against a whole chain of calls, without its arguments: `mvc.perform.andExpect`.
    checking_link: str = NEVER  # its last link asserts something of what came before
    checking_statement: str = NEVER  # asserts something if its value is not used, as `mock.verify()` does
    respell: Callable[[str], str] = str  # rewrites valid code that the grammar rejects
    has_blocks: bool = False  # declares tests by calls: describe, it
    expected_first: bool = False  # assertEquals(expected, actual)
    strict_booleans: bool = False  # nothing but true is truthy
    package_scope: bool = False  # files in one folder share their definitions
