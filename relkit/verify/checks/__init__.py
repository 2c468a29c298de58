"""The checks. Each failure says what to do next."""

NEXT_STEP_IF_CHANGED = "download it again, and if that does not help, do not use it"
