"""How a stimulus was made, in words."""

from collections.abc import Mapping
from typing import Any

from ...acquisition.errors import some


def recipe_in_words(recipe: Mapping[str, Any]) -> str:
    """Its parents and changes, and what was expected of it when it was made."""
    changes, expected = ", ".join(step["change"] for step in recipe["steps"]), recipe["expected"]
    made = f"From {' and '.join(recipe['parents'])}: {changes}. Made after {recipe['trials']} trials"
    cells = some(recipe["units"] or ["all cells"], 3)
    if recipe["goal"] == "drive":
        return f"{made} to drive {cells}."
    return (
        f"{made} to match {recipe['reference']} in {cells}. It was expected to lie "
        f"{expected['distance']:.0%} as far in response as a typical stimulus, and lies {expected['physical']:.0%} "
        "as far physically."
    )
