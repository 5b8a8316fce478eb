"""What the machine can do. The arithmetic has NumPy's names, and NumPy's results."""

from enum import IntEnum

Op = IntEnum(  # type: ignore[misc]
    "Op",
    "ADD SUBTRACT MULTIPLY DIVIDE MINIMUM MAXIMUM WHERE EQUAL NOT_EQUAL LESS LESS_EQUAL ISNAN ABS SQRT FLOOR "
    "POWER EXP LOG SIN COS TANH MOD PICK RANK "
    "CONSTANT TIMED STEADY MOVING STATE KEEP RECORD",
)
